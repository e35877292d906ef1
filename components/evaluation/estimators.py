"""Estimates from logged rows alone, with 90% intervals that treat each user as one sample."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from slatewise.data_contracts.results import Interval, OffPolicy, Ranking

UPPER_QUANTILE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A value, and each user's share of its error to first order."""

    value: float
    influence: NDArray[np.float64]  # [users], summing to 0

    @property
    def standard_error(self) -> float:
        """With one user the spread is unknown, and the value's own size stands in for it."""
        users = len(self.influence)
        if users < 2:
            return abs(self.value)
        return float(np.sqrt(np.square(self.influence).sum() * users / (users - 1)))

    @property
    def interval(self) -> Interval:
        margin = float(stdtrit(max(len(self.influence) - 1, 1), UPPER_QUANTILE)) * self.standard_error
        return Interval(value=self.value, low=self.value - margin, high=self.value + margin)

    def lift_over(self, base: "Estimate") -> "Estimate":
        """The gain over a non-zero estimate on the same users, divided by that estimate's size."""
        size = abs(base.value)
        influence = (self.influence - self.value / base.value * base.influence) / size
        return Estimate((self.value - base.value) / size, influence)


def clustered_ratio(numerator: ArrayLike, denominator: ArrayLike, user: ArrayLike) -> Estimate:
    """sum(numerator) / sum(denominator), or 0 where the latter is 0. One user's rows may be dependent."""
    users, index = np.unique(user, return_inverse=True)
    top, bottom = (
        np.bincount(index, np.broadcast_to(np.asarray(rows, dtype=float), index.shape))
        for rows in (numerator, denominator)
    )
    total = bottom.sum()
    if total == 0:
        return Estimate(0.0, np.zeros(len(users)))
    value = float(top.sum() / total)
    return Estimate(value, (top - value * bottom) / total)


def clustered_mean(values: ArrayLike, user: ArrayLike) -> Estimate:
    return clustered_ratio(values, 1.0, user)


def off_policy(
    *,
    reward: ArrayLike,
    target_probability: ArrayLike,
    propensity: ArrayLike,
    predicted_logged: ArrayLike,
    predicted_target: ArrayLike,
    user: ArrayLike,
    propensities: Literal["logged", "estimated"],
) -> OffPolicy:
    """Reward per slot under a target policy, from one entry per logged slot.

    `target_probability` and `propensity` are the chances that the target and the logging policy put
    the logged item in the slot. The predictions are a model's expected reward for the logged item and
    for the target's choice. Weights are not clipped: judge the result by `effective_samples`, which is
    0 where the target never agrees with the log.
    """
    reward, propensity = np.asarray(reward, dtype=float), np.asarray(propensity, dtype=float)
    if not (propensity > 0).all():
        raise ValueError("Every propensity must be above 0; leave out the rows that have none.")
    weight = np.asarray(target_probability, dtype=float) / propensity
    corrected = np.asarray(predicted_target) + weight * (reward - np.asarray(predicted_logged))
    return OffPolicy(
        propensities=propensities,
        logged=clustered_mean(reward, user).interval,
        ips=clustered_mean(weight * reward, user).interval,
        snips=clustered_ratio(weight * reward, weight, user).interval,
        doubly_robust=clustered_mean(corrected, user).interval,
        effective_samples=float(weight.sum() ** 2 / np.square(weight).sum()) if weight.any() else 0.0,
    )


def discounted_gain(rank: ArrayLike, cutoff: int) -> NDArray[np.float64]:
    """NDCG of each query whose one relevant item stands at `rank`, counted from 0."""
    rank = np.asarray(rank, dtype=float)
    return np.where(rank < cutoff, 1 / np.log2(rank + 2), 0.0)


def ranking(rank: ArrayLike, user: ArrayLike, cutoff: int) -> Ranking:
    """Score each rewarded item's rank, from 0. Any rank of `cutoff` or more is a miss."""
    return Ranking(
        ndcg=clustered_mean(discounted_gain(rank, cutoff), user).interval,
        hit_rate=clustered_mean(np.asarray(rank) < cutoff, user).interval,
        cutoff=cutoff,
    )
