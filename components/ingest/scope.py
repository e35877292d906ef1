"""Which of the accepted rows training uses, and where the log really ends."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.config.data import Logs
from slatewise.data_contracts.ingested import Scope

DAY_MS = 86_400_000
STRAGGLER_GAP_MS = 3 * DAY_MS
STRAGGLER_SHARE = 0.01


class Hour(Schema):
    """Counts of the accepted rows in one clock hour. Times are UTC epoch milliseconds."""

    last: int
    rows: int
    served: int
    last_settled: int = 0
    waiting: int = 0
    anonymous: int = 0
    own: int = 0  # impressions that `slatewise serve` did not log
    own_skips: int = 0


def up_to_now(hours: list[Hour]) -> list[Hour]:
    """Leave out the future, allowing a day for clocks and time zones that are off."""
    horizon = time.time() * 1000 + DAY_MS
    return [hour for hour in hours if hour.last <= horizon]


def real_end(hours: list[Hour]) -> int:
    """The newest time, leaving out the few stragglers that follow days of silence."""
    hours = up_to_now(hours)
    if not hours:
        return 0
    allowed = STRAGGLER_SHARE * sum(hour.rows for hour in hours)
    end = hours[-1].last
    for hour, before in zip(hours[::-1], hours[-2::-1], strict=False):
        allowed -= hour.rows
        if allowed < 0 or hour.served:
            break
        if hour.last - before.last > STRAGGLER_GAP_MS:
            end = before.last
    return end


def find_scope(hours: list[Hour], logs: Logs) -> Scope:
    last = max((hour.last_settled for hour in up_to_now(hours)), default=0)
    excluded = [(_epoch_ms(span.start, logs), _epoch_ms(span.end, logs)) for span in logs.exclude]
    for start, stop in sorted(excluded, reverse=True):
        last = start - 1 if start <= last < stop else last
    end = min(real_end(hours), last)
    return Scope(
        start=end - round(logs.window_days * DAY_MS) if logs.window_days else 0,
        end=end,
        last=last,
        excluded=excluded,
        excluded_users=logs.exclude_users,
    )


def _epoch_ms(instant: datetime, logs: Logs) -> int:
    return round(instant.replace(tzinfo=instant.tzinfo or ZoneInfo(logs.timezone)).timestamp() * 1000)
