"""A first look at files that have no config yet."""

import re
from dataclasses import dataclass
from pathlib import Path

from slatewise.components.ingest.fields import Field, ambiguities, match_fields, read_fields
from slatewise.components.ingest.proposal.vocabulary import candidates, known_names
from slatewise.components.ingest.readers import open_file, reading
from slatewise.components.ingest.sources import RawFile
from slatewise.data_contracts.config.data import Source
from slatewise.data_contracts.ingested import RejectedRow
from slatewise.sql.engine import identifier, literal, open_engine

SAMPLE_ROWS = 20_000
MOST_VALUES = 30
MOST_FAMILIES = 12


@dataclass(frozen=True)
class Survey:
    """Files whose names differ only in their digits, such as daily exports."""

    files: list[RawFile]
    values: dict[str, list[str]]  # each column's distinct values, cut off a little past MOST_VALUES
    doubts: list[str]  # values that could be misread

    @property
    def name(self) -> str:
        return self.files[0].name

    @property
    def columns(self) -> list[str]:
        return list(self.values)

    def has(self, ours: str) -> bool:
        return bool(candidates(ours, self.columns))


def survey_files(files: list[RawFile]) -> list[Survey]:
    families: dict[str, list[RawFile]] = {}
    for file in files:
        families.setdefault(re.sub(r"[0-9a-f]{8,}|\d+", "", Path(file.name).name), []).append(file)
    groups = list(families.values()) if len(families) <= MOST_FAMILIES else [files]
    return [survey for group in groups if (survey := _survey(group)).values]


def _survey(files: list[RawFile]) -> Survey:
    values: dict[str, list[str]] = {}
    doubts = []
    for file in dict.fromkeys([*files[:2], files[len(files) // 2], files[-1]]):
        found, doubt = _look(file)
        doubts += doubt
        for column, seen in found.items():
            values[column] = sorted({*values.get(column, []), *seen})
    return Survey(files, values, doubts[:1])


def _look(file: RawFile) -> tuple[dict[str, list[str]], list[str]]:
    source = Source(path=[file.name])
    with open_engine() as engine, reading(file, source, "logs"):
        if not (opened := open_file(engine, file, source, "logs", known_names())):
            return {}, []
        columns = list(opened.columns)

        def distinct(names: list[str], rows: str) -> dict[str, list[str]]:
            lists = ", ".join(
                f"list(DISTINCT trim({identifier(n)}::TEXT))[:{MOST_VALUES + 2}]" for n in names
            )
            (found,) = engine.execute(f"SELECT {lists} FROM ({rows})")
            return {name: list(filter(None, seen or [])) for name, seen in zip(names, found, strict=True)}

        values = distinct(columns, f"FROM shaped WHERE _fault IS NULL LIMIT {SAMPLE_ROWS}")
        times, items = candidates("timestamp", columns)[:1], candidates("item_id", columns)[:1]
        labels = [name for ours in ("feedback", "scenario", "is_ad") for name in candidates(ours, columns)]
        if named := [name for name in labels if len(values[name]) <= MOST_VALUES]:
            # A rare label may first appear late in the file. Footers have no item or no time.
            filled = "".join(f" AND {identifier(name)} IS NOT NULL" for name in times + items)
            headed = "".join(f" AND {identifier(name)}::TEXT != {literal(name)}" for name in times)
            values |= distinct(named, f"FROM shaped WHERE _fault IS NULL{filled}{headed}")
        if not times:
            return values, []
        fields = match_fields([Field("timestamp", "time", times[0])], opened, "logs")
        read_fields(engine, fields, opened, source, "logs")
        problems = engine.execute(
            f"SELECT _problem FROM (FROM typed LIMIT {SAMPLE_ROWS}) WHERE _problem NOT NULL"
        )
    return values, [
        str(RejectedRow(file=file.name, line=None, reason=reason, value=value))
        for ((reason, value),) in problems
        if reason.endswith(ambiguities("logs")["date"])
    ][:1]
