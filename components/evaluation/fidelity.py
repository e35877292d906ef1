"""Checks that a judge must pass before its word can promote anything."""

import numpy as np
from numpy.typing import NDArray

from slatewise.components.evaluation.estimators import Estimate, clustered_mean, clustered_ratio
from slatewise.components.evaluation.judge import Judge
from slatewise.components.evaluation.valuation import Valuation
from slatewise.components.model.log import Log
from slatewise.components.model.metrics import calibration_error
from slatewise.data_contracts.results import Check, SessionProfile
from slatewise.data_contracts.trajectories import Ending

MIN_INSIGHT = 2.5  # standard errors
MAX_CALIBRATION_ERROR = 0.05
MAX_DRIFT = 0.25  # between simulated and real sessions, beyond their noise


def real_sessions(log: Log, pages: NDArray[np.bool_] | slice = slice(None)) -> SessionProfile:
    """The mean logged session up to the horizon, by Kaplan-Meier, so that cut-off sessions bias nothing."""
    data, horizon = log.data, log.space.horizon
    earned = np.array(list(data.spec.rewards.values()))[data.row_feedback[log.target_rows]]
    reward = np.diff(np.append(0, earned.cumsum())[log.target_offsets])

    def by_depth(values: np.ndarray) -> np.ndarray:
        return np.bincount(log.session_depth[pages], values[pages], horizon)[:horizon]

    mean = by_depth(reward) / by_depth(np.ones(len(reward))).clip(1)
    leave = by_depth(data.page_ending == Ending.LEFT) / by_depth(data.page_ending != Ending.CENSORED).clip(1)
    reached = np.cumprod(np.append(1, 1 - leave[:-1]))
    total = reached @ (mean + leave * data.spec.leave_reward)
    return SessionProfile(reward=total, pages=reached.sum(), reward_by_page=mean.tolist())


def simulated_sessions(policy: Valuation) -> SessionProfile:
    by_page = [np.mean(rewards) for rewards in zip(*(part.by_page for part in policy.played), strict=False)]
    return SessionProfile(reward=policy.returns.mean(), pages=policy.pages, reward_by_page=by_page)


def _drift(name: str, simulated: Estimate, real: float) -> Check:
    passed = abs(simulated.value - real) <= MAX_DRIFT * abs(real) + 2 * simulated.standard_error
    detail = (
        f"Under the policy that wrote the log, simulated {name} is {simulated.value:.3g} against "
        f"{real:.3g} in the log (limit: {MAX_DRIFT:.0%} apart)."
    )
    return Check(name=name, passed=passed, detail=detail)


def check_fidelity(judges: list[Judge], policy: Valuation, real: SessionProfile) -> list[Check]:
    held_out = [judge.held_out for judge in judges]
    insight = clustered_ratio(np.mean([rows.insight for rows in held_out], axis=0), 1.0, held_out[0].user)
    strength = insight.value / max(insight.standard_error, 1e-12)
    error = max(calibration_error(rows.click.numpy(), rows.rewarded.numpy()) for rows in held_out)
    limit = MAX_CALIBRATION_ERROR + 2 / np.sqrt(len(held_out[0].user))
    return [
        Check(
            name="items matter",
            passed=strength >= MIN_INSIGHT,
            detail=f"Knowing which item was shown improves held-out predictions by {strength:.1f} "
            f"standard errors (needed: {MIN_INSIGHT}).",
        ),
        Check(
            name="calibration",
            passed=error <= limit,
            detail=f"Calibration error on held-out users is {error:.3f} (limit: {limit:.3f}).",
        ),
        _drift("reward per session", clustered_mean(policy.returns, policy.users), real.reward),
        _drift("session length", clustered_mean(policy.lengths, policy.users), real.pages),
    ]
