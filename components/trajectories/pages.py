"""Rows into pages and sessions."""

import numpy as np
import polars as pl

from slatewise.data_contracts.ingested import Scope
from slatewise.data_contracts.trajectories import Ending

PAGE_KEY = ["ms", "sequence", "organic", "session", "request", "scenario"]


def order_rows(rows: pl.DataFrame, gap_ms: int) -> pl.DataFrame:
    """Sort rows by user, page and slot, and number their `page`.

    A page is a request, or else a user's rows at one instant in one scenario.
    """
    key = ["visitor", *(name for name in PAGE_KEY if rows[name].ne_missing(rows[name].first()).any())]
    if rows["request"].null_count() < rows.height:
        request = [name for name in key if name not in ("ms", "sequence", "scenario")]
        times = [name for name in key if name in ("ms", "sequence")]
        firsts = rows.select(pl.col(name).min().over(request) for name in {"ms", *times})
        together = rows["request"].is_not_null() & (rows["ms"] - firsts["ms"] <= gap_ms)
        rows = rows.with_columns(firsts[name].zip_with(together, rows[name]) for name in times)
    rows = rows.sort(*key, "slot", "item", "feedback")
    return rows.with_columns(page=pl.any_horizontal(map(_changes, key)).cum_sum() - 1)


def find_pages(rows: pl.DataFrame, gap_ms: int, scope: Scope) -> pl.DataFrame:
    """The first row of each page, with its place in a session and what followed it."""
    pause = pl.col("ms").diff() > gap_ms
    has_ids = pl.col("session").is_not_null() & pl.col("session").shift().is_not_null()
    pages = (
        rows.filter(_changes("page"))
        .with_columns(starts_user=_changes("visitor"))
        .with_columns(
            starts_session=pl.col("starts_user")
            | pl.when(has_ids).then(_changes("session")).otherwise(pause),
            tied=~(pl.col("starts_user") | _changes("ms") | _changes("sequence")),
        )
        .with_columns(visit=pl.col("starts_session").cum_sum())
    )
    times = pages["ms"].to_numpy()
    stops = np.sort([scope.end, scope.last, *(start for start, _ in scope.excluded)])
    is_cut_off = pl.Series(stops[np.searchsorted(stops, times)] - times < gap_ms)
    next_shown_visit = pl.when(~pl.col("organic")).then("visit").shift(-1).backward_fill()
    ending = (
        pl.when("organic")
        .then(Ending.CENSORED.value)
        .when(next_shown_visit == pl.col("visit"))
        .then(Ending.STAYED.value)
        .when(is_cut_off)
        .then(Ending.CENSORED.value)
        .otherwise(Ending.LEFT.value)
    )
    return pages.with_columns(ending=ending)


def _changes(name: str) -> pl.Expr:
    """True on the first row, and wherever the column differs from the row before."""
    return pl.col(name).ne_missing(pl.col(name).shift()) | (pl.int_range(pl.len()) == 0)
