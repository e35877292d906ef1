"""What the benchmark stores, as JSON under its results folder."""

from typing import Literal

from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.results import GateReport


class Truth(Schema):
    reward: float  # per session
    error: float  # standard error of `reward`
    per_page: float
    per_user: float = 0.0  # over the period
    sessions: float = 0.0  # per user
    pages: float = 0.0  # per session
    parts: dict[str, float] = {}  # of `reward`


class Run(Schema):
    """One run of the pipeline, and what its policies truly earn."""

    format_version: Literal[1] = 1
    world: str
    seed: int
    round: int
    seconds: float | None  # the pipeline alone, on one core; None if it resumed
    gate: GateReport
    probe_gate: GateReport | None  # the same gate, with the exploiting and weak candidates added
    promoted: str | None
    champion: str | None  # the bundle's folder after the run, relative to this file
    truth: dict[str, Truth]  # by candidate or reference policy; "champion" is the one before the run

    @property
    def incumbent(self):
        return self.truth.get("champion", self.truth["logging"])

    @property
    def serving(self):
        """What users get after the run."""
        return self.truth[self.promoted] if self.promoted else self.incumbent


class PeerRun(Schema):
    """Another library, trained on a world's first log."""

    format_version: Literal[1] = 1
    world: str
    seed: int
    name: str
    seconds: float  # of processor time, to train
    truth: Truth
