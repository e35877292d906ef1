"""What a policy is worth, and by how much it beats another, with every source of error counted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from slatewise.components.evaluation.correction import Correction
from slatewise.components.evaluation.estimators import Estimate, clustered_mean
from slatewise.components.evaluation.judge import Played
from slatewise.data_contracts.results import Interval

# Judges learn from one log, so they share errors that neither their spread nor held-out rows reveal.
# These standard deviations, as shares of the return, stand for them.
SHARED_ERROR = 0.03  # at the greatest distance from the log
UNSUPPORTED_ERROR = 0.3  # where nothing is covered


@dataclass(frozen=True)
class Valuation:
    """One policy before every judge."""

    played: list[Played]
    corrections: list[Correction]
    users: NDArray[np.int64]  # of the simulated sessions
    observed: float | None = None  # the logging policy's real return

    @property
    def by_judge(self) -> NDArray[np.float64]:
        return np.array(
            [p.returns.mean() + c.shift.value for p, c in zip(self.played, self.corrections, strict=True)]
        )

    @property
    def value(self) -> float:
        simulated = float(self.by_judge.mean())
        return simulated if self.observed is None else (simulated + self.observed) / 2

    @property
    def returns(self) -> NDArray[np.float64]:
        return np.mean([played.returns for played in self.played], axis=0)  # type: ignore[no-any-return]

    @property
    def pages(self) -> float:
        return float(np.mean([played.pages for played in self.played]))

    @property
    def unsupported(self) -> float:
        return float(np.mean([correction.unsupported for correction in self.corrections]))

    @property
    def effective_rows(self) -> float:
        return min(correction.effective_rows for correction in self.corrections)

    @property
    def influence(self) -> NDArray[np.float64]:
        """Each held-out user's share of the correction's error."""
        return np.mean([c.shift.influence for c in self.corrections], axis=0)  # type: ignore[no-any-return]

    @property
    def model_error(self) -> float:
        if self.observed is not None:
            return abs(self.value - self.observed)
        distance = float(np.mean([correction.distance for correction in self.corrections]))
        return abs(self.value) * float(
            np.hypot(SHARED_ERROR * distance, UNSUPPORTED_ERROR * self.unsupported)
        )


def _error(weights: list[tuple[float, Valuation]]) -> float:
    """The standard error of a weighted sum of values, paired wherever the errors are."""
    rollouts = clustered_mean(sum(weight * part.returns for weight, part in weights), weights[0][1].users)
    held_out = Estimate(0.0, np.sum([weight * part.influence for weight, part in weights], axis=0))
    judges = np.sum([weight * part.by_judge for weight, part in weights], axis=0).std()
    shared = (weight * part.model_error for weight, part in weights)
    return float(np.linalg.norm([rollouts.standard_error, held_out.standard_error, judges, *shared]))


def widened(value: float, error: float, contenders: int) -> Interval:
    """A 90% interval that holds for the best of several contenders too (Bonferroni)."""
    margin = float(ndtri(1 - 0.05 / contenders)) * error
    return Interval(value=value, low=value - margin, high=value + margin)


def estimate(policy: Valuation) -> Interval:
    return widened(policy.value, _error([(1.0, policy)]), 1)


def lift(policy: Valuation, base: Valuation, contenders: int) -> Interval:
    size = max(abs(base.value), 1e-9)
    ratio = policy.value / base.value if base.value else 1.0
    error = _error([(1.0, policy), (-ratio, base)])
    return widened((policy.value - base.value) / size, error / size, contenders)
