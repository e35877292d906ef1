"""Checks that a judge must pass before its word can promote anything."""

import numpy as np
from numpy.typing import NDArray

from slatewise.components.evaluation.estimators import Estimate, clustered_mean, clustered_ratio
from slatewise.components.evaluation.judge import Judge
from slatewise.components.evaluation.observed import page_rewards, session_returns
from slatewise.components.evaluation.valuation import Valuation
from slatewise.components.model.log import Log
from slatewise.components.model.metrics import calibration_error
from slatewise.data_contracts.results import Check, SessionProfile
from slatewise.data_contracts.trajectories import Ending

MIN_INSIGHT = 4  # standard errors; daily runs test it again and again, so chance alone gets past 2.5
MAX_CALIBRATION_ERROR = 0.05
MAX_DRIFT = 0.25  # between simulated and real sessions, beyond their noise


def _mix(log: Log, pages: np.ndarray) -> dict[str, float]:
    """Each scenario's share of the pages. Those that the simulator does not tell apart go under ""."""
    if not log.space.several_scenarios:
        return {}
    shares, told_apart = pages / pages.sum(), log.space.surfaces
    shares[0] += shares[told_apart:].sum()
    named = zip(log.space.log.scenarios[:told_apart], shares.tolist(), strict=False)
    return {name: share for name, share in named if name or share > 0.001}


def best_sessions(log: Log) -> float:
    """The mean return of the log's best hundredth of sessions."""
    returns = session_returns(log.data)
    return float(np.sort(returns)[-max(len(returns) // 100, 1) :].mean())


def real_sessions(log: Log, pages: NDArray[np.bool_] | slice = slice(None)) -> SessionProfile:
    """The mean logged session up to the horizon, by Kaplan-Meier, so that cut-off sessions bias nothing."""
    data, horizon = log.data, log.space.horizon
    reward = page_rewards(data)

    def by_depth(values: np.ndarray) -> np.ndarray:
        return np.bincount(log.session_depth[pages], values[pages], horizon)[:horizon]

    mean = by_depth(reward) / by_depth(np.ones(len(reward))).clip(1)
    leave = by_depth(data.page_ending == Ending.LEFT) / by_depth(data.page_ending != Ending.CENSORED).clip(1)
    reached = np.cumprod(np.append(1, 1 - leave[:-1]))
    total = reached @ (
        (mean + leave * data.spec.leave_reward) * data.spec.objective.discount ** np.arange(horizon)
    )
    mix = _mix(log, np.bincount(data.page_scenario[pages], minlength=len(data.spec.scenarios)))
    return SessionProfile(reward=total, pages=reached.sum(), reward_by_page=mean.tolist(), scenarios=mix)


def simulated_sessions(policy: Valuation, log: Log) -> SessionProfile:
    by_page = [np.mean(rewards) for rewards in zip(*(part.by_page for part in policy.played), strict=False)]
    mix = _mix(log, np.sum([part.scenarios for part in policy.played], axis=0))
    return SessionProfile(
        reward=policy.returns.mean(), pages=policy.pages, reward_by_page=by_page, scenarios=mix
    )


def _drift(name: str, simulated: Estimate, real: float) -> Check:
    passed = abs(simulated.value - real) <= MAX_DRIFT * abs(real) + 2 * simulated.standard_error
    detail = (
        f"Under the policy that wrote the log, simulated {name} is {simulated.value:.3g} against "
        f"{real:.3g} in the log (limit: {MAX_DRIFT:.0%} apart)."
    )
    return Check(name=name, passed=passed, detail=detail)


def _mix_drift(simulated: dict[str, float], real: dict[str, float]) -> Check:
    apart = sum(abs(simulated.get(name, 0) - real.get(name, 0)) for name in simulated | real) / 2
    detail = (
        f"Under the policy that wrote the log, {apart:.1%} of simulated pages are in other scenarios than "
        f"the log's (limit: {MAX_DRIFT:.0%})."
    )
    return Check(name="scenario mix", passed=apart <= MAX_DRIFT, detail=detail)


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
        *(
            [_mix_drift(simulated_sessions(policy, judges[0].log).scenarios, real.scenarios)]
            if real.scenarios
            else []
        ),
    ]
