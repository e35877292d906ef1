"""Limits that a candidate must keep, however much it earns."""

import time

import numpy as np

from slatewise.components.evaluation.driver import Driver, Names
from slatewise.components.evaluation.estimators import clustered_mean
from slatewise.components.evaluation.judge import Judge
from slatewise.components.evaluation.valuation import Valuation, widened
from slatewise.components.model.log import Index
from slatewise.components.serving.runtime import Bundle
from slatewise.components.simulator.environment import MAX_OFFERED
from slatewise.data_contracts.config.learning import Guardrails
from slatewise.data_contracts.results import Check

MIN_SCENARIO_USERS = 30


def check_latency(bundle: Bundle, judge: Judge, names: Names, starts: Index, limits: Guardrails) -> Check:
    """The best of five tries, so that a busy machine fails nobody."""
    pages, tries = starts[-1:], []
    sessions = judge.world.start(pages)
    for _ in range(5):
        driver = Driver(bundle, names, judge.world.offered, pages)
        began = time.perf_counter()
        driver.ask(pages, sessions.context, sessions.allowed, sessions.ads, judge.log.space.log.page_size)
        tries.append(1000 * (time.perf_counter() - began))
    passed = min(tries) <= limits.max_latency_ms
    detail = f"One request takes {'at most' if passed else 'more than'} {limits.max_latency_ms:g} ms."
    return Check(name="latency", passed=passed, detail=detail)


def _scenarios(policy: Valuation, incumbent: Valuation, scenarios: np.ndarray, limit: float) -> Check:
    names = [
        name
        for name in np.unique(scenarios)
        if len(set(policy.users[scenarios == name])) >= MIN_SCENARIO_USERS
    ]
    for name in names:
        here = scenarios == name
        gain = clustered_mean((policy.returns - incumbent.returns)[here], policy.users[here])
        size = abs(incumbent.returns[here].mean())
        if widened(gain.value, gain.standard_error, len(names)).high < -limit * size:
            where = f"Sessions that start in {name!r}" if name else "Sessions"
            loss = -gain.value / max(size, 1e-9)
            detail = f"{where} earn {loss:.0%} less than the incumbent's (limit: {limit:.0%})."
            return Check(name="scenarios", passed=False, detail=detail)
    return Check(name="scenarios", passed=True, detail=f"No scenario is clearly more than {limit:.0%} worse.")


def check_sessions(
    policy: Valuation, incumbent: Valuation, names: Names, starts: Index, limits: Guardrails
) -> list[Check]:
    data = names.log.data
    exposure = np.sum([played.exposure for played in policy.played], axis=0)
    coverage = np.count_nonzero(exposure) / min(
        max(min(len(exposure) - 1, MAX_OFFERED), 1), max(exposure.sum() * len(starts), 1)
    )
    length = policy.pages / incumbent.pages
    ads = sum(played.ads for played in policy.played)
    ad_load = ads / max(ads + exposure.sum(), 1e-9)
    return [
        Check(
            name="catalogue coverage",
            passed=coverage >= limits.min_coverage,
            detail=f"It shows {coverage:.1%} of the catalogue (needed: {limits.min_coverage:.1%}).",
        ),
        Check(
            name="session length",
            passed=length >= limits.min_session_length,
            detail=f"Sessions last {length:.0%} as long as the incumbent's "
            f"(needed: {limits.min_session_length:.0%}).",
        ),
        Check(
            name="ad load",
            passed=ad_load <= limits.max_ad_load,
            detail=f"Ads fill {ad_load:.1%} of slots (limit: {limits.max_ad_load:.0%}).",
        ),
        _scenarios(policy, incumbent, names.scenarios[data.page_scenario[starts]], limits.max_scenario_loss),
    ]
