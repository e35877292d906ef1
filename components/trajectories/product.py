"""What the log shows about the product: how long its pages are, and whether it repeats items."""

import polars as pl

from slatewise.data_contracts.base import Repeats

USUAL_PAGE_SIZE = 10  # a log of positives does not show its pages
LONGEST_PAGE = 200
RARE = 0.5  # repeats below this share of what chance gives were being filtered
ENOUGH_EVIDENCE = 5.0  # repeats that chance should have given, before their absence means anything


def without_ads(rows: pl.DataFrame) -> pl.DataFrame:
    """The items of sorted rows, in the slots that they had before any ad was inserted."""
    if not rows["is_ad"].any():
        return rows
    slot = pl.col("slot") - pl.col("is_ad").cum_sum().over("page")
    return rows.with_columns(slot=slot.clip(0)).filter(~pl.col("is_ad"))


def usual_page_size(shown: pl.DataFrame) -> int:
    """The median page; or, as a log may keep only some slots of each, the slot that long pages reach."""
    pages = shown.group_by("page").agg(rows=pl.len(), slots=pl.col("slot").max().cast(pl.Int32) + 1)
    rows, slots = pages["rows"].quantile(0.5, "higher") or 1, pages["slots"].quantile(0.9, "higher") or 1
    is_sparse = (pages["slots"] > pages["rows"]).sum() > pages.height / 2
    return min(int(slots if is_sparse else rows), LONGEST_PAGE)


def repeat_rule(shown: pl.DataFrame) -> Repeats:
    """Compare the repeats seen with those that drawing items by popularity would give.

    A sparse log shows few repeats whatever the product does, so their number alone says nothing.
    """
    chance = _pairs(shown, "item") / max(shown.height * (shown.height - 1) / 2, 1)
    pairs = [_pairs(shown, level) for level in ("page", "visit", "visitor")]
    repeats = [_pairs(shown, level, "item") for level in ("page", "visit", "visitor")]

    def is_filtered(inner: int, outer: int) -> bool:
        expected = chance * (pairs[outer] - pairs[inner])
        return expected >= ENOUGH_EVIDENCE and repeats[outer] - repeats[inner] < RARE * expected

    if is_filtered(1, 2) and is_filtered(0, 2):
        return "never"
    return "not_in_session" if is_filtered(0, 1) else "allow"


def _pairs(rows: pl.DataFrame, *key: str) -> float:
    """How many pairs of rows agree on `key`."""
    sizes = rows.group_by(key).len()["len"].cast(pl.Float64)
    return float((sizes * (sizes - 1) / 2).sum())
