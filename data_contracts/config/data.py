"""Settings that say where the logs are and what they mean."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from slatewise.data_contracts.base import Objective, Repeats, Schema
from slatewise.data_contracts.log import ITEM_COLUMNS, LOG_COLUMNS, SKIP, USER_COLUMNS

Names = Annotated[
    list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [str(value)])
]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Share = Annotated[float, Field(ge=0, le=1)]
CheckName = Literal[
    "rejected_rows", "rejected_file", "future_timestamps", "bot", "positive_rate", "volume", "freshness"
]


class Section(Schema):
    """A part of the config in which a number may stand for text, as in `exclude_users: [17]`."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class Source(Section):
    """Files that hold one table, and how to read them."""

    path: Names = Field(min_length=1, description="Files, folders, globs or s3:// addresses.")
    columns: dict[str, str] = Field(default={}, description="Our column names to the file's.")
    query: str | None = Field(default=None, description="DuckDB SQL over `source`, run on each file.")
    table: str | None = Field(default=None, description="The table to read from a DuckDB database.")
    header: list[str] | None = Field(default=None, description="Column names, for files with no header.")
    encoding: str = "utf-8"
    quoted: bool = Field(default=True, description="False where a quote in a CSV file is ordinary text.")
    decimal: Literal[".", ","] | None = Field(default=None, description="Default: what the file shows.")
    list_separator: str | None = Field(default=None, min_length=1, description="Splits a cell into a list.")
    timezone: str = Field(default="UTC", description="Of times written without an offset.")
    date_order: Annotated[Literal["day_first", "month_first"] | None, AnyCase] = None
    time_format: str | None = Field(default=None, description="A strptime pattern, `seconds` or `excel`.")

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name != "UTC" and name not in available_timezones():
            raise ValueError(f"{name!r} is not a time zone; write one such as Europe/Berlin")
        return name

    @field_validator("time_format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        if name and "%" not in name and name not in ("seconds", "excel"):
            raise ValueError("write a pattern such as %d.%m.%Y, `seconds` or `excel`; epoch times need none")
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; write one such as cp1252 or utf-16") from None
        return name


class Rating(Section):
    """A rating at or above the threshold is a click; a lower one is a skip."""

    column: str
    threshold: float


class Events(Source):
    """Files in which each row says what a user did with an item."""

    feedback: dict[str, str] = Field(default={}, description="Feedback names to flag columns.")
    feedback_values: dict[str, str] = Field(default={}, description="The file's feedback values to names.")
    rating: Rating | None = None


class TimeRange(Section):
    """From `start` up to, but not including, `end`; in the log's time zone where no offset is written."""

    start: datetime
    end: datetime

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end.timestamp() <= self.start.timestamp():
            raise ValueError("end must be later than start")
        return self


class Logs(Events):
    """The log of what was shown."""

    preset: str | None = Field(default=None, description="The name of a public log format.")
    served: str | None = Field(default=None, description="The folder that `slatewise serve` logs to.")
    anonymous: bool = Field(default=False, description="The log has no user or session ids, by design.")
    impression: str | None = Field(
        default=None, description="The feedback value that marks an impression; other rows are joined to one."
    )
    attribution_hours: float | None = Field(
        default=None, ge=0, description="How long after an impression its feedback may come."
    )
    first_position: int | None = Field(default=None, ge=0, description="Default: 1 if no slot is 0.")
    session_gap_minutes: float = Field(default=30, gt=0, description="The pause that ends a session.")
    window_days: float | None = Field(default=None, gt=0, description="Train on the newest days only.")
    exclude: list[TimeRange] = Field(default=[], description="Time ranges to leave out of training.")
    exclude_users: Names = Field(default=[], description="Users to leave out of training, such as bots.")

    @property
    def session_gap_ms(self) -> int:
        return timedelta(minutes=self.session_gap_minutes) // timedelta(milliseconds=1)


class FeatureNames(Section):
    """Columns that the models read. A column of numbers is numeric unless it is named like an id."""

    item: Names = Field(default=[], description="Columns of `items`, or of the log.")
    user: Names = Field(default=[], description="Columns of `users`, or of the log.")
    context: Names = Field(default=[], description="Columns of the log.")
    categorical: Names = Field(default=[], description="Features whose numbers are only labels.")

    @property
    def names(self) -> list[str]:
        return [*self.item, *self.user, *self.context]

    @model_validator(mode="after")
    def _usable(self) -> Self:
        for name in self.names:
            if name.lower() in LOG_COLUMNS:
                raise ValueError(f"{name} is a standard log column, so it cannot be a feature; remove it")
            if [other.lower() for other in self.names].count(name.lower()) > 1:
                raise ValueError(f"{name} is listed twice; give each feature a name of its own")
        return self


class Page(Section):
    size: int | None = Field(default=None, ge=1, le=200, description="Default: what the log shows.")
    columns: int = Field(default=1, ge=1)
    repeats: Annotated[Repeats | None, AnyCase] = Field(
        default=None, description="Default: what the log shows."
    )


class Thresholds(Section):
    """The limits of the validation checks."""

    max_rejected_share: Share = 0.05
    max_file_rejected_share: Share = 0.5
    max_future_share: Share = 0.01
    max_user_share: Share = 0.2
    min_positive_rate_ratio: Share = Field(default=0.3, description="The last day against earlier ones.")
    min_volume_ratio: Share = Field(default=0.3, description="The last day against earlier ones.")
    max_age_hours: float = Field(default=72, gt=0)
    min_rows: int = Field(default=500, ge=1)
    min_users: int = Field(default=30, ge=1)
    min_positives: int = Field(default=30, ge=1)
    stop_on: list[CheckName] = Field(
        default=["rejected_rows", "rejected_file", "future_timestamps", "bot", "positive_rate"],
        description="Checks that stop the run; the others warn. Too little data always stops it.",
    )


class DataConfig(Section):
    """The top-level keys read by ingest, validation and trajectories."""

    logs: Logs
    events: Events | None = Field(default=None, description="Feedback kept apart from the impressions.")
    items: Source | None = None
    users: Source | None = None
    features: FeatureNames = FeatureNames()
    rewards: dict[str, float] = Field(default={SKIP: 0.0, "click": 1.0}, max_length=100)
    objective: Objective = Objective()
    page: Page = Page()
    validation: Thresholds = Thresholds()

    @property
    def feedback_rewards(self) -> dict[str, float]:
        """The reward of each kind of feedback, `skip` first and without `leave`."""
        return {SKIP: 0.0} | {name: reward for name, reward in self.rewards.items() if name != "leave"}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not any(reward > 0 for name, reward in self.feedback_rewards.items() if name != SKIP):
            raise ValueError("rewards: give at least one kind of feedback a positive reward")
        for key, known in (
            ("logs", LOG_COLUMNS),
            ("events", LOG_COLUMNS),
            ("items", ITEM_COLUMNS),
            ("users", USER_COLUMNS),
        ):
            source: Source | None = getattr(self, key)
            for name in source.columns if source else ():
                if name not in (*known, *self.features.names):
                    raise ValueError(
                        f"{key}.columns: {name!r} is neither a feature nor one of {', '.join(known)}; "
                        "write each pair as `ours: theirs`"
                    )
            if isinstance(source, Events):
                for name in (*source.feedback, *source.feedback_values.values()):
                    if name not in self.feedback_rewards:
                        raise ValueError(f"{key}: feedback {name!r} has no reward; add it under `rewards`")
        return self
