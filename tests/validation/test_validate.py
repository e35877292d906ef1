import time

import pytest
from desk import DAY, START, row

from slatewise.components.validation import ContractError, validate
from slatewise.data_contracts.ingested import VALIDATION_FILE, ValidationReport


def healthy(days=range(5), per_day=300, clicks=True):
    return [
        row(
            f"u{index % 50}",
            f"i{index}",
            day * DAY + index * DAY // per_day,
            "click" if clicks and index % 4 == 0 else "skip",
        )
        for day in days
        for index in range(per_day)
    ]


def failed(desk, rows, previous=None, **settings):
    desk.read(rows, **settings)
    report = validate(desk.ingested, desk.config, desk.folder, previous)
    return [check.name for check in report.checks if not check.passed]


def test_an_old_log_is_stale_only_after_the_first_run(desk):
    assert failed(desk, healthy()) == []
    assert failed(desk, healthy(), previous=desk.folder) == ["freshness"]
    with pytest.raises(ContractError, match="stale"):
        failed(desk, healthy(), previous=desk.folder, validation={"stop_on": ["freshness"]})


def test_a_fall_in_volume_warns_but_stragglers_do_not(desk):
    assert failed(desk, healthy() + healthy([5], per_day=20)) == ["volume"]
    assert failed(desk, [*healthy(), row("u1", "i1", 40 * DAY), row("u2", "i1", 70 * DAY)]) == []


def test_an_export_of_one_day_is_compared_with_the_last_run(desk):
    assert failed(desk, healthy([0], per_day=2000)) == []
    assert failed(desk, healthy([1], per_day=520), previous=desk.folder) == ["volume", "freshness"]


FUTURE = round(time.time()) - START + 30 * DAY


@pytest.mark.parametrize(
    ("extra", "check", "message"),
    [
        ([row("u", "", t) for t in range(200)], "rejected_rows", r"line 1502: item_id is missing"),
        ([row("u", "late", FUTURE + t) for t in range(50)], "future_timestamps", "item_id=late"),
        ([row("crawler", "a", t) for t in range(900)], "bot", r"(?s)logs\.exclude_users.*user_id=crawler"),
        (healthy([5], clicks=False), "positive_rate", r"click rate, 0\.00%.*logs\.exclude"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_broken_data_stops_the_run_with_evidence(desk, extra, check, message):
    with pytest.raises(ContractError, match=message):
        failed(desk, healthy() + extra)
    report = ValidationReport.model_validate_json((desk.folder / VALIDATION_FILE).read_bytes())
    assert [found.name for found in report.checks if not found.passed] == [check]


def test_ads_neither_dilute_the_click_rate_nor_hide_its_collapse(desk):
    def ads(feedback):
        return [row(f"u{n % 50}", "ad", 5 * DAY + n * 50, feedback, is_ad=1) for n in range(1500)]

    assert failed(desk, healthy(range(6)) + ads("skip")) == []
    with pytest.raises(ContractError, match=r"click rate, 0\.00%"):
        failed(desk, healthy() + healthy([5], clicks=False) + ads("click"))


def test_one_broken_file_among_many_stops_the_run(desk):
    desk.write("logs/earlier.csv", healthy(range(10)))
    desk.write("logs/today.csv", [entry | {"feedback": "renamed"} for entry in healthy([10], per_day=100)])
    with pytest.raises(ContractError, match=r"(?s)today\.csv.*renamed"):
        validate(desk.ingest(), desk.config, desk.folder)


def test_the_suggested_fixes_let_the_run_go_on(desk):
    rows = healthy() + healthy([5], clicks=False) + [row("crawler", "a", t) for t in range(900)]
    logs = {"exclude_users": ["crawler"], "exclude": [{"start": "2026-01-06", "end": "2026-01-07"}]}
    assert failed(desk, rows, logs=logs) == []


def test_too_little_data_says_how_much_is_needed(desk):
    with pytest.raises(ContractError, match=r"40 impressions.*500.*too little data"):
        failed(desk, healthy([0], per_day=40))
