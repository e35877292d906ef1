"""One raw file as typed Parquet, kept under a key of its content so that it is parsed only once."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import duckdb
import polars as pl

from slatewise.components.ingest.fields import ambiguities, match_fields, missing_column, read_fields
from slatewise.components.ingest.names import plain
from slatewise.components.ingest.plans import Plan
from slatewise.components.ingest.readers import Opened, open_file, reading, view_delimited
from slatewise.components.ingest.sources import RawFile
from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.config.data import Events
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.ingested import RejectedRow
from slatewise.data_contracts.log import SKIP
from slatewise.sql.engine import Engine, literal, open_engine

ROWS_FILE = "rows.parquet"
REJECTED_FILE = "rejected.parquet"
FACTS_FILE = "facts.json"
PARALLEL_BYTES = 1 << 24
CUT_SHORT = ("the row has too few fields", "the line is not a JSON object")


class FileFacts(Schema):
    format_version: Literal[1] = 1
    rows: int = 0
    rejected: int = 0
    events: int = 0  # good rows that are feedback to be joined
    first_position: int | None = None
    fields: list[str] = []  # ours
    columns: list[str] = []  # theirs


def stage_file(file: RawFile, plan: Plan, erased: list[str], out: Path) -> None:
    """Write all of the file's rows to `out`, bad ones with their reason, or raise and write none."""
    with open_engine(out) as engine, reading(file, plan.source, plan.key):
        wanted = {plain(field.column) for field in plan.fields}
        opened = open_file(engine, file, plan.source, plan.key, wanted)
        facts = _stage(engine, opened, plan, erased, out) if opened else FileFacts()
    (out / FACTS_FILE).write_text(facts.model_dump_json(), encoding="utf-8")


def read_facts(folder: Path) -> FileFacts:
    return FileFacts.model_validate_json((folder / FACTS_FILE).read_bytes())


def _stage(engine: Engine, opened: Opened, plan: Plan, erased: list[str], out: Path) -> FileFacts:
    if not engine.execute("SELECT 1 FROM shaped LIMIT 1"):
        opened.lines(0)  # a quote left open may have swallowed every row
        return FileFacts(columns=list(opened.columns))
    fields = match_fields(plan.fields, opened, plan.key)
    names = [field.name for field in fields]
    paged = read_fields(engine, fields, opened, plan.source, plan.key)
    target = out / ROWS_FILE
    query, rules = "ingest/stage_table", {}
    if isinstance(plan.source, Events):
        query, rules = "ingest/stage_log", _feedback_rules(plan, plan.source, names, opened)

    def copy() -> dict[str, Any]:
        engine.run(query, names=names, paged=paged, erased=erased, target=target, **rules)
        stored = engine.columns(f"read_parquet({literal(target)})")
        return engine.records("ingest/file_counts", path=target, names=stored)[0]

    is_row_for_row = rules and not (paged or erased or plan.source.query)
    counts = (_copy_in_parallel(engine, opened, copy) if is_row_for_row else None) or copy()
    _set_aside(opened, plan, counts.pop("last_row"), counts["rejected"], out)
    names += ["position"] if paged and "position" not in names else []
    return FileFacts(fields=names, columns=list(opened.columns), **counts)


def _copy_in_parallel(
    engine: Engine, opened: Opened, copy: Callable[[], dict[str, Any]]
) -> dict[str, Any] | None:
    """Read a large CSV file on every core. That holds only if each line proves to be one row."""
    if not opened.layout or opened.path.stat().st_size < PARALLEL_BYTES:
        return None
    view_delimited(engine, opened.path, opened.layout, numbered=False)
    with suppress(duckdb.Error):  # the parallel reader refuses line breaks within quotes
        if (counts := copy())["rows"] == opened.body_lines:
            return counts | {"last_row": counts["rows"]}
    view_delimited(engine, opened.path, opened.layout, numbered=True)
    return None


def _feedback_rules(plan: Plan, source: Events, names: list[str], opened: Opened) -> dict[str, object]:
    ranks = {name: rank for rank, name in enumerate(plan.feedback)}
    click = ranks.get("click", 1)
    flags = {f"_flag_{name}": ranks[name] for name in source.feedback if f"_flag_{name}" in names}
    if source.feedback and not flags:
        name, column = next(iter(source.feedback.items()))
        raise missing_column(opened.file.name, column, list(opened.columns), name, f"{plan.key}.feedback")
    if "feedback" not in names and (
        plan.impression or "feedback" in source.columns or source.feedback_values
    ):
        column = source.columns.get("feedback", "feedback")
        raise missing_column(
            opened.file.name, column, list(opened.columns), "feedback", f"{plan.key}.columns"
        )
    values = dict.fromkeys(("", "0", "false", "none", "na", "nan", "n/a"), 0) | {"1": click, "true": click}
    values |= {name.lower(): rank for name, rank in ranks.items()}
    values |= {value.lower(): ranks[name] for value, name in source.feedback_values.items()}
    if plan.impression:
        values[plan.impression] = ranks[SKIP]
    return {
        "values": values,
        "flags": flags,
        "rating": source.rating,
        "click_rank": click,
        "default_rank": 0 if flags or source.rating or plan.open else click,
        "impression": plan.impression,
        "joins": plan.joins,
        "open": plan.open,
        "served": plan.served,
    }


def _set_aside(opened: Opened, plan: Plan, last_row: int | None, count: int, out: Path) -> None:
    """List the bad rows by line, and refuse a file that is cut short or could be misread."""
    lines = opened.lines(last_row or 0) if count or opened.layout else None
    if not count:
        return
    rows = pl.scan_parquet(out / ROWS_FILE, glob=False, hive_partitioning=False).with_row_index(offset=1)
    if not plan.source.query:  # a parallel read keeps the rows in order but does not number them
        rows = rows.with_columns(pl.col("_row").fill_null(pl.col("index")))
    rows = rows.filter(pl.col("reason").is_not_null())
    bad = rows.select("_row", "reason", value="found").collect().sort("_row")
    skipped = opened.layout.skip if opened.layout else 0
    line = (
        bad["_row"] + skipped
        if lines is None
        else pl.Series(lines).gather(bad["_row"].clip(0, len(lines) - 1))
    )
    bad = bad.with_columns(line=line)

    def first(condition: pl.Expr) -> RejectedRow | None:
        found = bad.filter(condition).drop("_row").head(1).to_dicts()
        return RejectedRow(file=opened.file.name, **found[0]) if found else None

    if row := first(pl.col("reason").str.contains_any(list(ambiguities(plan.key).values()))):
        raise InputError(f"{row}.")
    # A server that crashed leaves half a line, and nobody can replace that file.
    is_cut = (pl.col("_row") == last_row) & pl.col("reason").is_in(CUT_SHORT)
    if not plan.served and opened.ends_mid_line() and (row := first(is_cut)):
        raise InputError(
            f"{row}, and the file ends there. It looks truncated, so none of it was taken. "
            "Replace it, or run again when it is whole; if that line is a footer, remove it."
        )
    bad.select("line", "reason", "value").write_parquet(out / REJECTED_FILE)
