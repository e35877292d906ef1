import pytest
from desk import DAY, HOUR, START, row

from slatewise.data_contracts.errors import InputError

REWARDS = {"skip": 0, "click": 1, "purchase": 5}


def test_of_several_flags_the_last_listed_counts(desk):
    text = f"user_id,item_id,timestamp,c,b\nu,a,{START},1,TRUE\nu,b,{START},yes,0\nu,c,{START},0,\n"
    logs = {"feedback": {"purchase": "b", "click": "c"}}
    assert desk.read(text, "item_id, feedback", logs=logs, rewards=REWARDS) == [
        ("a", "purchase"),
        ("b", "click"),
        ("c", "skip"),
    ]


def test_ratings_below_the_threshold_are_skips(desk):
    text = f"user_id,item_id,timestamp,stars\nu,a,{START},4\nu,b,{START},3.5\n"
    logs = {"rating": {"column": "stars", "threshold": 4}}
    assert desk.read(text, "item_id, feedback", logs=logs) == [("a", "click"), ("b", "skip")]
    assert not desk.ingested.positives_only


def test_without_feedback_every_row_is_a_click_and_the_notes_say_so(desk):
    assert desk.read(f"user_id,item_id,timestamp\nu,a,{START}\n", "feedback") == [("click",)]
    assert desk.ingested.positives_only
    assert "every row counts as a click" in desk.ingested.notes[0]


def test_a_file_that_lost_its_feedback_is_not_read_as_clicks(desk):
    desk.write("logs/1.csv", [row("u", "a", 0)])
    desk.write("logs/2.csv", f"user_id,item_id,timestamp\nu,b,{START}\n")
    with pytest.raises(InputError, match=r"2\.csv has no column 'feedback'"):
        desk.ingest()


@pytest.mark.parametrize(
    ("name", "items", "clicked", "logs"),
    [
        ("log.jsonl", ["007", 8, "c"], [0, 1, 0], {}),
        ("log.jsonl", ["007", 8, "c"], [8], {}),
        ("log.csv", "['007', 8, 'c']", "[8]", {}),
        ("log.csv", "007|8|c", "8", {"list_separator": "|"}),
    ],
)
def test_a_row_per_page(desk, name, items, clicked, logs):
    page = {"user_id": "u", "timestamp": START, "items": items, "clicked": clicked}
    logs = logs | {"columns": {"item_id": "items"}, "feedback": {"click": "clicked"}}
    rows = desk.read([page], "position, item_id, feedback", name, logs)
    assert rows == [(0, "007", "skip"), (1, "8", "click"), (2, "c", "skip")]


def test_feedback_joins_its_impression_and_young_impressions_wait(desk):
    shown = [("a", 0, "r1"), ("a", HOUR, "r2"), ("b", HOUR, "r2"), ("c", HOUR, "r2"), ("d", 9 * HOUR, "r3")]
    desk.write("shown.csv", [row("u", item, t, "", request_id=request) for item, t, request in shown])
    desk.write(
        "acts/1.csv", [row("u", "a", 2 * HOUR, "purchase", value=30), row("u", "c", 8 * HOUR, "purchase")]
    )
    settings = {"logs": {"attribution_hours": 2}, "events": "acts", "rewards": REWARDS}
    desk.ingest("shown.csv", **settings)
    assert desk.select("item_id, t, feedback, value, organic, waiting") == [
        ("a", 0, "skip", None, False, False),
        ("a", HOUR, "purchase", 30, False, False),
        ("b", HOUR, "skip", None, False, False),
        ("c", HOUR, "skip", None, False, False),
        ("c", 8 * HOUR, "purchase", None, True, False),
        ("d", 9 * HOUR, None, None, False, True),
    ]
    assert len(desk.trajectories().row_item) == 5

    desk.write("acts/2.csv", "request_id,item_id,feedback\nr2,b,click\nr2,b,click\nr9,b,click\n")
    ingested = desk.ingest("shown.csv", **settings)
    assert ("b", "click") in desk.select("item_id, feedback")
    assert ingested.files_parsed == 1
    assert ingested.rows.model_dump() == {"read": 7, "accepted": 6, "duplicate": 0, "rejected": 1}


def test_one_stream_of_impressions_and_events(desk):
    rows = [
        row("u", "a", 0, "View"),
        row("u", "b", 0, "view"),
        row("u", "a", 90, "click"),
        row("v", "a", DAY, "view"),
    ]
    assert desk.read(rows, "t, item_id, feedback", logs={"impression": "view"}) == [
        (0, "a", "click"),
        (0, "b", "skip"),
        (DAY, "a", None),
    ]


def test_a_click_logged_as_a_second_row_of_its_request_is_one_impression(desk):
    rows = [row("u", "a", 0, request_id="r"), row("u", "a", 4, "click", request_id="r")]
    assert desk.read(rows, "t, feedback") == [(0, "click")]


def test_served_logs_need_no_mapping_beside_a_mapped_log(desk):
    desk.write("old.csv", f"who,what,when,slot,hit\nu,a,{START},1,1\nu,b,{START},2,0\n")
    logs = {
        "columns": {"user_id": "who", "item_id": "what", "timestamp": "when", "position": "slot"},
        "feedback": {"click": "hit"},
        "served": "served",
    }
    assert desk.ingest("old.csv", logs).rows.accepted == 2
    page = [
        row(None, item, DAY, session_id="s", request_id="r", position=slot) for slot, item in enumerate("cd")
    ]
    path = desk.write("served/impressions-20260102T00-1.jsonl", page * 2)
    path.write_text(path.read_text() + '{"request_id": "tor')
    click = {"request_id": "r", "item_id": "d", "feedback": "click", "timestamp": START + DAY + 3}
    desk.write("served/feedback-20260102T00-2.jsonl", [click])
    desk.ingest("old.csv", logs)
    assert desk.select("item_id, position, feedback") == [
        ("a", 0, "click"),
        ("b", 1, "skip"),
        ("c", 0, "skip"),
        ("d", 1, "click"),
    ]


def test_missing_user_ids_are_not_one_giant_user(desk):
    owners = [("7", "s1"), ("NA", "7"), ("null", "s2"), ("", "s2"), ("N/A", ""), ("N/A", "")]
    trajectories = desk.trajectories([row(u, "a", t, session_id=s) for t, (u, s) in enumerate(owners)])
    assert [user for _, user in desk.select("t, user_id")][:4] == ["7", "7", "s2", "s2"]
    assert len(trajectories.user_split) == 5


def test_a_query_reshapes_each_file(desk):
    session = {"id": 3, "events": [{"sku": "a", "at": START}, {"sku": "b", "at": START + 9}]}
    query = "SELECT id AS session_id, e.sku AS item_id, e.at AS timestamp FROM source, unnest(events) t(e);"
    assert desk.read([session], "user_id, item_id, t", "log.jsonl", {"query": query}) == [
        ("3", "a", 0),
        ("3", "b", 9),
    ]
