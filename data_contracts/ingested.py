"""What ingest and validation hand to the stages after them."""

import glob
from pathlib import Path
from typing import Literal

from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.results import Check
from slatewise.data_contracts.summary import RowCounts

VALIDATION_FILE = "validation.json"


class RejectedRow(Schema):
    file: str
    line: int | None  # the row's number in Parquet; None where a query did not pass `_row` on
    reason: str
    value: str | None

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{place}: {self.reason}" + (f" (found {self.value!r})" if self.value else "")


class Scope(Schema):
    """The accepted rows that training uses. Times are UTC epoch milliseconds."""

    start: int
    end: int  # the log's real end, before any stragglers
    last: int  # the newest row that is neither in the future nor waiting for feedback
    excluded: list[tuple[int, int]]
    excluded_users: list[str]


class Ingested(Schema):
    """One version of the data."""

    format_version: Literal[1] = 1
    key: str
    folder: Path
    database: Path  # DuckDB views: events, rejected, items, users
    rows: RowCounts
    columns: list[str]  # those that the log fills; the other standard columns are null
    worst_file: str  # the file with the largest share of rejected rows
    worst_file_share: float
    future_rows: int
    scope: Scope
    positives_only: bool
    notes: list[str]
    samples: list[RejectedRow]
    files_parsed: int  # the files that were new or changed

    @property
    def parts(self) -> list[Path]:
        """The accepted rows. All of one user's rows are in one part."""
        return sorted((self.folder / "events").glob("*.parquet"))

    @property
    def events(self) -> str:
        """A glob of `parts`."""
        return str(Path(glob.escape(str(self.folder)), "events", "*.parquet"))

    @property
    def rejected(self) -> Path:
        return self.folder / "rejected.parquet"


class DataCheck(Check):
    stops: bool  # whether failing it stops the run


class ValidationReport(Schema):
    format_version: Literal[1] = 1
    checks: list[DataCheck]
    day_rows: int  # impressions on the log's last day
    day_positives: int
