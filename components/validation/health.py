"""Measures of the whole log, each with the sentence that reports it."""

import time
from dataclasses import dataclass
from typing import Any

from slatewise.data_contracts.config.data import Thresholds
from slatewise.data_contracts.ingested import Ingested

HOUR_MS = 3_600_000
# Below these, an ordinary quiet day could look like a collapse.
FEWEST_USUAL_ROWS = 100
FEWEST_EXPECTED_POSITIVES = 30


@dataclass(frozen=True)
class Measure:
    value: float | None  # None where the log cannot show it, which passes
    finding: str
    fix: str


def measure_health(
    counts: dict[str, Any], ingested: Ingested, limits: Thresholds, is_first_run: bool
) -> dict[str, Measure]:
    """The columns of the health suite, from the result of `validation/measures.sql`."""
    rows, future = ingested.rows, ingested.future_rows
    rejected_share = rows.rejected / max(rows.read, 1)
    future_share = future / max(rows.accepted, 1)
    user_share = counts["busiest_rows"] / max(counts["rows"], 1)
    return {
        "rejected_share": Measure(
            rejected_share,
            f"{rows.rejected:,} of {rows.read:,} rows ({rejected_share:.1%}) were rejected; "
            f"the limit is {limits.max_rejected_share:.1%}.",
            f"Correct the rows or the mapping, or raise `validation.max_rejected_share`. "
            f"All are in {ingested.rejected}.",
        ),
        "file_rejected_share": Measure(
            ingested.worst_file_share,
            f"The file with the most rejected rows lost {ingested.worst_file_share:.1%} of them; "
            f"the limit is {limits.max_file_rejected_share:.1%}.",
            f"Correct or remove {ingested.worst_file}.",
        ),
        "future_share": Measure(
            future_share,
            f"{future:,} rows ({future_share:.1%}) have timestamps in the future and are left out; "
            f"the limit is {limits.max_future_share:.1%}.",
            "Check the clock that wrote them, `logs.date_order` and `logs.time_format`.",
        ),
        "rows": _amount(counts["rows"], "impressions", limits.min_rows, "min_rows"),
        "users": _amount(counts["users"], "users", limits.min_users, "min_users"),
        "positives": _amount(
            counts["positives"], "rewarded impressions", limits.min_positives, "min_positives"
        ),
        "user_share": Measure(
            # Among few users, one has a large share without being a bot.
            user_share if counts["busiest_rows"] * counts["users"] > 5 * counts["rows"] else None,
            f"The busiest user has {user_share:.1%} of the impressions; "
            f"the limit is {limits.max_user_share:.1%}.",
            "If it is a bot, list it under `logs.exclude_users`; if not, raise `validation.max_user_share`.",
        ),
        "positive_rate_ratio": _positive_rate(counts, limits, ingested.positives_only),
        "volume_ratio": _volume(counts, limits),
        "age_hours": _age(ingested, limits, is_first_run),
    }


def _amount(count: int, what: str, least: int, setting: str) -> Measure:
    return Measure(
        count,
        f"There are {count:,} {what} to learn from; at least {least:,} are needed.",
        f"That is too little data: add more logs, widen the window, or lower `validation.{setting}`.",
    )


def _positive_rate(counts: dict[str, Any], limits: Thresholds, positives_only: bool) -> Measure:
    fix = "Check that feedback is still being logged, or leave the incident out with `logs.exclude`."
    if positives_only:
        return Measure(None, "A log of positives has no click rate to compare.", fix)
    if counts["usual_rate"] * counts["day_rows"] < FEWEST_EXPECTED_POSITIVES:
        return Measure(None, "There are too few days or rows to compare the last day's click rate.", fix)
    rate = counts["day_positives"] / counts["day_rows"]
    ratio = rate / counts["usual_rate"]
    return Measure(
        ratio,
        f"The last day's click rate, {rate:.2%}, is {ratio:.0%} of the usual {counts['usual_rate']:.2%}; "
        f"the limit is {limits.min_positive_rate_ratio:.0%}.",
        fix,
    )


def _volume(counts: dict[str, Any], limits: Thresholds) -> Measure:
    fix = "Check that the export is complete."
    if counts["usual_rows"] < FEWEST_USUAL_ROWS:
        return Measure(None, "There are too few days or rows to compare the last day's volume.", fix)
    ratio = counts["day_rows"] / counts["usual_rows"]
    return Measure(
        ratio,
        f"The last day has {counts['day_rows']:,} impressions, {ratio:.0%} of the usual "
        f"{counts['usual_rows']:,.0f}; the limit is {limits.min_volume_ratio:.0%}.",
        fix,
    )


def _age(ingested: Ingested, limits: Thresholds, is_first_run: bool) -> Measure:
    fix = "The data is stale: check the job that exports the logs."
    if is_first_run:
        return Measure(None, "A first run may use a log of any age.", fix)
    hours = max(time.time() * 1000 - ingested.scope.end, 0) / HOUR_MS
    return Measure(
        hours, f"The log ended {hours:,.0f} hours ago; the limit is {limits.max_age_hours:g}.", fix
    )
