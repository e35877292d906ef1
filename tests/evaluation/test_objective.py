"""The gate on a log with value, ads, a price of leaving, a discount and two scenarios."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from agents.market import exported
from toy_logs import load, trained_market

from slatewise.components.evaluation import run_gate
from slatewise.components.evaluation.fidelity import check_fidelity, real_sessions
from slatewise.components.evaluation.panel import Panel
from slatewise.components.evaluation.valuation import BEYOND_ERROR
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.config.learning import GateSettings

SETTINGS = GateSettings(pages=1000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return trained_market(tmp_path_factory)


@pytest.fixture(scope="module")
def judges(folder):
    return {role: folder / role for role in ("select", "judge")}


@pytest.fixture(scope="module")
def report(folder, judges, tmp_path_factory):
    bundles = {name: exported(folder, name) for name in ("myopic", "dear")}
    return run_gate(folder, judges, bundles, None, SETTINGS, seed=0, out=tmp_path_factory.mktemp("gate"))


def test_the_parts_sum_to_the_estimate(report):
    estimates = [(one.parts, one.estimate) for one in report.candidates]
    for parts, estimate in [*estimates, (report.incumbent_parts, report.incumbent_estimate)]:
        assert sum(parts.values()) == pytest.approx(estimate.value, rel=1e-4)
        assert parts["leaving"] < 0 < parts["value"] < parts["feedback"]


def test_only_a_policy_with_ads_earns_revenue_and_it_loses_pages(report):
    myopic, dear = report.candidates
    assert "revenue" not in myopic.parts
    assert dear.parts["revenue"] > 0
    assert dear.pages < myopic.pages


def test_the_logging_policys_parts_are_the_logs(folder, report):
    log = load(folder)
    worth = np.repeat(0.9**log.session_depth, np.diff(log.data.page_offsets))
    for name, earned in log.data.reward_parts().items():
        real = worth @ earned / log.data.page_starts_session.sum()
        assert report.incumbent_parts[name] == pytest.approx(real, rel=0.2), name


def test_simulated_sessions_mix_scenarios_as_real_ones_do(report):
    assert set(report.real_sessions.scenarios) == {"home", "detail"}
    assert report.simulated_sessions.scenarios == pytest.approx(report.real_sessions.scenarios, abs=0.05)
    assert {check.name: check.passed for check in report.fidelity}["scenario mix"]


@torch.no_grad()
def test_another_mix_of_scenarios_fails_the_check(folder, judges):
    gate = Panel(load(folder), judges, SETTINGS, 0)
    real = gate.real.model_copy(update={"scenarios": {"home": 0.1, "detail": 0.9}})
    checks = check_fidelity(gate.judges, gate.value(None), real)
    assert [check.name for check in checks if not check.passed] == ["scenario mix"]


@torch.no_grad()
def test_a_steep_discount_counts_the_first_page_alone(folder, judges):
    log = load(folder)
    objective = log.space.log.objective.model_copy(update={"discount": 1e-6})
    spec = log.space.log.model_copy(update={"objective": objective})
    log.data, log.space = replace(log.data, spec=spec), log.space.model_copy(update={"log": spec})
    [played, _] = Panel(log, judges, SETTINGS, 0).value(None).played
    assert played.pages.mean() > 2
    assert played.returns.mean() == pytest.approx(played.by_page[0], rel=1e-4)
    assert played.returns.mean() == pytest.approx(real_sessions(log).reward, rel=0.15)


@torch.no_grad()
def test_no_candidate_gains_by_dropping_ads_that_earn_no_revenue(folder, judges):
    log = load(folder)
    log.space = log.space.model_copy(update={"revenue": False})
    gate = Panel(log, judges, SETTINGS, 0)
    myopic, logging = gate.value(Bundle(exported(folder, "myopic"))), gate.value(None)
    assert myopic.played[0].ads / myopic.pages == pytest.approx(
        logging.played[0].ads / logging.pages, rel=0.25
    )


@torch.no_grad()
def test_a_return_beyond_the_logs_best_sessions_is_half_believed_and_less_certain(folder, judges):
    gate, bundle = Panel(load(folder), judges, SETTINGS, 0), Bundle(exported(folder, "myopic"))
    assert gate.ceiling > 2 * gate.real.reward
    gate.ceiling = np.inf
    believed, logging = gate.value(bundle), gate.value(None)
    gate.ceiling = -100
    doubted = gate.value(bundle)
    assert doubted.value == pytest.approx((believed.value - 100) / 2, abs=0.05 * believed.value)
    assert doubted.model_error > 100 * BEYOND_ERROR > believed.model_error
    assert gate.value(None).value == pytest.approx(logging.value, rel=0.1)
