"""Feedback as it stood when the user's next page was shown."""

import polars as pl


def early_feedback(rows: pl.DataFrame, pages: pl.DataFrame) -> pl.Series:
    """Each row's feedback, less the `arrivals` at or after the user's next page at a later instant."""
    if "arrivals" not in rows.columns:
        return rows["feedback"]
    next_instant = pl.when(~pl.col("tied")).then(pl.int_range(pl.len())).shift(-1).backward_fill()
    deadlines = pages.select(
        pl.when(~pl.col("starts_user")).then(name).gather(next_instant).alias(f"next_{name}")
        for name in ("ms", "sequence")
    )
    ms, next_ms = pl.col("ms"), pl.col("next_ms")
    is_known = (
        ms.is_null()
        | next_ms.is_null()
        | (ms < next_ms)
        | ((ms == next_ms) & (pl.col("sequence") < pl.col("next_sequence")))
    )
    arrivals = rows.select("page", "arrivals").with_row_index("row").drop_nulls("arrivals")
    known = (
        arrivals.hstack(deadlines[arrivals["page"]])
        .explode("arrivals")
        .unnest("arrivals")
        .group_by("row")
        .agg(pl.when(is_known).then("feedback").otherwise(0).max())
    )
    return rows["feedback"].clone().scatter(known["row"], known["feedback"])
