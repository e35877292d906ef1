"""Exported bundles as policies in a world."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slatewise.components.serving import Recommender
from slatewise.components.serving.runtime import Bundle, Tensors
from slatewise.components.worlds.interface import EMPTY, Crowd, Ints, Mask, Slates


class BundlePolicy:
    """Runs the graph itself, sending the newest page alone and carrying the memory forward."""

    def __init__(self, folder: Path, explore: float = 0.0) -> None:
        self.bundle = Bundle(folder)
        self.version = self.bundle.manifest.version
        self.explore = explore
        self.memory: NDArray[np.float32] | None = None  # of the users on the newest page

    def __call__(self, crowd: Crowd, rng: np.random.Generator) -> Slates:
        catalogue, users, manifest = crowd.catalogue, crowd.users, self.bundle.manifest
        ids, categories = _with_blank(catalogue.item_ids), _with_blank(catalogue.category_names)
        count, scenarios, offers = len(users), np.array(catalogue.scenarios, dtype=object), crowd.offers()
        memory = np.zeros((count, 0), dtype=np.float32)
        if self.memory is not None:
            memory = self.memory[crowd.pages[-1].rows(users)]
        candidates = _candidates(crowd)
        outputs = self.bundle.run(
            {
                **{f"history_{name}": rows for name, rows in _newest_page(crowd).items()},
                "memory": memory,
                "candidate_item": ids[candidates],
                "candidate_category": categories[candidates],
                "exclude": ids[barred(crowd)],
                "ad_item": catalogue.ad_ids.astype(object)[offers.ads],
                "ad_bid": offers.bids.astype(np.float32),
                "scenario": scenarios[crowd.scenario[users]],
                "context_text": np.full((count, len(manifest.context_text)), "", dtype=object),
                "context_numbers": np.full((count, len(manifest.context_numbers)), np.nan, dtype=np.float32),
                "time": crowd.time[users],
                "explore": np.full(count, self.explore, dtype=np.float32),
                "random": rng.random((count, catalogue.page_size, 2), dtype=np.float32),
                "ad_random": rng.spawn(1)[0].random((count, 2), dtype=np.float32),
            }
        )
        self.memory = outputs["next_memory"]
        slates = Slates(_checked(crowd, outputs["items"].tolist()), outputs["propensities"].astype(float))
        if not manifest.places_ads:
            return slates
        ad, propensity = _ad_indices(crowd, outputs["ad"].tolist()), outputs["ad_propensity"].astype(float)
        return replace(slates, ad=ad, ad_slot=outputs["ad_slot"], ad_propensity=propensity)


class RecommenderPolicy:
    """Sends whole histories to the public `Recommender`: slow, and a check on `BundlePolicy`."""

    def __init__(self, folder: Path) -> None:
        self.recommender = Recommender.load(folder)
        self.histories: dict[int, list[dict[str, Any]]] = {}

    def __call__(self, crowd: Crowd, rng: np.random.Generator) -> Slates:
        catalogue = crowd.catalogue
        described = [
            {"item_id": item, "category": category}
            for item, category in zip(
                catalogue.item_ids.tolist(), catalogue.category_names.tolist(), strict=True
            )
        ]
        newest, offers = _newest_page(crowd), crowd.offers()
        for row, slot in np.argwhere(newest["item"] != "").tolist():
            shown = {name: rows[row, slot] for name, rows in newest.items()}
            self.histories.setdefault(int(crowd.users[row]), []).append(
                {
                    "item_id": shown["item"],
                    "category": shown["category"] or None,
                    "feedback": shown["feedback"],
                    "scenario": shown["scenario"] or None,
                    "timestamp": _instant(shown["time"]),
                    "request_id": str(len(crowd.pages)),
                    "position": slot,
                    "is_ad": bool(shown["is_ad"]),
                }
            )
        ads, bids = catalogue.ad_ids[offers.ads].tolist(), offers.bids.tolist()
        requests = [
            {
                "history": self.histories.get(user, []),
                "timestamp": _instant(crowd.time[user]),
                "scenario": catalogue.scenarios[crowd.scenario[user]] or None,
                "ads": [{"item_id": ad, "bid": bid} for ad, bid in zip(ads[row], bids[row], strict=True)],
            }
            | ({"candidates": [described[item] for item in offer if item != EMPTY]} if offer else {})
            for row, (user, offer) in enumerate(
                zip(crowd.users.tolist(), _candidates(crowd).tolist(), strict=True)
            )
        ]
        pages = self.recommender.recommend(requests)
        return Slates(
            _checked(crowd, [page.items for page in pages]),
            ad=_ad_indices(crowd, [page.ad.item_id if page.ad else "" for page in pages]),
            ad_slot=np.array([page.ad.slot if page.ad else 0 for page in pages]),
        )


def _newest_page(crowd: Crowd) -> Tensors:
    """[users, positions]: the graph's history tensors, less their prefix, for the page last shown."""
    catalogue, count = crowd.catalogue, len(crowd.users)
    if not crowd.pages:
        text = dict.fromkeys(["item", "category", "feedback", "scenario"], np.zeros((count, 0), dtype=object))
        return text | dict.fromkeys(["page", "slot", "time", "is_ad"], np.zeros((count, 0), dtype=np.int64))
    page = crowd.pages[-1]
    slates, ad = page.slates, page.slates.ads()[0]
    zeros = np.zeros((len(page.users), catalogue.page_size + 1), dtype=np.int64)
    tensors = {
        "item": slates.displayed(
            _with_blank(catalogue.item_ids)[slates.items], _with_blank(catalogue.ad_ids)[ad]
        ),
        "category": _with_blank(catalogue.category_names)[slates.displayed(slates.items, EMPTY)],
        "feedback": np.array(list(catalogue.rewards), dtype=object)[
            slates.displayed(page.feedback, page.ad_feedback)
        ],
        "scenario": np.array(catalogue.scenarios, dtype=object)[zeros + page.scenario[:, None]],
        "page": zeros,
        "slot": zeros + np.arange(zeros.shape[1]),
        "time": zeros + page.time[:, None],
        "is_ad": slates.displayed(np.zeros_like(slates.items), ad != EMPTY),
    }
    rows, width = page.rows(crowd.users), catalogue.page_size + (ad != EMPTY).any()
    return {name: tensor[rows, :width] for name, tensor in tensors.items()}


def barred(crowd: Crowd) -> Ints:
    """[users, any]: the items that the repeat rule forbids, padded with `EMPTY`."""
    users, repeats = crowd.users, crowd.catalogue.repeats
    shown = [np.zeros((len(users), 0), dtype=np.int64)]
    for page in reversed(crowd.pages if repeats != "allow" else []):
        rows = page.rows(users)
        binding = (page.session[rows] == crowd.session[users]) | (repeats == "never")
        if not binding.any():
            break
        shown.append(np.where(binding[:, None], page.slates.items[rows], EMPTY))
    return np.hstack(shown)


def eligible(crowd: Crowd) -> Mask:
    """[users, items]: what may be shown next."""
    allowed = crowd.catalogue.on_offer(crowd.time[crowd.users])
    items = barred(crowd)
    row, column = np.nonzero(items != EMPTY)
    allowed[row, items[row, column]] = False
    return allowed


def _candidates(crowd: Crowd) -> Ints:
    """[users, any]: the items on offer; width 0 leaves a fixed catalogue to the bundle."""
    if crowd.catalogue.lifetimes is None:
        return np.zeros((len(crowd.users), 0), dtype=np.int64)
    offered = crowd.catalogue.on_offer(crowd.time[crowd.users])
    order = np.argsort(~offered, axis=1, kind="stable")[:, : offered.sum(axis=1).max()]
    return np.where(np.take_along_axis(offered, order, axis=1), order, EMPTY)


def _with_blank(names: NDArray[np.str_]) -> NDArray[np.object_]:
    """Names that `EMPTY` can index too."""
    return np.append(names, "").astype(object)


def _checked(crowd: Crowd, pages: list[list[str]]) -> Ints:
    """Pages of ids as indices. A policy must not earn anything by breaking the world's rules."""
    index = {item: number for number, item in enumerate(crowd.catalogue.item_ids.tolist())} | {"": EMPTY}
    size = crowd.catalogue.page_size
    items = np.array([[index[item] for item in page] + [EMPTY] * (size - len(page)) for page in pages])
    repeated = np.tril(items[:, :, None] == items[:, None, :], -1).any(axis=2)
    broken = (repeated | ~np.take_along_axis(eligible(crowd), items, axis=1)) & (items != EMPTY)
    if broken.any():
        raise ValueError(f"The page {pages[broken.any(axis=1).argmax()]} has a repeated or expired item.")
    return items


def _ad_indices(crowd: Crowd, ads: list[str]) -> Ints:
    index = {ad: number for number, ad in enumerate(crowd.catalogue.ad_ids.tolist())} | {"": EMPTY}
    return np.array([index[ad] for ad in ads])


def _instant(time: int) -> str:
    return datetime.fromtimestamp(time / 1000, UTC).isoformat()
