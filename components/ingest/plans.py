"""How a source's files are to be read: all that a staged file depends on besides its content."""

from dataclasses import dataclass

from slatewise.components.ingest.fields import Field
from slatewise.components.ingest.sources import RawFile, find_files, list_files
from slatewise.data_contracts.config.data import DataConfig, Events, Logs, Source
from slatewise.data_contracts.log import ITEM_COLUMNS, LOG_COLUMNS, USER_COLUMNS, Kind, feature_column


@dataclass(frozen=True)
class Plan:
    key: str  # the config's key for the source: logs, events, items or users
    source: Source  # without its paths and whatever else does not affect reading
    fields: list[Field]
    feedback: list[str]  # names, in the order of `rewards`
    impression: str | None = None  # the feedback value that marks an impression
    joins: bool = False  # every row is a feedback event
    open: bool = False  # feedback may arrive in other files
    served: bool = False


def plan_files(config: DataConfig) -> list[tuple[RawFile, Plan]]:
    """Every file that the config names, with the way to read it."""
    beside: dict[RawFile, Plan] = {}
    planned = []
    for key in ("items", "users", "events"):
        if source := getattr(config, key):
            plan = _log_plan(config, key, source) if key == "events" else _table_plan(config, key, source)
            for file in find_files(source.path, f"{key}.path"):
                planned.append((file, plan))
                beside[file] = plan
    logs = find_files(config.logs.path, "logs.path")
    if config.logs.served:
        logs += [file for file in list_files(config.logs.served) if file.served and file not in logs]
    own = _log_plan(config, "logs", config.logs)
    for file in logs:
        if file.served:
            key = "logs" if file.served == "impressions" else "events"
            planned.append((file, _log_plan(config, key, Events(path=["-"], decimal="."), served=True)))
        # A side table may lie in the log's folder, or be cut from the log's own files by a query.
        elif file not in beside or beside[file].source.query or file.name in config.logs.path:
            planned.append((file, own))
    return planned


def _log_plan(config: DataConfig, key: str, source: Events, served: bool = False) -> Plan:
    joins = key == "events"
    required = ("item_id",) if joins else ("item_id", "timestamp")
    fields = _fields(config, source, LOG_COLUMNS, config.features.names, required)
    fields += [Field(f"_flag_{name}", "flag", column) for name, column in source.feedback.items()]
    if source.rating:
        fields.append(Field("_rating", "number", source.rating.column, required=True))
    if source.feedback or source.rating:
        fields = [field for field in fields if field.name != "feedback" or "feedback" in source.columns]
    return Plan(
        key,
        Events(**{name: getattr(source, name) for name in Events.model_fields} | {"path": ["-"]}),
        fields,
        list(config.feedback_rewards),
        impression=source.impression.lower() if isinstance(source, Logs) and source.impression else None,
        joins=joins,
        open=not joins and (served or config.events is not None),
        served=served,
    )


def _table_plan(config: DataConfig, key: str, source: Source) -> Plan:
    columns, features = (
        (ITEM_COLUMNS, config.features.item) if key == "items" else (USER_COLUMNS, config.features.user)
    )
    fields = _fields(config, source, columns, features, required=("item_id", "user_id"))
    return Plan(key, source.model_copy(update={"path": ["-"]}), fields, [])


def _fields(
    config: DataConfig,
    source: Source,
    columns: dict[str, Kind],
    features: list[str],
    required: tuple[str, ...],
) -> list[Field]:
    taken = set(source.columns.values())
    return [
        Field(name, kind, source.columns.get(name, name), name in required)
        for name, kind in columns.items()
        if name in source.columns or name not in taken or name in required
    ] + [
        Field(
            feature_column(name),
            "text" if name in config.features.categorical else "feature",
            source.columns.get(name, name),
        )
        for name in features
    ]
