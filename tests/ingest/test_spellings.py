import pytest
from desk import DAY, HOUR, START, row

from slatewise.data_contracts.errors import InputError

INSTANT = 13 * DAY + 22 * HOUR + 5 * 60  # 2026-01-14 22:05 UTC


def times(desk, *written, **logs):
    rows = [row("u", f"i{index:02}", 0) | {"timestamp": text} for index, text in enumerate(written)]
    return [t for _, t in desk.read(rows, "item_id, t", logs=logs)]


def values(desk, *written, **logs):
    lines = "".join(f"u;i{index:02};{START};{text}\n" for index, text in enumerate(written))
    return [v for _, v in desk.read("user_id;item_id;timestamp;value\n" + lines, "item_id, value", logs=logs)]


def test_every_spelling_gives_the_same_instant(desk):
    epoch = START + INSTANT
    written = [
        *(epoch, f"{epoch}.0", epoch * 10**3, epoch * 10**6, epoch * 10**9, "20260114220500"),
        *(
            "2026-01-14T22:05:00Z",
            "2026-01-14 22:05",
            "2026-01-15T03:35:00+05:30",
            "2026-01-14 17:05:00-0500",
        ),
        *(
            "2026-01-14 23:05:00 +01:00",
            "2026-01-14 22:05:00 UTC",
            "2026-01-14 10:05 PM",
            "2026-01-14 23:05+01",
        ),
        *("2026/01/14 22:05:00", "14/01/2026 22:05", "14.1.2026 22:05:00", "14-Jan-26 22:05"),
        *("January 14, 2026 10:05 PM", "Wed, 14 Jan 2026 22:05:00 GMT", "Jan 14th 2026 at 10:05pm"),
        *("2026-01-15 00:05:00 CEST", "2026-01-14 14:05:00 PST", "2026-01-15 07:05:00 Asia/Tokyo"),
    ]
    assert times(desk, *written) == [INSTANT] * len(written)


def test_the_time_zone_applies_only_where_no_offset_is_written(desk):
    written = ("2026-01-14 23:05:00", "14.01.2026 23:05", "2026-01-14T22:05:00Z", START + INSTANT)
    assert times(desk, *written, timezone="Europe/Berlin") == [INSTANT] * 4


@pytest.mark.parametrize("written", ["01/02/2026", "13/02/26"])
def test_an_ambiguous_date_names_the_setting(desk, written):
    with pytest.raises(InputError, match=rf"line 2.*logs\.date_order.*{written}"):
        times(desk, written)


def test_an_ambiguous_or_unknown_zone_is_not_taken_for_utc(desk):
    assert times(desk, "2026-01-14 22:05:00 IST", "2026-01-14 22:05:00 MEZ") == []


def test_the_setting_or_another_row_settles_the_order(desk):
    assert times(desk, "01/02/2026", date_order="day_first") == [31 * DAY]
    assert times(desk, "01/02/2026", "1/13/2026") == [DAY, 12 * DAY]


def test_a_number_that_is_no_epoch_time_needs_a_format(desk):
    assert times(desk, "46023.5", "1.76723E+12") == []
    assert all("logs.time_format" in sample.reason for sample in desk.ingested.samples)
    assert times(desk, "46023.5", time_format="excel") == [12 * HOUR]
    assert times(desk, "2 1 26", time_format="%d %m %y") == [DAY]


def test_decimal_marks_follow_the_file(desk):
    assert values(desk, "1,5", "1.234", "1,234", "1.234,5", "1 234,5", "NA") == [
        1.5,
        1234,
        1.234,
        1234.5,
        1234.5,
        None,
    ]
    assert values(desk, "1.5", "1.234", "1,234", "-2e3") == [1.5, 1.234, 1234, -2000]


def test_an_ambiguous_number_names_the_setting(desk):
    with pytest.raises(InputError, match=r"line 3.*logs\.decimal.*1,234"):
        values(desk, "7", "1,234")
    assert values(desk, "7", "1,234", decimal=",") == [7, 1.234]


def test_impossible_values_are_rejected_and_never_rounded(desk):
    bad = [{"position": 2.6}, {"position": -1}, {"propensity": 0}, {"value": "inf"}, {"is_ad": "maybe"}]
    rows = [row("u", "a", 0, **cell) for cell in bad] + [row("1.23457E+18", "a", 0), row("u", "ok", 0)]
    assert desk.read(rows, "item_id") == [("ok",)]
