"""What only the files together can show: columns that none has, and things the user should know."""

from collections.abc import Iterator
from datetime import UTC, datetime

from slatewise.components.ingest.fields import missing_column
from slatewise.components.ingest.merge import Staged, TableFacts
from slatewise.components.ingest.scope import DAY_MS
from slatewise.components.ingest.staging import REJECTED_FILE
from slatewise.data_contracts.config.data import DataConfig, Events
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.ingested import Scope
from slatewise.data_contracts.log import feature_column

USUAL_COVERAGE = 0.9


def check_files(files: list[Staged], config: DataConfig) -> None:
    """A column may come and go between files, but what the config names must be somewhere."""
    files = [file for file in files if file.facts.rows]
    if not any(file.plan.key == "logs" for file in files):
        raise InputError(
            f"{', '.join(config.logs.path)}: the log has no rows. Point `logs.path` at files that hold "
            "impressions" + (", or correct `logs.query`." if config.logs.query else ".")
        )
    for key in ("logs", "events", "items", "users"):
        if own := [file for file in files if file.plan.key == key and not file.plan.served]:
            _check_mapping(own, key)
    found = {name for file in files for name in file.facts.fields}
    for name in config.features.names:
        if feature_column(name) not in found:
            columns = dict.fromkeys(column for file in files for column in file.facts.columns)
            raise InputError(
                f"features: no file has a column {name!r}. Remove it, or choose from {', '.join(columns)}."
            )
    logs = _own_logs(files)
    found = {name for file in logs for name in file.facts.fields}
    if logs and not config.logs.anonymous and not found & {"user_id", "session_id", "propensity"}:
        error = missing_column(logs[0].name, "user_id", logs[0].facts.columns, "user_id", "logs.columns")
        raise InputError(
            f"{error} A session_id will do. If visitors have no ids, set `logs.anonymous: true`."
        )
    for file in logs:
        if "feedback" in found and "feedback" not in file.facts.fields and not config.events:
            raise missing_column(file.name, "feedback", file.facts.columns, "feedback", "logs.columns")
        if "user_id" in found and not {"user_id", "session_id"} & set(file.facts.fields):
            raise missing_column(file.name, "user_id", file.facts.columns, "user_id", "logs.columns")


def _check_mapping(files: list[Staged], key: str) -> None:
    source = files[0].plan.source
    found = {name for file in files for name in file.facts.fields}
    for ours, theirs in source.columns.items():
        if ours not in found and feature_column(ours) not in found:
            raise missing_column(files[0].name, theirs, files[0].facts.columns, ours, f"{key}.columns")
    for name, theirs in source.feedback.items() if isinstance(source, Events) else ():
        if f"_flag_{name}" not in found:
            raise missing_column(files[0].name, theirs, files[0].facts.columns, name, f"{key}.feedback")


def _own_logs(files: list[Staged]) -> list[Staged]:
    return [file for file in files if file.plan.key == "logs" and file.facts.rows and not file.plan.served]


def check_coverage(table: TableFacts) -> None:
    for key, share in table.coverage.items():
        if not share:
            raise InputError(
                f"No id in the `{key}` table occurs in the log. Check `{key}.columns`, and that both spell "
                "ids alike: 7, 007 and 7.0 are three ids."
            )


def is_positives_only(table: TableFacts) -> bool:
    return any(hour.own for hour in table.hours) and not any(hour.own_skips for hour in table.hours)


def write_notes(files: list[Staged], table: TableFacts, scope: Scope, config: DataConfig) -> Iterator[str]:
    """Everything that ingest decided or left out, in plain sentences."""
    logs, hours, joins = config.logs, table.hours, table.joins
    own = _own_logs(files)
    is_labelled = (
        logs.feedback or logs.rating or config.events or any("feedback" in f.facts.fields for f in own)
    )
    if own and not is_labelled:
        yield "The log has no feedback column, so every row counts as a click."
    if is_positives_only(table):
        yield (
            "The log holds only positive events, so training uses sampled skips, no click rate is claimed, "
            "and the gate judges next-item ranking."
        )
    if table.rows.rejected:
        yield f"{table.rows.rejected:,} rows were set aside, such as {table.samples[0]}."
    for file in files:
        if not file.is_log and file.facts.rejected:
            listing = file.folder / REJECTED_FILE
            yield f"{file.facts.rejected:,} rows of {file.name} were set aside; see {listing}."
    for key, share in table.coverage.items():
        if share < USUAL_COVERAGE:
            yield f"The `{key}` table lists the ids of only {share:.0%} of the log's rows."
    if table.first_position:
        yield f"Slots are counted from {table.first_position} in the log and stored from 0."
    if joins.joined:
        yield f"{joins.joined:,} feedback events were joined to their impressions and are not counted apart."
    if joins.organic:
        yield f"{joins.organic:,} events have no impression, so they enter history only."
    if waiting := sum(hour.waiting for hour in hours):
        yield f"{waiting:,} impressions may still get feedback, so they wait for a later run."
    if anonymous := sum(hour.anonymous for hour in hours):
        yield f"{anonymous:,} rows have no user_id; each session, or else each page, counts as a user."
    if scope.last > scope.end:
        end = datetime.fromtimestamp(scope.end / 1000, UTC)
        yield f"The log really ends on {end:%Y-%m-%d}; a few stragglers follow days later."
    is_ordered = any({"sequence", "request_id"} & set(file.facts.fields) for file in own)
    if len(hours) > 1 and not is_ordered and all(hour.last % DAY_MS == 0 for hour in hours):
        yield "The log has dates but no times, so a user's day is one page. A `sequence` column can order it."
    if logs.window_days:
        yield f"Training uses the newest {logs.window_days:g} days."
    if logs.exclude or logs.exclude_users:
        yield f"Training leaves out {len(logs.exclude)} time ranges and {len(logs.exclude_users)} users."
