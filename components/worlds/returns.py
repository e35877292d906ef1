"""What a policy truly earns in a world."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slatewise.components.evaluation.estimators import Estimate, clustered_ratio
from slatewise.components.worlds.interface import Policy, World, play
from slatewise.components.worlds.policies import BundlePolicy


@dataclass(frozen=True)
class Earnings:
    per_session: Estimate
    per_page: Estimate


def true_return(world: World, bundle: Path | None, users: int, seed: int) -> Estimate:
    """Mean reward per session of a bundle, or of the logging policy, in the period after the first log.

    Calls that differ in `bundle` alone meet the same users, so `lift_over` gives a paired interval.
    """
    policy = BundlePolicy(bundle) if bundle else world.logging_policy()
    return earnings(world, policy, users, seed).per_session


def earnings(world: World, policy: Policy, users: int, seed: int, *, period: int = 1) -> Earnings:
    """The mean reward of any policy. A page that the world chose earns the policy nothing."""
    earned, sessions, pages = np.zeros((3, users))
    for page in play(world, policy, users, seed, period)[1]:
        earned[page.users] += world.catalogue.reward(page.feedback).sum(axis=1)
        sessions[page.users] = page.session + 1
        pages[page.users] += 1
    return Earnings(*(clustered_ratio(earned, count, np.arange(users)) for count in (sessions, pages)))
