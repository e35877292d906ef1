"""What a policy is worth, and by how much it beats another, with every source of error counted."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from slatewise.components.evaluation.correction import Correction
from slatewise.components.evaluation.estimators import Estimate, clustered_mean
from slatewise.components.evaluation.judge import Played
from slatewise.data_contracts.results import Interval

# Judges learn from one log, so they share errors that their spread does not reveal. These standard
# deviations stand for them, as shares of the return of a policy at the greatest distance from the log.
FEEDBACK_ERROR = 0.06
LEAVING_ERROR = 12.0  # over the square root of the number of sessions that ended by chance
UNSUPPORTED_ERROR = 0.15
UNCOVERED_LOSS = 0.5  # against the incumbent, assumed of slots that the log does not cover
# What a simulated session earns beyond the log's best ones is extrapolation, and is only partly believed.
BEYOND_DOUBT, BEYOND_ERROR = 0.5, 0.15
CORRELATION = 0.5  # of these errors between two trained policies, which lean on the same beliefs


class Valuation:
    """One policy before every judge.

    `leaving_noise` is the relative noise in the log's own rate of leaving, and `ceiling` the return of its
    best sessions. `observed` is the real return of the logging policy, and is given for that policy alone.
    """

    def __init__(
        self,
        played: list[Played],
        corrections: list[Correction],
        users: NDArray[np.int64],
        leaving_noise: float,
        ceiling: float,
        observed: float | None,
    ) -> None:
        self.played, self.users, self.trained = played, users, observed is None
        self.returns: NDArray[np.float64] = np.mean([part.returns for part in played], axis=0)
        self.lengths: NDArray[np.float64] = np.mean([part.pages for part in played], axis=0)
        self.pages = float(self.lengths.mean())
        self.unsupported = float(np.mean([part.unsupported for part in corrections]))
        self.effective_rows = min(part.effective_rows for part in corrections)
        distance = float(np.mean([part.distance for part in corrections]))

        # Held-out users leave too seldom to measure much, so that correction is shrunk by its own noise.
        size = abs(float(self.returns.mean()))
        prior = LEAVING_ERROR * leaving_noise * distance * size
        noise = max(part.leaving.standard_error for part in corrections)
        trust = prior**2 / max(prior**2 + noise**2, 1e-12)
        shifts = np.array([part.reward.value + trust * part.leaving.value for part in corrections])
        self.influence = np.mean(
            [c.reward.influence + trust * c.leaving.influence for c in corrections], axis=0
        )
        if self.trained:  # it was picked for looking good, so a correction upward must clear its own noise
            shifts -= shifts.clip(0, 2 * Estimate(0.0, self.influence).standard_error)
        corrected = np.array([part.returns + shift for part, shift in zip(played, shifts, strict=True)])
        beyond = (corrected - ceiling).clip(0).mean(1) * self.trained
        self.by_judge = corrected.mean(1) - BEYOND_DOUBT * beyond
        self.value = float(self.by_judge.mean())
        self._undoubted = float(corrected.mean())
        size = min(size, abs(self.value))
        errors = [
            (1 - trust) * prior,
            FEEDBACK_ERROR * distance * size,
            UNSUPPORTED_ERROR * self.unsupported * size,
            BEYOND_ERROR * beyond.mean(),
        ]
        self.model_error = float(np.linalg.norm(errors))
        if observed is not None:
            self.value, self.model_error = (self.value + observed) / 2, abs(self.value - observed) / 2

    def beats_where_covered(self, rival: "Valuation") -> bool:
        """Whether it still wins if its uncovered slots earn far less than the rival's slots do."""
        assumed = min(rival.value - UNCOVERED_LOSS * abs(rival.value), self._undoubted)
        return (1 - self.unsupported) * self._undoubted + self.unsupported * assumed > rival.value

    @property
    def parts(self) -> dict[str, float]:
        """The objective's parts that are not 0. They share the corrections by their size."""
        means = {name: np.mean([part.parts[name] for part in self.played]) for name in self.played[0].parts}
        size, rest = sum(map(abs, means.values())), self.value - sum(means.values())
        return {
            name: float(mean + rest * abs(mean) / size)
            for name, mean in means.items()
            if abs(mean) > 1e-5 * size
        }


def _error(weights: list[tuple[float, Valuation]]) -> float:
    """The standard error of a weighted sum of values, paired wherever the errors are."""
    rollouts = clustered_mean(sum(weight * part.returns for weight, part in weights), weights[0][1].users)
    held_out = Estimate(0.0, np.sum([weight * part.influence for weight, part in weights], axis=0))
    judges = np.sum([weight * part.by_judge for weight, part in weights], axis=0).std()
    model = np.array([weight * part.model_error for weight, part in weights])
    alike = CORRELATION * all(part.trained for _, part in weights)
    shared = np.sqrt(alike * model.sum() ** 2 + (1 - alike) * np.square(model).sum())
    return float(np.linalg.norm([rollouts.standard_error, held_out.standard_error, judges, shared]))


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


def count_contenders(policies: dict[str, Valuation], base: Valuation) -> dict[str, int]:
    """How many candidates each one's interval allows for.

    One that is clearly worse than the base could not have passed by luck, so it widens no rival's interval.
    """
    hopeful = {name for name, policy in policies.items() if lift(policy, base, len(policies)).high >= 0}
    return {name: len(hopeful if name in hopeful else policies) for name in policies}
