"""Staged files as one table: feedback joined to impressions, duplicates merged, users kept together."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from slatewise.components.ingest.plans import Plan
from slatewise.components.ingest.scope import Hour, real_end
from slatewise.components.ingest.staging import REJECTED_FILE, ROWS_FILE, FileFacts
from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.config.data import DataConfig
from slatewise.data_contracts.ingested import RejectedRow
from slatewise.data_contracts.log import feature_column
from slatewise.data_contracts.summary import RowCounts
from slatewise.sql.engine import Engine, open_engine

TABLE_FILE = "table.json"
PART_ROWS = 1_500_000  # what later stages hold in memory at once
HOUR_US = 3_600_000_000
DEFAULT_WINDOW_HOURS = 24
NEVER = 2**62
OPTIONAL_COLUMNS = {
    "session_id": "VARCHAR",
    "request_id": "VARCHAR",
    "position": "SMALLINT",
    "sequence": "DOUBLE",
    "scenario": "VARCHAR",
    "category": "VARCHAR[]",
    "value": "DOUBLE",
    "is_ad": "BOOLEAN",
    "bid": "DOUBLE",
    "revenue": "DOUBLE",
    "policy_version": "VARCHAR",
    "propensity": "DOUBLE",
}


@dataclass(frozen=True)
class Staged:
    name: str
    plan: Plan
    folder: Path
    facts: FileFacts

    @property
    def is_log(self) -> bool:
        return self.plan.key in ("logs", "events")


class Joins(Schema):
    """What became of the feedback events."""

    joined: int = 0
    organic: int = 0
    orphans: int = 0
    delay_us: int = 0  # 99% of each kind of feedback came within this time of its impression


class TableFacts(Schema):
    format_version: Literal[1] = 1
    rows: RowCounts
    joins: Joins
    first_position: int
    coverage: dict[str, float]  # side table -> share of the rows whose id it lists
    hours: list[Hour]
    samples: list[RejectedRow]


def merge_files(files: list[Staged], config: DataConfig, out: Path) -> None:
    """Write `events/`, `rejected.parquet` and the side tables. The files' order does not matter."""
    logs = [file for file in files if file.is_log and file.facts.rows]
    present = {name for file in logs for name in file.facts.fields}
    shift = _first_position(logs, config)
    has_events = any(file.facts.events for file in logs)
    hours = config.logs.attribution_hours
    with open_engine(out) as engine:
        engine.execute("SET preserve_insertion_order = false")
        _view_staged(engine, logs, shift)
        joins = Joins()
        if has_events:
            window_us = round((DEFAULT_WINDOW_HOURS if hours is None else hours) * HOUR_US)
            joins = Joins(**engine.records("ingest/join_events", present=present, window_us=window_us)[0])
        wait_us = round(hours * HOUR_US) if hours is not None else joins.delay_us
        may_wait = wait_us and any(file.plan.open or file.plan.impression for file in logs)
        settled_us = _newest_us(engine) - wait_us if may_wait else NEVER

        read = sum(file.facts.rows for file in logs) - joins.joined
        count = max(math.ceil(read / PART_ROWS), 1)
        scattered = engine.scratch / "parts"
        engine.run("ingest/unmerged", present=present, has_events=has_events, parts=count, target=scattered)
        folders = sorted(scattered.iterdir(), key=_part_number) if count > 1 else [None]  # None: all at once
        (out / "events").mkdir()
        parts = [out / "events" / f"part-{index:05}.parquet" for index in range(len(folders))]
        for folder, part in zip(folders, parts, strict=True):
            engine.run(
                "ingest/merge_part",
                folder=folder,
                target=part,
                present=present,
                has_events=has_events,
                optional=OPTIONAL_COLUMNS
                | {feature_column(name): "VARCHAR" for name in config.features.names},
                feedback=list(config.feedback_rewards),
                settled_us=settled_us,
            )
            if folder:
                shutil.rmtree(folder)

        coverage = _merge_tables(engine, files, parts[0], out)
        samples = engine.records(
            "ingest/rejected",
            files=[(file.name, file.folder / REJECTED_FILE) for file in logs if file.facts.rejected],
            orphans=joins.orphans,
            target=out / REJECTED_FILE,
        )
        by_hour = [Hour(**hour) for hour in engine.records("ingest/hours", parts=parts)]
    accepted = sum(hour.rows for hour in by_hour)
    rejected = sum(file.facts.rejected for file in logs) + joins.orphans
    facts = TableFacts(
        rows=RowCounts(read=read, accepted=accepted, duplicate=read - accepted - rejected, rejected=rejected),
        joins=joins,
        first_position=shift,
        coverage=coverage,
        hours=by_hour,
        samples=[RejectedRow(**sample) for sample in samples],
    )
    (out / TABLE_FILE).write_text(facts.model_dump_json(), encoding="utf-8")


def _part_number(folder: Path) -> int:
    return int(folder.name.removeprefix("part="))


def _first_position(logs: list[Staged], config: DataConfig) -> int:
    """The number that the user's own log gives to a page's first slot."""
    firsts = [file.facts.first_position for file in logs if not file.plan.served and not file.plan.joins]
    lowest = min((first for first in firsts if first is not None), default=0)
    return min(lowest, 1 if config.logs.first_position is None else config.logs.first_position)


def _view_staged(engine: Engine, logs: list[Staged], shift: int) -> None:
    paths: dict[int, list[Path]] = {}
    for file in logs:
        is_shifted = not file.plan.served and "position" in file.facts.fields
        paths.setdefault(shift if is_shifted else 0, []).append(file.folder / ROWS_FILE)
    engine.run("ingest/staged", groups=[{"shift": by, "paths": group} for by, group in paths.items()])


def _newest_us(engine: Engine) -> int:
    """How far the log reaches, so that one row with a wild time cannot settle every impression."""
    return 1000 * real_end([Hour(**hour) for hour in engine.records("ingest/staged_hours")]) + 999


def _merge_tables(engine: Engine, files: list[Staged], sample: Path, out: Path) -> dict[str, float]:
    """Write the side tables, and return the share of the `sample` of events that each one covers."""
    coverage = {}
    for key, id_column in (("items", "item_id"), ("users", "user_id")):
        if tables := [file for file in files if file.plan.key == key and file.facts.rows]:
            target = out / f"{key}.parquet"
            engine.run(
                "ingest/merge_table",
                paths=[file.folder / ROWS_FILE for file in tables],
                key=id_column,
                times={
                    name for file in tables for name in file.facts.fields if name.startswith("available_")
                },
                target=target,
            )
            (share,) = engine.run("ingest/coverage", table=target, events=sample, key=id_column).fetchall()[0]
            coverage[key] = share
    return coverage
