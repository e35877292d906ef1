"""Logs of a world, and the config that reads them."""

from pathlib import Path

import numpy as np
import polars as pl
import yaml

from slatewise.components.worlds.interface import EMPTY, Catalogue, Floats, Page, World, play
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
    page = {"size": catalogue.page_size, "repeats": catalogue.repeats}
    if catalogue.columns > 1:
        page["columns"] = catalogue.columns
    config: dict[str, object] = {"logs": {"path": log.name}, "rewards": catalogue.rewards, "page": page}
    if objective := catalogue.objective.model_dump(exclude_unset=True):
        config["objective"] = objective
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
    """One row per item or ad shown, in time order, under the standard column names."""
    rows = pl.concat(_page_rows(page, number, len(catalogue.category)) for number, page in enumerate(pages))
    user = pl.format("u{}-{}", pl.lit(period), "user")
    optional = {}
    if len(catalogue.scenarios) > 1:
        optional["scenario"] = pl.lit(pl.Series(catalogue.scenarios)).gather("scenario")
    if catalogue.objective.value:
        optional["value"] = pl.col("value")
    if catalogue.ads:
        optional |= {name: pl.col(name) for name in ("is_ad", "bid", "revenue")}
    categories = [*catalogue.category_names.tolist(), *[None] * catalogue.ads]
    return rows.sort("time", "user", "position").select(
        user_id=user,
        session_id=pl.format("{}-s{}", user, "session"),
        request_id=pl.format("{}-p{}", user, "page"),
        timestamp=pl.col("time").cast(UTC_MS),
        position="position",
        item_id=pl.lit(pl.Series(np.append(catalogue.item_ids, catalogue.ad_ids))).gather("item"),
        category=pl.lit(pl.Series(categories)).gather("item"),
        feedback=pl.lit(pl.Series(list(catalogue.rewards))).gather("feedback"),
        propensity="propensity",
        **optional,
    )


def _page_rows(page: Page, number: int, first_ad: int) -> pl.DataFrame:
    slates, ad = page.slates, page.slates.ads()[0]
    item = slates.displayed(slates.items, np.where(ad == EMPTY, EMPTY, first_ad + ad))
    row, position = np.nonzero(item != EMPTY)

    def numbers(of_items: Floats | float | None, of_ad: Floats | float | None) -> Floats:
        filled = np.full(slates.items.shape, np.nan if of_items is None else of_items)
        return slates.displayed(filled, np.nan if of_ad is None else of_ad)[row, position]

    return pl.DataFrame(
        {
            "user": page.users[row],
            "session": page.session[row],
            "page": np.full_like(row, number),
            "time": page.time[row],
            "scenario": page.scenario[row],
            "position": position,
            "item": item[row, position],
            "feedback": slates.displayed(page.feedback, page.ad_feedback)[row, position],
            "propensity": numbers(slates.propensities, slates.ad_propensity),
            "value": numbers(page.value, None),
            "is_ad": item[row, position] >= first_ad,
            "bid": numbers(None, page.bid),
            "revenue": numbers(None, page.revenue),
        },
        nan_to_null=True,
    )
