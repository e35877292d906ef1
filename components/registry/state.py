"""What the registry knows, kept as one file so that every change is one atomic write."""

from datetime import datetime
from typing import Literal

from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.results import Assessment


class Release(Schema):
    """A published version, with what the gate predicted for it."""

    version: str
    run_id: str
    published_at: datetime
    feedback: list[str]  # the feedback names that it was trained on
    incumbent: str  # what the gate compared it with
    unit: str  # of `assessment.estimate`
    assessment: Assessment


class Canary(Schema):
    version: str
    share: float  # of users


class Status(Schema):
    format_version: Literal[1] = 1
    releases: dict[str, Release] = {}  # by version, oldest first
    champions: list[str] = []  # the last one serves; the others are the rollback targets
    canary: Canary | None = None
    pending: str | None = None  # passed the gate and waits for `promote`
    withdrawn: list[str] = []  # rolled back: only `promote` brings one back
    paused: bool = False

    @property
    def champion(self) -> str | None:
        return self.champions[-1] if self.champions else None

    @property
    def live(self) -> list[str]:
        """The versions that get traffic without being asked for."""
        return self.champions[-1:] + ([self.canary.version] if self.canary else [])
