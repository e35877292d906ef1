"""What a policy truly earns in a world."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from slatewise.components.evaluation.estimators import Estimate, clustered_ratio
from slatewise.components.worlds.interface import Policy, World, play
from slatewise.components.worlds.policies import BundlePolicy


@dataclass(frozen=True)
class Earnings:
    per_session: Estimate
    per_page: Estimate
    per_user: Estimate  # over the period
    sessions_per_user: Estimate
    pages_per_session: Estimate
    parts: dict[str, Estimate]  # of `per_session`: "feedback", "value" and "revenue"


def true_return(world: World, bundle: Path | None, users: int, seed: int) -> Estimate:
    """Mean reward per session of a bundle, or of the logging policy, in the period after the first log.

    Calls that differ in `bundle` alone meet the same users, so `lift_over` gives a paired interval.
    """
    policy = BundlePolicy(bundle) if bundle else world.logging_policy()
    return earnings(world, policy, users, seed).per_session


def earnings(world: World, policy: Policy, users: int, seed: int, *, period: int = 1) -> Earnings:
    """The mean reward of any policy. A page that the world chose earns the policy nothing."""
    objective = world.catalogue.objective
    feedback, value, revenue, sessions, pages = np.zeros((5, users))
    for page in play(world, policy, users, seed, period)[1]:
        feedback[page.users] += world.catalogue.reward(page.feedback).sum(axis=1)
        value[page.users] += objective.value * np.broadcast_to(page.value, page.feedback.shape).sum(axis=1)
        revenue[page.users] += objective.revenue * page.revenue
        sessions[page.users] = page.session + 1
        pages[page.users] += 1
    earned, ratio = feedback + value + revenue, partial(clustered_ratio, user=np.arange(users))
    parts = {"feedback": feedback, "value": value, "revenue": revenue}
    return Earnings(
        per_session=ratio(earned, sessions),
        per_page=ratio(earned, pages),
        per_user=ratio(earned, 1.0),
        sessions_per_user=ratio(sessions, 1.0),
        pages_per_session=ratio(pages, sessions),
        parts={name: ratio(part, sessions) for name, part in parts.items()},
    )
