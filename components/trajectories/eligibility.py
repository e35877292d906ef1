"""When each item could have been recommended."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from slatewise.data_contracts.trajectories import NO_END

MINUTE_MS = 60_000
SURPRISE = 1000  # an item has expired once its absence is this unlikely for a live one
BURSTINESS = 3  # showings cluster, so silences last longer than a steady rate predicts
LONGEST_GRACE_HOURS = 14 * 24
EXPLORED_ROWS_PER_ITEM = 140  # a policy that explores 5% of slots all but surely shows every item in these


def eligible_spans(items: pl.DataFrame, traffic: pl.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each item's first and last eligible time: the given dates, otherwise while it was recently shown."""
    given_from, given_until = pl.col("available_from"), pl.col("available_until")
    is_dated = given_from.is_not_null() | given_until.is_not_null()
    is_offered = (is_dated | (pl.col("showings") > 0)) & ~pl.col("is_ad")
    until = (
        pl.when(is_dated).then(given_until.fill_null(NO_END)).otherwise(pl.Series(_expiry(items, traffic)))
    )
    spans = items.select(
        start=pl.when(is_offered).then(pl.coalesce(given_from, "first_shown", 0)).otherwise(NO_END),
        until=pl.when(is_offered).then(until).otherwise(-1),
    )
    return spans["start"].to_numpy(), spans["until"].to_numpy()


def _expiry(items: pl.DataFrame, traffic: pl.DataFrame) -> NDArray[np.int64]:
    """The end of a grace period after the last showing, which is shorter for an item shown more often.

    It is measured in rows of traffic, so that nothing expires overnight or in a gap of the log.
    """
    minutes, rows = traffic["minute"].to_numpy(), traffic["rows"].to_numpy()
    clock = np.cumsum(rows)  # rows shown by the end of each minute
    hour = clock[-1] / len(np.unique(minutes // 60))

    def minute_of(column: str) -> NDArray[np.intp]:
        return np.asarray(np.searchsorted(minutes, items[column].fill_null(0).to_numpy() // MINUTE_MS))

    last = clock[minute_of("last_shown")]
    life = last - clock[minute_of("first_shown")] + hour
    # After n showings in `life` rows, the chance of none in the next g is (life / (life + g)) ** n.
    silence = life * (SURPRISE ** (1 / items["showings"].to_numpy().clip(min=1)) - 1)
    grace = np.clip(BURSTINESS * silence, hour, LONGEST_GRACE_HOURS * hour)
    if (served := traffic["served"].to_numpy()).any():
        # Our own policy passes over live items too; only its exploration tells them from expired ones.
        meets_policy = last + grace > (clock - rows)[served][0]
        grace = np.where(meets_policy, np.maximum(grace, EXPLORED_ROWS_PER_ITEM * items.height), grace)
    minute_ends = np.append((minutes + 1) * MINUTE_MS, NO_END)
    return np.asarray(minute_ends[np.searchsorted(clock, last + grace)])
