"""Settings for scheduling, release and retention."""

from typing import Annotated, Literal

from pydantic import Field

from slatewise.data_contracts.base import Schema

Layout = Literal["bundle", "triton"]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]


class ReleaseSettings(Schema):
    """What happens to a candidate that wins the gate."""

    approval: Literal["auto", "manual"] = Field(default="auto", description="`manual` waits for `promote`.")
    canary: float = Field(
        default=0, ge=0, lt=1, description="The share of users who get a new version first."
    )
    export: str | None = Field(default=None, description="A folder or bucket that receives each champion.")
    layout: Layout = "bundle"


class RetentionSettings(Schema):
    runs: int = Field(default=10, ge=1, description="How many of the latest runs keep their files.")


class OrchestrationSettings(Schema):
    """When and where Prefect runs the pipeline."""

    name: Name | None = Field(default=None, description="Default: the name of the config's folder.")
    schedule: str = Field(default="0 3 * * *", description="A cron line, or `never`.")
    timezone: str = "UTC"
    debounce_seconds: int = Field(default=300, ge=1, description="Events within this time make one run.")
    work_pool: Name = "slatewise"
    training_pool: Name | None = Field(default=None, description="Trains each agent as its own flow run.")
    lost_after_seconds: int = Field(default=120, ge=5, description="Silence after which a trainer is lost.")
    processes: int | None = Field(default=None, ge=1, description="Stages at once. Default: one per core.")


class OperationsConfig(Schema):
    """The top-level keys read by the flows."""

    release: ReleaseSettings = ReleaseSettings()
    retention: RetentionSettings = RetentionSettings()
    orchestration: OrchestrationSettings = OrchestrationSettings()
