"""The gate on logs whose best and worst policies are known."""

from dataclasses import replace

import numpy as np
import pytest
from toy_logs import load, random_log, simulate, train

from slatewise.components.evaluation import run_gate
from slatewise.components.evaluation.fidelity import real_sessions
from slatewise.components.evaluation.verdict import decide
from slatewise.components.export import export_bundle
from slatewise.components.registry.bundles import read_bundle
from slatewise.data_contracts.config.learning import GateSettings
from slatewise.data_contracts.results import Check, Interval
from slatewise.data_contracts.trajectories import Trajectories

USERS = 1500
TRUE_LIFT = 29 / 15.5 - 1  # of the best three items over three random ones


def project(folder, feedback=None, judges=True, **changes):
    if feedback is not None:
        changes |= {"row_feedback": feedback, "row_early_feedback": feedback}
    export_bundle(train(random_log(folder, users=USERS, **changes), "myopic", steps=60), folder)
    for role in ("select", "judge") if judges else ():
        simulate(folder, role, 60)
    return folder


def gate(folder, candidate, champion=None, **settings):
    judges = {role: folder / role for role in ("select", "judge")}
    settings = GateSettings(pages=1500, **settings)
    return run_gate(folder, judges, {"myopic": candidate}, champion, settings, seed=0, out=folder)


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return project(tmp_path_factory.mktemp("good"))


@pytest.fixture(scope="module")
def bad(tmp_path_factory, good):
    return project(tmp_path_factory.mktemp("bad"), 1 - Trajectories.load(good).row_feedback, judges=False)


def test_a_better_policy_passes_with_the_truth_in_its_interval(good):
    report = gate(good, good)
    [found] = report.candidates
    assert (report.winner, report.incumbent, found.verdict) == ("myopic", "logging", "pass")
    assert 0 < found.lift.low < TRUE_LIFT < found.lift.high
    assert found.off_policy.propensities == "estimated"
    assert found.off_policy.doubly_robust.value > found.off_policy.logged.high
    assert found.ranking.hit_rate.low > 1 / 3


def test_a_worse_policy_fails(good, bad):
    report = gate(good, bad)
    assert (report.winner, report.candidates[0].verdict) == (None, "fail")


def test_the_champion_is_the_incumbent_and_cannot_beat_itself(good):
    report = gate(good, good, champion=good)
    [found] = report.candidates
    assert (report.winner, found.verdict, found.lift.value) == (None, "inconclusive", 0)
    assert found.versus["logging"].low > 0


@pytest.mark.parametrize(
    ("limit", "name"), [({"min_coverage": 0.9}, "catalogue coverage"), ({"max_latency_ms": 1e-6}, "latency")]
)
def test_a_guardrail_stops_a_better_policy(good, limit, name):
    [found] = gate(good, good, guardrails=limit).candidates
    assert found.verdict == "fail"
    assert name in found.reason


def test_shuffled_feedback_promotes_nothing(good, tmp_path):
    shuffled = project(tmp_path, np.random.default_rng(0).permutation(Trajectories.load(good).row_feedback))
    report = gate(shuffled, shuffled)
    assert report.winner is None
    assert [check.name for check in report.fidelity if not check.passed] == ["items matter"]


def test_items_that_the_log_never_showed_get_no_credit(good, tmp_path):
    item = Trajectories.load(good).row_item
    narrow = project(tmp_path, row_item=np.where(item > 24, item - 6, item))
    [found] = gate(narrow, good).candidates
    assert found.verdict == "inconclusive"
    assert found.unsupported_share > 0.5
    assert "would settle it" in found.reason


def test_sessions_cut_off_by_the_log_do_not_look_short(good):
    assert real_sessions(load(good)).pages == pytest.approx((1 - 0.75**12) / 0.25, rel=0.03)


def test_an_unfaithful_simulator_promotes_nothing_and_a_near_miss_says_what_would_settle_it():
    broken = Check(name="calibration", passed=False, detail="Too far off.")
    assert decide(Interval(value=1, low=0.5, high=1.5), [broken], [], [])[0] == "inconclusive"
    assert "About 4 times as many users" in decide(Interval(value=0.1, low=-0.1, high=0.3), [], [], [])[1]


def test_a_champion_with_traffic_is_checked_against_its_own_sessions(good, tmp_path):
    """Half the users got the best items. An imitation of the whole log would not match them."""
    log, version = Trajectories.load(good), read_bundle(good)[0].version
    served = np.repeat(np.arange(USERS) >= USERS // 2, 12)
    item = np.where(served.repeat(3), 30 - log.row_slot, log.row_item)
    feedback = (np.random.default_rng(0).random(len(item)) < item / 40).astype(np.int8)
    replace(
        log,
        spec=log.spec.model_copy(update={"policy_versions": ["", version]}),
        page_policy=served.astype(np.int32),
        row_item=item,
        row_feedback=feedback,
        row_early_feedback=feedback,
    ).save(tmp_path)
    for role in ("select", "judge"):
        simulate(tmp_path, role, 60)
    report = gate(tmp_path, good, champion=good)
    assert report.real_sessions.reward / report.real_sessions.pages == pytest.approx(87 / 40, rel=0.03)
    assert all(check.passed for check in report.fidelity)
