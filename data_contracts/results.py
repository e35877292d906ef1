"""What the learning stages report, each as a JSON file in its own folder."""

from collections.abc import Callable
from typing import Literal

from slatewise.data_contracts.base import Schema

Verdict = Literal["pass", "fail", "inconclusive"]
Role = Literal["train", "select", "judge"]  # agents optimise, checkpoints are chosen by, the gate asks
Progress = Callable[[int, int], None]  # steps done, steps in all

SIMULATOR_FILE = "simulator.json"
TRAINING_FILE = "training.json"
GATE_FILE = "gate.json"


class Interval(Schema):
    """An estimate with its 90% interval."""

    value: float
    low: float
    high: float


class Check(Schema):
    name: str
    passed: bool
    detail: str  # a plain sentence with the measured figure and its limit


class HeadReport(Schema):
    """One of the simulator's predictions against the best constant. A lower loss is better."""

    name: str
    metric: str
    loss: float
    constant: float
    count: int  # held-out rows or pages


class SimulatorReport(Schema):
    """Accuracy on the latest tenth of the rows, before the model had learned from them."""

    auc: float | None  # None where those rows hold one class only
    log_loss: float
    calibration_error: float
    calibration: list[tuple[float, float]]  # (predicted, observed) in ten bins of equal count
    curve: list[tuple[int, float]]  # (step, log loss on held-out users)
    heads: list[HeadReport] = []
    device: str


class TrainingReport(Schema):
    name: str
    status: Literal["trained", "skipped"]
    reason: str | None = None
    metric: str = ""  # what `curve` measures
    curve: list[tuple[int, float]] = []
    chosen_step: int = 0
    device: str = "cpu"


class OffPolicy(Schema):
    """Reward per slot on held-out logs, with no rollouts."""

    propensities: Literal["logged", "estimated"]
    logged: Interval
    ips: Interval
    snips: Interval
    doubly_robust: Interval
    effective_samples: float


class Ranking(Schema):
    """How high a policy ranks held-out items that earned a reward."""

    ndcg: Interval
    hit_rate: Interval
    cutoff: int


class Assessment(Schema):
    """The gate's finding on one candidate."""

    name: str
    version: str
    verdict: Verdict
    reason: str  # plain words; when inconclusive, what data would settle it
    lift: Interval  # over the incumbent
    estimate: Interval  # in `GateReport.unit`
    versus: dict[str, Interval] = {}  # lift over "champion", "logging" or "popularity", and "myopic"
    parts: dict[str, float] = {}  # of `estimate`: "feedback", and "value", "revenue", "leaving" where not 0
    pages: float | None = None  # per session
    unsupported_share: float | None = None  # of its choices that the logs hardly cover
    guardrails: list[Check] = []
    off_policy: OffPolicy | None = None
    ranking: Ranking | None = None


class ObservedReturn(Schema):
    """What one `policy_version` in the logs really earned per session, with an interval by user."""

    version: str
    users: int
    sessions: int
    reward: Interval


class SessionProfile(Schema):
    reward: float
    pages: float
    reward_by_page: list[float]  # mean reward of the first, second, ... page among sessions that reach it
    scenarios: dict[str, float] = {}  # each one's share of the pages, where there are several


class GateReport(Schema):
    unit: str  # "reward per session", or a ranking metric for logs of positives
    incumbent: str  # the champion's version, "logging" or "popularity"
    incumbent_estimate: Interval
    incumbent_parts: dict[str, float] = {}
    incumbent_pages: float | None = None
    candidates: list[Assessment]
    winner: str | None  # the name of the candidate to promote
    fidelity: list[Check] = []
    real_sessions: SessionProfile | None = None
    simulated_sessions: SessionProfile | None = None
    observed: list[ObservedReturn] = []
