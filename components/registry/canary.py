"""Judging a canary by what users really did."""

import math
from collections.abc import Sequence
from typing import Literal

from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.results import ObservedReturn

MIN_USERS = 30  # on each side; below this the intervals cannot be trusted
TOLERANCE = 0.05  # the largest loss, as a share of the champion's reward, that a confirmation may hide


class CanaryReview(Schema):
    version: str
    decision: Literal["confirmed", "rolled back", "undecided"]
    reason: str


def judge_canary(canary: str, champion: str, observed: Sequence[ObservedReturn]) -> CanaryReview:
    """Roll back a canary that is clearly worse, confirm one that is clearly not, and otherwise wait."""
    returns = {row.version: row for row in observed}
    users = min(returns[version].users if version in returns else 0 for version in (canary, champion))
    if users < MIN_USERS:
        reason = f"The smaller group has {users} users in the logs, and a decision needs {MIN_USERS}."
        return CanaryReview(version=canary, decision="undecided", reason=reason)

    new, old = returns[canary].reward, returns[champion].reward
    gain = new.value - old.value
    # The groups are different users, so their margins add in quadrature.
    low = gain - math.hypot(new.value - new.low, old.high - old.value)
    high = gain + math.hypot(new.high - new.value, old.value - old.low)
    return CanaryReview(
        version=canary,
        decision="rolled back"
        if high < 0
        else "confirmed"
        if low >= -TOLERANCE * abs(old.value)
        else "undecided",
        reason=f"It earned {new.value:.3g} per session against the champion's {old.value:.3g}: "
        f"a difference of {gain:+.3g} (90% interval {low:+.3g} to {high:+.3g}).",
    )
