"""Each variant has the effect that it is named for."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.truth.oracles import far_sighted, greedy, uniform

from slatewise.components.worlds import WORLDS
from slatewise.components.worlds.interface import EMPTY, Slates, play
from slatewise.components.worlds.returns import earnings

USERS = 300


def logged(world, policy=None, users=USERS):
    """Every item shown, and whether it was clicked."""
    pages = play(world, policy or world.logging_policy(), users, seed=0, period=0)[1]
    items = np.concatenate([page.slates.items for page in pages])
    return items, np.concatenate([page.feedback for page in pages]) > 0


@pytest.mark.parametrize("name", ["default", "boredom", "clickbait", "churn", "holdout"])
def test_planning_pays(name):
    short, long = (earnings(WORLDS[name], policy, USERS, seed=0) for policy in (greedy, far_sighted))
    assert long.per_session.value > 1.8 * short.per_session.value
    assert long.per_page.value < short.per_page.value


@pytest.mark.parametrize(("name", "cause"), [("boredom", "boredom_leaving"), ("clickbait", "mood_effect")])
def test_planning_gains_nothing_without_the_named_cause(name, cause):
    world = replace(WORLDS[name], **{cause: 0.0})
    short, long = (earnings(world, policy, USERS, seed=0).per_session for policy in (greedy, far_sighted))
    assert long.lift_over(short).value == pytest.approx(0, abs=0.02)


def test_without_effects_all_policies_earn_exactly_alike_though_users_differ():
    world = WORLDS["no_effect"]
    returns = {earnings(world, policy, USERS, 0).per_session.value for policy in (uniform, greedy)}
    assert len(returns) == 1
    crowd = world.crowd(USERS, 0, np.random.default_rng(0))
    assert crowd.click_probs(np.array([[0]])).std() > 0.1


def test_items_come_and_go_daily():
    world = WORLDS["churn"]
    first, second = world.catalogue.on_offer(world.catalogue.lifetimes[0, 1] + np.arange(2))
    assert (first.sum(), (first & ~second).sum(), (second & ~first).sum()) == (300, 30, 30)
    for page in play(world, world.logging_policy(), 50, seed=0, period=4)[1]:
        assert np.take_along_axis(world.catalogue.on_offer(page.time), page.slates.items, axis=1).all()
    with pytest.raises(ValueError, match="5 periods"):
        play(world, uniform, 1, seed=0, period=5)


def test_a_logging_policy_that_hardly_explores_leaves_most_items_unseen():
    assert len(np.unique(logged(WORLDS["no_exploration"])[0])) < 75
    assert len(np.unique(logged(WORLDS["default"])[0])) == 300


def test_hidden_information_flatters_promoted_items():
    world = WORLDS["confounded"]

    def advantage(policy):
        items, clicked = logged(world, policy, users=600)
        promoted = world.stock.promoted[items]
        return clicked[promoted].mean() / clicked[~promoted].mean()

    assert advantage(world.logging_policy()) > 1.5 * advantage(uniform)


def test_pages_run_short_rather_than_repeat():
    items, clicked = logged(replace(WORLDS["default"], items=6, repeats="never"), users=20)
    assert (items != EMPTY).sum() <= 20 * 6
    assert (items == EMPTY).any() and not clicked[items == EMPTY].any()


def test_a_policys_own_random_numbers_do_not_disturb_the_users():
    def fixed(crowd, rng):
        return Slates(np.tile(np.arange(4), (len(crowd.users), 1)))

    def wasteful(crowd, rng):
        rng.random(5)
        return fixed(crowd, rng)

    assert np.array_equal(logged(WORLDS["boredom"], fixed)[1], logged(WORLDS["boredom"], wasteful)[1])
