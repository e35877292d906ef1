"""The trajectories stage. Each part holds whole users, so parts are converted one at a time."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from slatewise.components.trajectories.arrays import ArrayFolder
from slatewise.components.trajectories.eligibility import eligible_spans
from slatewise.components.trajectories.features import describe_features, encode_features, index_in
from slatewise.components.trajectories.pages import find_pages, order_rows
from slatewise.components.trajectories.product import (
    USUAL_PAGE_SIZE,
    repeat_rule,
    usual_page_size,
    without_ads,
)
from slatewise.components.trajectories.sampling import add_sampled_skips
from slatewise.components.trajectories.timing import early_feedback
from slatewise.data_contracts.config.data import DataConfig
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.ingested import Ingested
from slatewise.data_contracts.log import feature_column
from slatewise.data_contracts.trajectories import NO_END, Features, LogSpec, Origin
from slatewise.sql.engine import Engine, literal, open_engine

SPLIT_PERCENTILES = (80, 88)
CATEGORIES_PER_ITEM = 3
OUTCOMES = ("propensity", "value", "bid", "revenue")


@dataclass(frozen=True)
class Part:
    rows: pl.DataFrame
    pages: pl.DataFrame
    user_split: NDArray[np.int8]


def build_trajectories(ingested: Ingested, config: DataConfig, out: Path) -> None:
    """Write `Trajectories` to `out`."""
    arrays = ArrayFolder(out)
    with open_engine(out) as engine:
        engine.run("scoped", parts=ingested.parts, scope=ingested.scope)
        traffic = engine.frame("trajectories/traffic")
        if traffic.is_empty():
            raise InputError("No impression is left to train on. Widen `logs.window_days` or `logs.exclude`.")
        if config.objective.value and not engine.run("trajectories/valued").fetchall():
            raise InputError(
                f"objective.value is {config.objective.value:g}, but no item in the log has a `value`. "
                "Map one, as in `logs.columns: {value: watch_time}`, or remove `objective.value`."
            )
        items = engine.frame(
            "trajectories/items",
            features=[feature_column(name) for name in config.features.item],
            log_columns=ingested.columns,
            **_side_table(engine, ingested, "items"),
        )
        (out / "item_ids.json").write_text(json.dumps(["", *items["item_id"]]), encoding="utf-8")
        starts, ends = eligible_spans(items, traffic)
        item_from, item_until = np.append(NO_END, starts), np.append(-1, ends)
        arrays.append(item_from=item_from, item_until=item_until)
        categories, item_features = _write_items(arrays, items, config)
        scenarios, policy_versions = (
            [label for (label,) in engine.run("trajectories/labels", column=column).fetchall()]
            for column in ("scenario", "policy_version")
        )

        parts = _read_parts(engine, ingested, config, scenarios, policy_versions)
        sample = next(parts)  # users fall into parts at random, so one part speaks for all
        visits = sample.pages["visit"].gather(sample.rows["page"])
        shown = without_ads(sample.rows.with_columns(visit=visits).filter(~pl.col("organic")))
        spec = LogSpec(
            rewards=config.feedback_rewards,
            leave_reward=config.rewards.get("leave", 0.0),
            objective=config.objective,
            page_size=config.page.size
            or (USUAL_PAGE_SIZE if ingested.positives_only else usual_page_size(shown)),
            page_columns=config.page.columns,
            repeats=config.page.repeats or repeat_rule(shown),
            session_gap_ms=config.logs.session_gap_ms,
            positives_only=ingested.positives_only,
            categories=categories,
            scenarios=["", *scenarios],
            policy_versions=["", *policy_versions],
            item_features=item_features,
            context_features=describe_features(
                sample.pages, _context_names(config), config.features.categorical, owner="visitor"
            ),
        )
        (out / "spec.json").write_text(spec.model_dump_json(), encoding="utf-8")

        rng = np.random.default_rng(0)
        for part in itertools.chain([sample], parts):
            rows = part.rows.select(
                "page", "ms", "item", "feedback", "slot", "is_ad", "served", *OUTCOMES
            ).with_columns(
                origin=part.rows["organic"].cast(pl.Int8) * Origin.ORGANIC.value,
                early_feedback=early_feedback(part.rows, part.pages),
            )
            if spec.positives_only:
                rows = add_sampled_skips(rows, item_from, item_until, rng)
            _write_part(arrays, rows, part, spec.context_features)
    arrays.append(
        page_offsets=np.array([arrays.length("row_item")], np.int64),
        user_offsets=np.array([arrays.length("page_time")], np.int64),
    )


def _context_names(config: DataConfig) -> list[str]:
    return [*config.features.user, *config.features.context]


def _side_table(engine: Engine, ingested: Ingested, name: str) -> dict[str, Any]:
    table = ingested.folder / f"{name}.parquet"
    columns = (
        engine.columns(f"read_parquet({literal(table)}, hive_partitioning = false)") if table.exists() else {}
    )
    return {"table": table, "table_columns": columns}


def _write_items(arrays: ArrayFolder, items: pl.DataFrame, config: DataConfig) -> tuple[list[str], Features]:
    """Write the items' categories and features, and return their vocabularies."""
    listed = items["category"].list.unique(maintain_order=True).list.head(CATEGORIES_PER_ITEM)
    counts = listed.explode().drop_nulls().value_counts().sort("count", "category", descending=[True, False])
    categories = ["", *counts["category"]]
    features = describe_features(items, config.features.item, config.features.categorical, owner="item")
    items = pl.concat([items.clear(1), items.with_columns(listed)])  # index 0 is the unknown item
    indices = items.select(
        index_in(pl.col("category").list.get(place, null_on_oob=True), categories).alias(str(place))
        for place in range(CATEGORIES_PER_ITEM)
    )
    text, numbers = encode_features(items, features)
    arrays.append(item_categories=indices.to_numpy(), item_text=text, item_numbers=numbers)
    return categories, features


def _read_parts(
    engine: Engine, ingested: Ingested, config: DataConfig, scenarios: list[str], policy_versions: list[str]
) -> Iterator[Part]:
    gap_ms = config.logs.session_gap_ms
    has_arrivals = "arrivals" in engine.columns("scoped")
    for path in ingested.parts:
        engine.run("scoped", parts=[path], scope=ingested.scope)
        rows = engine.frame(
            "trajectories/rows",
            scenarios=scenarios,
            policy_versions=policy_versions,
            feedback=list(config.feedback_rewards),
            has_arrivals=has_arrivals,
            features=[feature_column(name) for name in _context_names(config)],
            **_side_table(engine, ingested, "users"),
        )
        if rows.height:
            rows = order_rows(rows, gap_ms)
            percentiles = engine.frame("trajectories/users")["percentile"]
            user_split = np.searchsorted(SPLIT_PERCENTILES, percentiles, side="right").astype(np.int8)
            yield Part(rows, find_pages(rows, gap_ms, ingested.scope), user_split)


def _write_part(arrays: ArrayFolder, rows: pl.DataFrame, part: Part, context: Features) -> None:
    pages = part.pages
    text, numbers = encode_features(pages, context)
    page_starts = np.flatnonzero(np.diff(rows["page"].to_numpy().astype(np.int64), prepend=-1))
    arrays.append(
        page_offsets=page_starts.astype(np.int64) + arrays.length("row_item"),
        user_offsets=np.flatnonzero(pages["starts_user"]).astype(np.int64) + arrays.length("page_time"),
        user_split=part.user_split,
        row_item=np.asarray(rows["item"], np.int32),
        row_feedback=np.asarray(rows["feedback"], np.int8),
        row_early_feedback=np.asarray(rows["early_feedback"], np.int8),
        row_slot=np.asarray(rows["slot"], np.int16),
        row_origin=np.asarray(rows["origin"], np.int8),
        row_is_ad=np.asarray(rows["is_ad"], np.bool_),
        **{f"row_{name}": np.asarray(rows[name], np.float32) for name in OUTCOMES},
        page_time=np.asarray(pages["ms"], np.int64),
        page_tied=np.asarray(pages["tied"], np.bool_),
        page_starts_session=np.asarray(pages["starts_session"], np.bool_),
        page_ending=np.asarray(pages["ending"], np.int8),
        page_scenario=np.asarray(pages["scenario"], np.int32),
        page_policy=np.asarray(pages["policy"], np.int32),
        page_text=text,
        page_numbers=numbers,
    )
