"""Each effect of the marketplace exists, matters, and ends with its parameter."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from benchmarks.truth.marketplace_oracle import Oracle

from slatewise.components.worlds import WORLDS
from slatewise.components.worlds.interface import DAY_MS, EMPTY, EPOCH_MS, Slates, play
from slatewise.components.worlds.logs import log_rows
from slatewise.components.worlds.marketplace import DEEP, DETAIL, HABIT, PLAIN
from slatewise.components.worlds.returns import earnings
from slatewise.components.worlds.storefront import best_items

WORLD = WORLDS["marketplace"]
CLICKED = (pl.col("feedback") != "skip").alias("clicked")


@cache
def logged(world=WORLD, policy=None, users=600):
    return log_rows(world.catalogue, play(world, policy or world.logging_policy(), users, 0, 0)[1], 0)


@cache
def earned(oracle):
    return earnings(WORLD, oracle, 400, seed=0)


def crowd_of(world=WORLD, users=50):
    return world.crowd(users, 0, np.random.default_rng(0))


def page_of(categories, users=50, **ad):
    items = [np.flatnonzero(WORLD.stock.category == one)[slot] for slot, one in enumerate(categories)]
    return Slates(np.tile(items, (users, 1)), **ad)


@cache
def only(kind):
    def policy(crowd, rng):
        wanted = WORLD.kinds[WORLD.stock.category] == kind
        return best_items(crowd, wanted + rng.random((len(crowd.users), len(wanted))))

    return policy


def test_the_world_is_frozen():
    log = logged()
    assert (len(log), log.select(CLICKED.sum()).item(), round(log["revenue"].sum())) == (35639, 4459, 4047)


@pytest.mark.parametrize("effect", ["layout", "skips", "staying", "detail", "value"])
def test_an_oracle_that_ignores_an_effect_earns_less(effect):
    assert earned(Oracle(**{effect: False})).per_session.value < 0.95 * earned(Oracle()).per_session.value


def test_only_an_oracle_that_values_return_visits_gains_from_habit():
    plain, patient = earned(Oracle()), earned(Oracle(returns=True))
    assert patient.per_user.value > 1.1 * plain.per_user.value
    assert patient.per_page.value < plain.per_page.value


def test_choosy_ads_beat_none_and_the_best_paying_ad_drives_users_away():
    none, choosy, top, greedy = (
        earned(Oracle(ads=ads)) for ads in ("none", "choosy", "top slot", "best paying")
    )
    assert choosy.per_session.value > 1.1 * max(one.per_session.value for one in (none, top, greedy))
    assert greedy.pages_per_session.value < 0.5 * none.pages_per_session.value
    slots = logged(policy=Oracle(ads="choosy"), users=100).filter("is_ad")["position"]
    assert slots.value_counts(normalize=True)["proportion"].max() < 0.7


@pytest.mark.parametrize(("hot_spots", "best"), [(1.0, 3), (0.0, 0)])
def test_the_hot_cell_is_not_the_first(hot_spots, best):
    log = logged(replace(WORLD, hot_spots=hot_spots), only(PLAIN), 200)
    assert log.group_by("position").agg(CLICKED.mean()).sort("clicked")["position"][-1] == best


def test_only_displayed_neighbours_of_the_same_category_lower_a_click():
    def first(categories, world=WORLD, **ad):
        return crowd_of(world).page_probs(page_of(categories, **ad))[0, 0]

    alone = first([0, 1, 2, 3, 4, 5])
    beside, below, both = first([0, 0, 2, 3, 4, 5]), first([0, 1, 0, 3, 4, 5]), first([0, 0, 0, 3, 4, 5])
    assert both < beside == below < alone
    assert first([0, 1, 2, 0, 4, 5]) == first([0, 0, 0, 3, 4, 5], replace(WORLD, crowding=0.0)) == alone
    assert first([0, 1, 0, 3, 4, 5], ad=np.zeros(50, int), ad_slot=np.full(50, 2)) == alone


@pytest.mark.parametrize("wear", [0.25, 0.0])
def test_skips_wear_a_category_down_and_it_recovers(wear):
    world = replace(WORLD, skip_wear=wear, click_base=-30.0, leave_base=-30.0)
    crowd = crowd_of(world)
    fresh = crowd.interest()
    crowd.show(page_of([0] * 6))
    assert (fresh - crowd.interest())[0, :2] == pytest.approx([6 * wear, 0])
    crowd.show(page_of([1] * 6))
    assert (fresh - crowd.interest())[0, 0] == pytest.approx(6 * wear * world.wear_memory)


def test_habit_brings_users_back_sooner_and_more_often_within_the_period():
    def visits(world, kind):
        sessions = (
            logged(world, only(kind), 300).group_by("user_id", "session_id").agg(pl.col("timestamp").min())
        )
        gaps = sessions.sort("timestamp").select(pl.col("timestamp").diff().over("user_id").dt.total_hours())
        return len(sessions), gaps.to_series().median()

    (habit, soon), (plain, late) = visits(WORLD, HABIT), visits(WORLD, PLAIN)
    assert habit > 1.3 * plain and soon < 0.8 * late
    off = replace(WORLD, habit_effect=0.0, habit_haste=0.0)
    assert visits(off, HABIT)[0] == pytest.approx(visits(off, PLAIN)[0], rel=0.01)
    assert logged()["timestamp"].dt.epoch("ms").max() < EPOCH_MS + 7 * DAY_MS


def test_clicks_in_deep_categories_open_detail_pages_where_users_buy():
    def share(world, kind):
        return (logged(world, only(kind), 300)["scenario"] == "detail").mean()

    assert share(WORLD, DEEP) > 5 * share(WORLD, PLAIN) > 0 == share(replace(WORLD, detail_chance=0.0), DEEP)
    pages = play(WORLD, WORLD.logging_policy(), 200, 0, 0)[1]
    for before, page in pairwise(pages):
        rows = before.rows(page.users[page.scenario == DETAIL])
        assert before.feedback[rows].any(axis=1).all()
        assert (before.session[rows] == page.session[page.scenario == DETAIL]).all()
    clicks = logged().filter(CLICKED, ~pl.col("is_ad"))
    bought = dict(clicks.group_by("scenario").agg((pl.col("feedback") == "purchase").mean()).rows())
    assert bought["detail"] > 4 * bought["home"]


def test_a_log_has_ads_at_their_displayed_positions_and_values_on_purchases():
    log = logged()
    ads, items = log.filter("is_ad"), log.filter(~pl.col("is_ad"))
    pages = log.group_by("request_id").agg("position", ads=pl.col("is_ad").sum())
    assert {(tuple(slots), count) for _, slots, count in pages.rows()} == {
        (tuple(range(6 + n)), n) for n in (0, 1)
    }
    assert len(ads) / len(pages) == pytest.approx(0.5, abs=0.03)
    assert (ads["position"] == 0).mean() == pytest.approx(4 / 7, abs=0.03)
    assert (
        ads["item_id"].n_unique() == 24 and ads["category"].is_null().all() and items["bid"].is_null().all()
    )
    assert ads.select((pl.col("revenue") > 0) == (pl.col("feedback") == "click")).to_series().all()
    assert items.select((pl.col("value") > 0) == (pl.col("feedback") == "purchase")).to_series().all()


def test_earnings_add_up_to_what_the_log_shows():
    log, truth = logged(), earnings(WORLD, WORLD.logging_policy(), 600, seed=0, period=0)
    sessions = log["session_id"].n_unique()
    totals = {
        "feedback": log.filter(~pl.col("is_ad"))["feedback"].replace_strict(WORLD.catalogue.rewards).sum(),
        "value": WORLD.value_weight * log["value"].sum(),
        "revenue": log["revenue"].sum(),
    }
    assert {name: part.value * sessions for name, part in truth.parts.items()} == pytest.approx(totals)
    assert truth.per_user.value == pytest.approx(sum(totals.values()) / 600)
    assert truth.sessions_per_user.value == pytest.approx(sessions / 600)
    assert truth.pages_per_session.value == pytest.approx(log["request_id"].n_unique() / sessions)


def test_a_click_costs_the_next_bid_down_or_the_reserve():
    crowd = crowd_of()
    crowd._offers.bids[0] = [8.0, 10.0, 1.0, 9.0]
    assert crowd.click_prices()[0].tolist() == [4.0, 9.0, 0.5, 8.0]


def test_ads_drive_users_away_more_in_early_and_hot_positions_and_with_fatigue():
    def pages(slot, **changes):
        def policy(crowd, rng):
            ad = crowd.offers().ads[:, 0]
            return replace(only(PLAIN)(crowd, rng), ad=ad, ad_slot=np.full_like(ad, slot))

        world = replace(WORLD, click_base=-30.0, **changes)
        return earnings(world, policy, 300, seed=0).pages_per_session.value

    assert max(pages(0), pages(3)) < pages(5) < pages(5, ad_fatigue=0.0) < pages(5, ad_annoyance=0.0)
    assert pages(0, ad_annoyance=0.0) == pages(5, ad_annoyance=0.0)


def test_an_ad_that_was_not_offered_earns_nothing():
    crowd = crowd_of(users=1)
    other = np.setdiff1d(np.arange(24), crowd.offers().ads)[:1]
    with pytest.raises(ValueError, match="not on offer"):
        crowd.show(page_of(range(6), 1, ad=other, ad_slot=np.array([0])))


def test_an_ad_on_a_short_page_follows_its_last_item():
    slates = Slates(np.array([[4, EMPTY, EMPTY]]), ad=np.array([9]), ad_slot=np.array([3]))
    assert slates.displayed(slates.items, slates.ad).tolist() == [[4, 9, EMPTY, EMPTY]]


def test_without_ads_a_log_has_no_columns_for_them():
    assert "is_ad" not in logged(replace(WORLD, ad_count=0), users=20).columns
