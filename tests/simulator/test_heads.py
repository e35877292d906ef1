"""Each head finds the effect that `market_log` plants."""

import numpy as np
import pytest
import torch
from toy_logs import CPU, load, trained_market

from slatewise.components.model.heads import return_losses
from slatewise.components.model.layout import ad_option
from slatewise.components.model.store import load_model
from slatewise.components.simulator.environment import PARTS, AdOffer, Environment
from slatewise.data_contracts.results import SIMULATOR_FILE, SimulatorReport
from slatewise.data_contracts.trajectories import Ending

USERS = 500


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return trained_market(tmp_path_factory)


@pytest.fixture(scope="module")
def world(folder):
    return Environment(load_model(folder / "train", CPU), load(folder))


def show(world, page, ad=None, bid=1.0):
    """One page, with an ad after it, to users who have just arrived."""
    torch.manual_seed(0)
    sessions, ones = world.start(world.log.data.user_offsets[:USERS]), torch.ones(USERS, 1)
    sessions = sessions._replace(ads=AdOffer(ones.long() * (ad or 0), bid * ones, ones > 0))
    option = ad_option(torch.zeros(USERS).long(), len(page), len(page)) * bool(ad)
    return world.step(sessions, torch.tensor([page]).expand(USERS, -1), option)


@pytest.mark.parametrize(
    "name",
    [
        "feedback: click",
        "slots and neighbours",
        "value",
        "leaving",
        "time to return",
        "next scenario",
        "ad clicks",
        "ad revenue",
    ],
)
def test_each_head_beats_its_constant_on_held_out_users(folder, name):
    heads = SimulatorReport.model_validate_json((folder / "train" / SIMULATOR_FILE).read_bytes()).heads
    [head] = [head for head in heads if head.name == name]
    assert head.loss < head.constant


def test_slots_and_neighbours_of_one_category_cost_clicks(world):
    apart, beside, above = (
        show(world, page)[1].probs[..., 1].mean(0)
        for page in ([16, 17, 18, 13], [16, 13, 18, 17], [16, 17, 13, 18])
    )
    assert 0.4 < beside[0] / apart[0] < 0.8  # a short fit finds only part of the halving
    assert 0.4 < above[0] / apart[0] < 0.8
    assert apart[1] / apart[0] == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize(("item", "value"), [(28, 10), (29, 2)])
def test_a_click_earns_its_items_value(world, item, value):
    parts = dict(zip(PARTS, show(world, [item])[1].parts.mean(0), strict=True))
    assert parts["value"] / parts["feedback"] == pytest.approx(0.1 * value, abs=0.15)


def test_a_click_on_one_category_leads_to_the_other_scenario(world):
    sessions, outcome = show(world, [28, 29, 30, 27])
    moved, clicked = (sessions.context.scenario == 2).float(), outcome.rows.feedback[:, 0] > 0
    assert (moved[clicked].mean(), moved[~clicked].mean()) == pytest.approx((0.8, 0.15), abs=0.15)


@pytest.mark.parametrize(("ad", "click", "leave"), [(None, 0, 0.15), (31, 0.7, 0.45), (32, 0.2, 0.45)])
def test_ads_earn_their_bids_per_click_and_drive_users_away(world, ad, click, leave):
    outcome = show(world, [28, 29, 30, 25], ad, bid=3)[1]
    assert outcome.parts[:, PARTS.index("revenue")].mean() / (2 * 3) == pytest.approx(click, abs=0.1)
    assert outcome.leave.mean() == pytest.approx(leave, abs=0.08)


def test_a_click_on_one_category_brings_users_back_sooner(world):
    sessions, outcome = show(world, [29, 28, 30, 27])
    days, clicked = world.absence(sessions)[:, 1], outcome.rows.feedback[:, 0] > 0
    assert days[clicked].mean() == pytest.approx(1, abs=0.4)
    assert days[~clicked].mean() == pytest.approx(3, abs=1)


def test_the_time_to_return_is_unbiased_though_the_log_ends(world):
    log = world.log
    liked = (log.data.item_categories[log.data.row_item, 0] == 2) & (log.data.row_feedback > 0)
    slow = ~np.logical_or.reduceat(liked, log.data.page_offsets[:-1]) & (log.data.page_ending == Ending.LEFT)
    days, returned = log.absences(np.flatnonzero(slow))
    assert days[returned].mean() < 2 and returned.float().mean() < 0.65  # what ignoring the end would say
    logits = torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.Rprop([logits], 0.1)
    for _ in range(100):
        optimizer.zero_grad()
        return_losses(logits, days, returned).mean().backward()
        optimizer.step()
    assert (logits[0].sigmoid().item(), (-logits[1]).exp().item()) == pytest.approx((0.8, 3), rel=0.15)
