import random

import numpy as np
import pytest
from desk import DAY, HOUR, START, row

from slatewise.components.ingest import merge

REWARDS = {"skip": 0, "click": 1, "buy": 5}
NAMES = list(REWARDS)


def feedback(desk, shown, events):
    """Each item's (early, final) feedback. Another user's later row settles the impressions."""
    desk.write("events.csv", events)
    t = desk.trajectories(
        [*shown, shown[0] | row("end", "end", 9 * DAY)], events="events.csv", rewards=REWARDS
    )
    return {
        t.item_ids[item]: (NAMES[early], NAMES[final])
        for item, early, final in zip(t.row_item, t.row_early_feedback, t.row_feedback, strict=True)
    }


def test_history_holds_only_what_came_before_the_next_page(desk):
    shown = [*(row("u", item, 0) for item in "abcd"), row("u", "e", 0, "click"), row("u", "f", 300)]
    events = [
        row("u", "a", 60, "click"),
        row("u", "b", 60, "click"),
        row("u", "c", 300, "click"),
        *(row("u", item, 4 * HOUR, "buy") for item in "bdef"),
    ]
    found = feedback(desk, shown, events)
    assert [found[item] for item in "abcdef"] == [
        ("click", "click"),
        ("click", "buy"),
        ("skip", "click"),
        ("skip", "buy"),
        ("click", "buy"),
        ("buy", "buy"),
    ]


def test_an_event_with_no_time_is_known_at_once(desk):
    shown = [row("u", "a", 0, request_id="r1"), row("u", "b", 60, request_id="r2")]
    events = [{"request_id": "r1", "item_id": "a", "feedback": "buy"}]
    assert feedback(desk, shown, events)["a"] == ("buy", "buy")


def test_sequence_orders_the_events_and_pages_of_one_timestamp(desk):
    shown = [row("u", "a", 0, sequence=1), row("u", "b", 0, sequence=3)]
    events = [row("u", "a", 0, "click", sequence=2), row("u", "a", 0, "buy", sequence=4)]
    assert feedback(desk, shown, events)["a"] == ("click", "buy")


def test_served_feedback_keeps_its_time(desk):
    shown = [
        {"user_id": "u", "item_id": item, "request_id": item, "timestamp": START + seconds}
        for item, seconds in (("a", 0), ("b", 60), ("c", DAY))
    ]
    clicks = [page | {"timestamp": START + 90, "feedback": "click"} for page in shown[:2]]
    desk.write("served/impressions-20260101T00-1.jsonl", shown)
    desk.write("served/feedback-20260101T00-1.jsonl", clicks)
    desk.ingest("served")
    t = desk.trajectories()
    assert (t.row_early_feedback[:2].tolist(), t.row_feedback[:2].tolist()) == ([0, 1], [1, 1])


def test_a_log_without_events_has_its_feedback_at_once(desk):
    t = desk.trajectories([row("u", "a", 0, "click"), row("u", "b", 1), row("u", "c", 2, "click")])
    np.testing.assert_array_equal(t.row_early_feedback, [1, 0, 1])


@pytest.mark.parametrize("part_rows", [10_000, 150])
def test_it_agrees_with_a_replay_of_random_events(desk, monkeypatch, part_rows):
    monkeypatch.setattr(merge, "PART_ROWS", part_rows)
    rng, shown, events, expected = random.Random(part_rows), [], [], {"end": ("skip", "skip")}
    for user in range(50):
        times = rng.choices(range(12), k=rng.randint(1, 12))
        for number, time in enumerate(times):
            item, deadline = f"{user}-{number}", min((t for t in times if t > time), default=np.inf)
            arrivals = [(time + rng.randrange(5), rng.randint(1, 2)) for _ in range(rng.randrange(4))]
            shown.append(row(user, item, time, scenario=rng.choice("xy")))
            events += [row(user, item, at, NAMES[rank]) for at, rank in arrivals]
            expected[item] = tuple(
                NAMES[max((rank for at, rank in arrivals if at < end), default=0)]
                for end in (deadline, np.inf)
            )
    assert feedback(desk, shown, events) == expected
