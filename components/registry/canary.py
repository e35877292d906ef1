"""Judging a canary by what users really did."""

import math
from collections.abc import Sequence
from typing import Literal

from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.results import ObservedReturn

MIN_USERS = 30  # on each side; below this the intervals cannot be trusted
TOLERANCE = 0.05  # the largest loss, as a share of the champion's reward, that a confirmation may hide

Decision = Literal["confirmed", "rolled back", "undecided"]


class CanaryReview(Schema):
    version: str
    decision: Decision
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
    decision: Decision = "undecided"
    if high < 0:
        decision = "rolled back"
    elif low >= -TOLERANCE * abs(old.value):
        decision = "confirmed"
    return CanaryReview(
        version=canary,
        decision=decision,
        reason=f"It earned {new.value:.3g} per session against the champion's {old.value:.3g}: "
        f"a difference of {gain:+.3g} (90% interval {low:+.3g} to {high:+.3g}).",
    )
