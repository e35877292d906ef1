"""Logs of a world, and the config that reads them."""

from pathlib import Path

import numpy as np
import polars as pl
import yaml

from slatewise.components.worlds.interface import EMPTY, Catalogue, Page, World, play
from slatewise.components.worlds.policies import BundlePolicy

EXPLORE = 0.1  # share of random slots while a bundle serves
UTC_MS = pl.Datetime("ms", "UTC")


def write_log(
    world: World, path: Path, users: int, seed: int, *, period: int = 0, bundle: Path | None = None
) -> int:
    """Write one period's traffic as Parquet and return the number of rows.

    The logging policy records no propensities. A bundle explores, and records them with its version.
    """
    served = BundlePolicy(bundle, EXPLORE) if bundle else None
    opening, pages = play(world, served or world.logging_policy(), users, seed, period)
    log = log_rows(world.catalogue, opening + pages, period)
    log = log.with_columns(policy_version=pl.lit(served.version)) if served else log.drop("propensity")
    path.parent.mkdir(parents=True, exist_ok=True)
    log.write_parquet(path)
    return len(log)


def write_config(world: World, log: Path) -> Path:
    """Write `slatewise.yaml` beside `log`, which may be a glob, and return its path."""
    catalogue = world.catalogue
    config: dict[str, object] = {
        "logs": {"path": log.name},
        "rewards": catalogue.rewards,
        "page": {"size": catalogue.page_size, "repeats": catalogue.repeats},
    }
    if catalogue.lifetimes is not None:
        config["items"] = {"path": "items.parquet"}
        pl.DataFrame(
            {
                "item_id": catalogue.item_ids,
                "category": catalogue.category_names,
                "available_from": pl.Series(catalogue.lifetimes[:, 0]).cast(UTC_MS),
                "available_until": pl.Series(catalogue.lifetimes[:, 1]).cast(UTC_MS),
            }
        ).write_parquet(log.with_name("items.parquet"))
    path = log.with_name("slatewise.yaml")
    path.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    return path


def log_rows(catalogue: Catalogue, pages: list[Page], period: int) -> pl.DataFrame:
    """One row per item shown, in time order, under the standard column names."""
    rows = pl.concat(_page_rows(page, number) for number, page in enumerate(pages))
    user = pl.format("u{}-{}", pl.lit(period), "user")
    return rows.sort("time", "user", "position").select(
        user_id=user,
        session_id=pl.format("{}-s{}", user, "session"),
        request_id=pl.format("{}-p{}", user, "page"),
        timestamp=pl.col("time").cast(UTC_MS),
        position="position",
        item_id=pl.lit(pl.Series(catalogue.item_ids)).gather("item"),
        category=pl.lit(pl.Series(catalogue.category_names)).gather("item"),
        feedback=pl.lit(pl.Series(list(catalogue.rewards))).gather("feedback"),
        propensity="propensity",
    )


def _page_rows(page: Page, number: int) -> pl.DataFrame:
    propensities = page.slates.propensities
    row, slot = np.nonzero(page.slates.items != EMPTY)
    return pl.DataFrame(
        {
            "user": page.users[row],
            "session": page.session[row],
            "page": np.full_like(row, number),
            "time": page.time[row],
            "position": slot,
            "item": page.slates.items[row, slot],
            "feedback": page.feedback[row, slot],
            "propensity": np.full(len(row), np.nan) if propensities is None else propensities[row, slot],
        },
        nan_to_null=True,
    )
