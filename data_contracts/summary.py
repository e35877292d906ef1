"""The summary of a run: `--json` prints it, and the run's folder keeps it."""

from pathlib import Path
from typing import Literal

from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.results import Interval, ObservedReturn, Verdict

SUMMARY_FILE = "summary.json"


class RowCounts(Schema):
    """`read` is the sum of the other three."""

    read: int
    accepted: int
    duplicate: int
    rejected: int


class SimulatorAccuracy(Schema):
    """All null for a log of positives, whose skips are sampled."""

    auc: float | None = None
    log_loss: float | None = None
    calibration_error: float | None = None


class Candidate(Schema):
    name: str
    status: Literal["trained", "skipped", "failed"]
    reason: str | None = None  # why it was skipped or failed, or the gate's reason for its verdict
    bundle: Path | None = None
    version: str | None = None
    verdict: Verdict | None = None
    lift: float | None = None
    lift_low: float | None = None
    lift_high: float | None = None
    estimate: Interval | None = None  # in `Summary.unit`
    parts: dict[str, float] = {}  # of `estimate`: "feedback", and "value", "revenue", "leaving" where not 0
    pages: float | None = None  # per session
    true_return: Interval | None = None  # in the demo, whose world can be asked

    @property
    def interval(self) -> Interval | None:
        if self.lift is None or self.lift_low is None or self.lift_high is None:
            return None
        return Interval(value=self.lift, low=self.lift_low, high=self.lift_high)


class Outcome(ObservedReturn):
    """What a served version earned, beside what the gate had predicted for it."""

    predicted: Interval | None = None


class Change(Schema):
    """What a run did to the registry."""

    kind: Literal["promoted", "canary", "waiting", "rolled-back"]
    version: str


class Summary(Schema):
    """Keys of stages not reached are null. Paths are absolute."""

    format_version: Literal[1] = 1
    run_id: str
    data_version: str | None = None  # changes with the content of the logs and the way they are read
    events: str | None = None  # a glob of the accepted rows, in Parquet
    report: Path | None = None
    rows: RowCounts | None = None
    notes: list[str] = []  # what was assumed about the log
    warnings: list[str] = []  # data checks that failed without stopping the run
    positives_only: bool | None = None
    simulator: SimulatorAccuracy | None = None
    candidates: list[Candidate] | None = None
    fidelity_failed: bool | None = None  # if so, the estimates and lifts are kept here but shown nowhere
    unit: str | None = None
    incumbent: str | None = None
    incumbent_estimate: Interval | None = None
    incumbent_parts: dict[str, float] = {}
    incumbent_pages: float | None = None
    incumbent_true_return: Interval | None = None  # in the demo
    observed: list[Outcome] = []
    decision: str | None = None  # the verdict in plain words
    promoted: str | None = None  # a candidate's name
    pending: str | None = None  # a version that passed and waits for `slatewise promote`
    changes: list[Change] = []
    champion: Path | None = None
    seconds: dict[str, float] = {}  # by stage
    stages: dict[str, Path] = {}  # each stage's folder: the run's lineage
    reused: list[str] = []  # the stages that an earlier run had finished

    @property
    def skipped(self) -> dict[str, list[str]]:
        """The skipped agents' names, by reason."""
        names: dict[str, list[str]] = {}
        for candidate in self.candidates or []:
            if candidate.status == "skipped":
                names.setdefault(candidate.reason or "", []).append(candidate.name)
        return names
