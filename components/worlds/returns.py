"""What a policy truly earns in a world."""

from pathlib import Path

import numpy as np

from slatewise.components.evaluation.estimators import Estimate, clustered_ratio
from slatewise.components.worlds.interface import Policy, World, play
from slatewise.components.worlds.policies import BundlePolicy


def true_return(world: World, bundle: Path | None, users: int, seed: int, *, period: int = 1) -> Estimate:
    """Mean reward per session of a bundle, or of the logging policy, in the period after the first log.

    Calls that differ in `bundle` alone meet the same users, so `lift_over` gives a paired interval.
    """
    policy = BundlePolicy(bundle) if bundle else world.logging_policy()
    return policy_return(world, policy, users, seed, period=period)


def policy_return(world: World, policy: Policy, users: int, seed: int, *, period: int = 1) -> Estimate:
    """As `true_return`, for any policy. A page that the world chose earns the policy nothing."""
    rewards = np.array(list(world.catalogue.rewards.values()))
    earned, sessions = np.zeros(users), np.zeros(users)
    for page in play(world, policy, users, seed, period)[1]:
        earned[page.users] += rewards[page.feedback].sum(axis=1)
        sessions[page.users] = page.session + 1
    return clustered_ratio(earned, sessions, np.arange(users))
