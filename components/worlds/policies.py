"""Exported bundles as policies in a world."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slatewise.components.serving import Recommender
from slatewise.components.serving.runtime import Bundle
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
        count = len(users)
        items = feedback = np.zeros((count, 0), dtype=np.int64)
        time = crowd.time[users]
        memory = np.zeros((count, 0), dtype=np.float32)
        if crowd.pages:
            page = crowd.pages[-1]
            rows = page.rows(users)
            items, feedback, time = page.slates.items[rows], page.feedback[rows], page.time[rows]
            memory = memory if self.memory is None else self.memory[rows]
        candidates = _candidates(crowd)
        outputs = self.bundle.run(
            {
                "history_item": ids[items],
                "history_category": categories[items],
                "history_feedback": np.array(list(catalogue.rewards), dtype=object)[feedback],
                "history_scenario": np.full(items.shape, "", dtype=object),
                "history_page": np.zeros_like(items),
                "history_slot": np.zeros_like(items) + np.arange(items.shape[1]),
                "history_time": np.zeros_like(items) + time[:, None],
                "memory": memory,
                "candidate_item": ids[candidates],
                "candidate_category": categories[candidates],
                "exclude": ids[barred(crowd)],
                "scenario": np.full(count, "", dtype=object),
                "context_text": np.full((count, len(manifest.context_text)), "", dtype=object),
                "context_numbers": np.full((count, len(manifest.context_numbers)), np.nan, dtype=np.float32),
                "time": crowd.time[users],
                "explore": np.full(count, self.explore, dtype=np.float32),
                "random": rng.random((count, catalogue.page_size, 2), dtype=np.float32),
            }
        )
        self.memory = outputs["next_memory"]
        return Slates(_checked(crowd, outputs["items"].tolist()), outputs["propensities"].astype(float))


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
        names = list(catalogue.rewards)
        for page in crowd.pages[-1:]:
            for row, slot in np.argwhere(page.slates.items != EMPTY).tolist():
                self.histories.setdefault(int(page.users[row]), []).append(
                    described[page.slates.items[row, slot]]
                    | {
                        "feedback": names[page.feedback[row, slot]],
                        "timestamp": _instant(page.time[row]),
                        "request_id": str(len(crowd.pages)),
                        "position": slot,
                    }
                )
        requests = [
            {"history": self.histories.get(user, []), "timestamp": _instant(crowd.time[user])}
            | ({"candidates": [described[item] for item in offer if item != EMPTY]} if offer else {})
            for user, offer in zip(crowd.users.tolist(), _candidates(crowd).tolist(), strict=True)
        ]
        return Slates(_checked(crowd, [page.items for page in self.recommender.recommend(requests)]))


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


def _instant(time: int) -> str:
    return datetime.fromtimestamp(time / 1000, UTC).isoformat()
