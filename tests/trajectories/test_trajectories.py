import random

import numpy as np
import pytest
from desk import DAY, HOUR, START, Desk, row

from slatewise.components.ingest import merge
from slatewise.components.trajectories.eligibility import NO_END
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.trajectories import Ending, Origin, Trajectories


def pages_of(t):
    return ["".join(t.item_ids[item] for item in page) for page in np.split(t.row_item, t.page_offsets[1:-1])]


def seconds(ms):
    return ms // 1000 - START


def browsing(rng, pick, users=60):
    """Two visits a user, of three pages of four; `pick()` gives twelve items for each."""
    return [
        row(
            f"u{user}",
            item,
            visit * DAY + user * 600 + slot // 4,
            rng.choice(["skip", "click"]),
            position=slot % 4,
        )
        for user in range(users)
        for visit, items in enumerate(pick())
        for slot, item in enumerate(items)
    ]


def test_pages_sessions_and_endings(desk):
    t = desk.trajectories(
        [
            row("u", "b", 0, "click", position=2, scenario="home"),
            row("u", "a", 0, position=1, scenario="home"),
            row("u", "c", 0, position=1, scenario="cart"),
            row("u", "d", 60, position=1, scenario="home"),
            row("u", "e", 5 * HOUR, position=1, scenario="home"),
        ]
    )
    assert pages_of(t) == ["ab", "c", "d", "e"]
    assert t.row_slot.tolist() == [0, 1, 0, 0, 0]
    assert t.row_feedback.tolist() == [0, 1, 0, 0, 0]
    assert t.page_tied.tolist() == [False, True, False, False]
    assert t.page_starts_session.tolist() == [True, False, False, True]
    assert t.page_ending.tolist() == [Ending.STAYED, Ending.STAYED, Ending.LEFT, Ending.CENSORED]
    assert [t.spec.scenarios[index] for index in t.page_scenario] == ["home", "cart", "home", "home"]


def test_requests_and_session_ids_come_before_the_clock(desk):
    given = [("a", 0, "r1", "s1"), ("c", 1, "r2", "s1"), ("b", 2, "r1", "s1"), ("d", HOUR, "r3", "s1")]
    given.append(("e", HOUR + 1, "r1", "s2"))
    t = desk.trajectories([row("u", item, time, request_id=r, session_id=s) for item, time, r, s in given])
    assert pages_of(t) == ["ab", "c", "d", "e"]
    assert t.page_starts_session.tolist() == [True, False, False, True]


def test_a_column_breaks_ties_in_time(desk):
    rows = [row("u", item, 0, step=step) for item, step in (("a", 10), ("b", 9), ("a", 11))]
    t = desk.trajectories(rows, {"columns": {"sequence": "step"}})
    assert pages_of(t) == ["b", "a", "a"]
    assert not t.page_tied.any()


def test_an_event_with_no_impression_is_history_only(desk):
    rows = [row("u", "a", 0, "view"), row("u", "b", 9, "click"), row("u", "c", DAY, "view")]
    t = desk.trajectories(rows, {"impression": "view"})
    assert t.row_origin.tolist() == [Origin.SHOWN, Origin.ORGANIC, Origin.SHOWN]
    assert t.page_ending[0] == Ending.LEFT
    assert t.item_until[t.item_ids.index("b")] < t.item_from[t.item_ids.index("b")]


def test_the_window_counts_from_the_real_end_and_an_incident_censors(desk):
    rows = [row("u", "a", hour * HOUR) for hour in range(240)] + [row("u", "a", 60 * DAY)]
    incident = {"start": "2026-01-10 00:10:00", "end": "2026-01-10 20:00:00"}
    t = desk.trajectories(rows, {"window_days": 1, "exclude": [incident]})
    assert (seconds(t.page_time) // HOUR).tolist() == [215, 216, 236, 237, 238, 239, 60 * 24]
    assert (t.page_ending == Ending.CENSORED).tolist() == [False, True, False, False, False, True, True]


def test_features_come_from_tables_and_from_the_log(desk):
    desk.write("items.csv", 'item_id,category,price,shop_id\na,"x, y",1.5,7\nb,y,NA,7.0\nnew,x|y|z|w,3,8\n')
    desk.write("users.csv", "user_id,age,email\nu,30,u@example.com\n")
    rows = [
        row("u", "a", 0, device="tv"),
        row("u", "b", 1, device="tv"),
        row("v", "c", 0, device="tv", category="z"),
    ]
    features = {"item": ["price", "shop_id"], "user": ["age", "email"], "context": ["device"]}
    t = desk.trajectories(rows, items="items.csv", users="users.csv", features=features)
    assert t.item_ids == ["", "a", "b", "c", "new"]
    assert ["".join(t.spec.categories[c] for c in found) for found in t.item_categories] == [
        "",
        "xy",
        "y",
        "z",
        "xyz",
    ]
    np.testing.assert_array_equal(t.item_numbers[:, 0], [np.nan, 1.5, np.nan, np.nan, 3])
    assert t.spec.item_features.text == {"shop_id": ["", "7"]}
    assert t.item_text[:, 0].tolist() == [0, 1, 1, 0, 0]
    assert t.spec.context_features.text == {"email": [""], "device": ["", "tv"]}
    np.testing.assert_array_equal(np.sort(t.page_numbers[:, 0]), [30, 30, np.nan])


def test_a_feature_with_units_is_not_silently_taken_for_text(desk):
    rows = [row("u", item, 0, price=price) for item, price in (("a", "$5"), ("b", "7.50 EUR"))]
    with pytest.raises(InputError, match=r"price.*'\$5'.*features\.categorical"):
        desk.trajectories(rows, features={"item": ["price"]})


def test_eligibility_suits_how_often_an_item_was_shown(desk):
    desk.write(
        "items.csv", "item_id,available_from,available_until\nsoon,2026-01-05,\ngone,,2026-01-03\nidle,,\n"
    )
    rows = [row("u", "steady", t) for t in range(0, 10 * DAY, 300)]
    rows += [row("v", "news", DAY + t) for t in range(0, DAY, 200)]
    rows += [row("w", "rare", day * DAY) for day in (1, 3)] + [
        row("w", "gone", 0),
        row("w", "ad", 0, is_ad=1),
    ]
    t = desk.trajectories(rows, items="items.csv")
    spans = dict(zip(t.item_ids, zip(t.item_from, t.item_until, strict=True), strict=True))
    assert seconds(spans["news"][0]) == DAY
    assert 2 * DAY < seconds(spans["news"][1]) < 2 * DAY + 6 * HOUR
    assert spans["steady"][1] == spans["rare"][1] == spans["soon"][1] == NO_END
    assert (seconds(spans["soon"][0]), seconds(spans["gone"][1])) == (4 * DAY, 2 * DAY)
    assert all(spans[name][0] > spans[name][1] for name in ("", "ad", "idle"))


@pytest.mark.parametrize("rule", ["allow", "not_in_session", "never"])
def test_page_size_and_repeats_default_to_what_the_log_shows(desk, rule):
    rng = random.Random(0)
    draws = {
        "allow": lambda: [[item for _ in range(3) for item in rng.sample(range(400), 4)] for _ in range(2)],
        "not_in_session": lambda: [rng.sample(range(400), 12) for _ in range(2)],
        "never": lambda: np.reshape(rng.sample(range(400), 24), (2, 12)),
    }
    spec = desk.trajectories(browsing(rng, draws[rule], users=150)).spec
    assert (spec.page_size, spec.repeats) == (4, rule)


@pytest.mark.parametrize("logged", [range(4), [0, 3]], ids=["every slot", "some slots"])
def test_an_inserted_ad_does_not_lengthen_the_page(desk, logged):
    rows = []
    for page in range(40):
        ad_slot = page % 3
        rows.append(row("u", "ad", page, position=ad_slot, is_ad=1))
        rows += [row("u", f"i{slot}", page, position=slot + (slot >= ad_slot)) for slot in logged]
    t = desk.trajectories(rows)
    assert t.spec.page_size == 4
    assert t.row_slot.max() == 4


def test_ads_in_a_log_of_positives_neither_get_nor_become_sampled_skips(desk):
    rows = [row(f"u{n % 9}", f"i{n % 20}", n * 600, "click") for n in range(100)]
    t = desk.trajectories(rows + [row("u0", "ad", n * 600 + 1, is_ad=1) for n in range(100)])
    assert t.spec.positives_only
    assert {page for page in pages_of(t) if "ad" in page} == {"ad"}


def test_the_objective_prices_value_and_revenue_and_needs_the_value_it_names(desk):
    ad = row("u", "ad", 0, "click", position=1, is_ad=1, revenue=0.25, value=9)
    objective = {"value": 0.5, "revenue": 2}
    t = desk.trajectories([row("u", "a", 0, position=0, value=4), ad], objective=objective)
    assert t.reward().tolist() == [2, 0.5]
    with pytest.raises(InputError, match=r"objective\.value is 0\.5.*logs\.columns"):
        desk.trajectories([row("u", "a", 0, position=0), ad], objective=objective)


def test_sampled_skips_are_eligible_distinct_and_hide_the_event(desk):
    rng = random.Random(0)
    rows = [row(f"u{n % 40}", f"i{rng.randrange(5 + n // 10)}", n * 600, "click") for n in range(600)]
    t = desk.trajectories(rows)
    sampled = t.row_origin == Origin.SAMPLED
    page = np.repeat(np.arange(600), np.diff(t.page_offsets))
    items, times = t.row_item[sampled], t.page_time[page[sampled]]
    assert t.spec.positives_only
    assert 3 < sampled.sum() / 600 <= 4
    assert (t.row_feedback == ~sampled).all() and (t.row_early_feedback == ~sampled).all()
    assert ((t.item_from[items] <= times) & (times <= t.item_until[items])).all()
    assert len(set(zip(page, t.row_item, strict=True))) == len(page)
    assert 0.2 < sampled[t.page_offsets[:-1]].mean() < 0.9


def test_arrays_depend_on_neither_row_order_nor_parts_and_splits_are_stable(tmp_path, monkeypatch):
    rng = random.Random(0)
    rows = browsing(rng, lambda: [rng.sample(range(99), 12) for _ in range(2)], users=200)
    whole = Desk(tmp_path / "whole").trajectories(rows)
    monkeypatch.setattr(merge, "PART_ROWS", 1000)
    parted = Desk(tmp_path / "parted").trajectories(rng.sample(rows, len(rows)))
    for name in Trajectories.array_names():
        np.testing.assert_array_equal(getattr(whole, name), getattr(parted, name), err_msg=name)
    assert np.allclose(np.bincount(whole.user_split) / 200, [0.8, 0.08, 0.12], atol=0.06)

    earlier = Desk(tmp_path / "earlier").trajectories(rows[: 24 * 50])
    splits = [
        dict(zip(t.page_time[t.user_offsets[:-1]], t.user_split, strict=True)) for t in (earlier, whole)
    ]
    assert splits[0].items() <= splits[1].items()
