"""Skips for a log that holds only positive events."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from slatewise.data_contracts.trajectories import Origin

SKIPS_PER_EVENT = 4
DRAWS = 20


def add_sampled_skips(
    rows: pl.DataFrame, item_from: NDArray[np.int64], item_until: NDArray[np.int64], rng: np.random.Generator
) -> pl.DataFrame:
    """Give each event's page a few skips, drawn uniformly from the items eligible at its time.

    Uniform draws leave popularity for the model to learn, so that its scores rank the whole catalogue.
    """
    is_event = (pl.col("origin") == Origin.SHOWN.value) & ~pl.col("served") & ~pl.col("is_ad")
    events = pl.concat([rows.filter(is_event).select("page", "slot", "ms")] * SKIPS_PER_EVENT)
    times = events["ms"].to_numpy()
    by_arrival = np.argsort(item_from, kind="stable")
    arrived = np.searchsorted(item_from[by_arrival], times, side="right")
    items = np.zeros(len(times), np.int32)
    waiting = np.flatnonzero(arrived)
    for _ in range(DRAWS):
        drawn = by_arrival[rng.integers(arrived[waiting])]
        is_live = item_until[drawn] >= times[waiting]
        items[waiting[is_live]] = drawn[is_live]
        waiting = waiting[~is_live]
    skips = (
        events.with_columns(
            item=items, feedback=0, early_feedback=0, origin=Origin.SAMPLED.value, is_ad=False
        )
        .filter(pl.col("item") > 0)
        .unique(["page", "item"], keep="first")
        .join(rows, on=["page", "item"], how="anti")
    )
    # Sorted by item, so that a row's place on its page does not give the event away.
    return pl.concat([rows, skips], how="diagonal_relaxed").sort("page", "slot", "item", maintain_order=True)
