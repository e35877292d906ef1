import random

import pytest
from desk import DAY, HOUR, Desk, connected_user, row

from slatewise.components.ingest import merge

STREAM = {"impression": "view", "attribution_hours": 1}
REWARDS = {"skip": 0, "click": 1, "like": 2}


def random_events(rng, count):
    """Few users, items and instants, so that duplicates, ties and unmatched events are common."""
    return [
        row(
            rng.choice(["a", "b", "c", "NA"]),
            rng.choice("xyz"),
            rng.randrange(12) * HOUR // 2,
            rng.choice(["view", "view", "click", "like"]),
            request_id=rng.choice(["", "r1", "r2", "r3"]),
            value=rng.randrange(3),
        )
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_any_order_and_batching_gives_the_same_table(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    events = random_events(rng, 120)
    fresh, daily = Desk(tmp_path / "fresh"), Desk(tmp_path / "daily")
    expected = fresh.read(events, logs=STREAM, rewards=REWARDS)

    monkeypatch.setattr(merge, "PART_ROWS", 40)
    rng.shuffle(events)
    cuts = [0, *sorted(rng.sample(range(10, 110), 2)), 120]
    daily.write("logs/removed.csv", random_events(rng, 20))
    daily.write("logs/0.csv", random_events(rng, 20))  # corrected below
    for index in rng.sample(range(3), 3):
        daily.ingest(logs=STREAM, rewards=REWARDS)
        daily.write(f"logs/{index}.csv", events[max(cuts[index] - 5, 0) : cuts[index + 1]])  # overlapping
    (daily.folder / "logs/removed.csv").unlink()
    counts = daily.ingest(logs=STREAM, rewards=REWARDS).rows
    assert daily.select() == expected
    assert counts.accepted == len(expected) == counts.read - counts.duplicate - counts.rejected


def test_adding_a_day_parses_only_that_day(desk):
    for day in range(4):
        desk.write(f"logs/{day}.csv", [row("u", "a", day * DAY)])
    first, again = desk.ingest(), desk.ingest(rewards={"skip": 0, "click": 9})
    assert (first.files_parsed, again.files_parsed, again.key) == (4, 0, first.key)
    desk.write("logs/4.csv", [row("u", "a", 4 * DAY)])
    added = desk.ingest()
    assert (added.files_parsed, added.rows.accepted) == (1, 5)
    assert added.key != first.key


def test_a_connected_user_does_not_block_a_run(desk):
    desk.read([row("u", "a", 0)])
    with connected_user(desk.ingested.database):
        assert desk.read([row("u", "b", 0)], "item_id") == [("b",)]
