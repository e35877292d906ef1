"""Pages for a few made-up histories. No real user's history enters a report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from slatewise.components.serving import Recommender
from slatewise.data_contracts.log import SKIP
from slatewise.data_contracts.request import MAX_BID, AdCandidate, Page
from slatewise.data_contracts.trajectories import Trajectories

HISTORY_ITEMS = 3
PAGE_ITEMS = 10
ADS = 20
MINUTE_MS = 60_000


@dataclass(frozen=True)
class Item:
    id: str
    category: str = ""
    title: str = ""
    is_ad: bool = False


@dataclass(frozen=True)
class Example:
    title: str
    history: list[Item]
    pages: dict[str, list[Item]]  # by policy


def example_pages(trajectories: Path, bundles: Mapping[str, Path]) -> list[Example]:
    log = Trajectories.load(trajectories)
    stories = _stories(log)
    now = int(log.page_time.max())
    ads = _usual_ads(log)
    requests = [
        {
            "history": [
                {"item_id": log.item_ids[item], "feedback": feedback, "timestamp": now - age * MINUTE_MS}
                for age, item in zip(range(len(items), 0, -1), items, strict=True)
            ],
            "scenario": log.spec.scenarios[1] if len(log.spec.scenarios) > 1 else None,
            "timestamp": now,
            "ads": ads,
        }
        for _, feedback, items in stories
    ]
    pages = {name: Recommender.load(path, device="cpu").recommend(requests) for name, path in bundles.items()}
    index = {item_id: number for number, item_id in enumerate(log.item_ids)}
    return [
        Example(
            title,
            [_item(log, item) for item in items],
            {name: _displayed(log, index, page[story]) for name, page in pages.items()},
        )
        for story, (title, _, items) in enumerate(stories)
    ]


def _displayed(log: Trajectories, index: Mapping[str, int], page: Page) -> list[Item]:
    items = [_item(log, index[id_]) if id_ in index else Item(id_) for id_ in page.items]
    if page.ad:
        items.insert(page.ad.slot, replace(_item(log, index[page.ad.item_id]), is_ad=True))
    return items[:PAGE_ITEMS]


def _usual_ads(log: Trajectories) -> list[AdCandidate]:
    """The most shown ads, each with its mean bid."""
    rows = np.flatnonzero(log.row_is_ad)
    ads, which, counts = np.unique(log.row_item[rows], return_inverse=True, return_counts=True)
    bids = np.bincount(which, np.nan_to_num(log.row_bid[rows]).clip(0, MAX_BID)) / counts
    most_shown = np.argsort(-counts, kind="stable")[:ADS]
    return [{"item_id": log.item_ids[ads[ad]], "bid": float(bids[ad])} for ad in most_shown]


def _stories(log: Trajectories) -> list[tuple[str, str, list[int]]]:
    """Title, feedback and items of histories that a good policy should answer differently."""
    liked = next(name for name, reward in log.spec.rewards.items() if reward > 0 and name != SKIP)
    showings = np.bincount(log.row_item[~log.row_is_ad])
    popular = np.argsort(-showings, kind="stable")[: np.count_nonzero(showings)]
    category = log.item_categories[popular, 0]
    leading = [number for number in dict.fromkeys(category.tolist()) if number][:2]
    tastes = [(f"popular items in {log.spec.categories[n]}", popular[category == n]) for n in leading]
    if not tastes:
        tastes = [("the most shown items", popular), ("less shown items", popular[len(popular) // 4 :])]
    stories = [
        (f"After “{liked}” on {taste}", liked, items[:HISTORY_ITEMS].tolist()) for taste, items in tastes
    ]
    if not log.spec.positives_only:
        stories.insert(1, (f"After skipping {tastes[0][0]}", SKIP, stories[0][2]))
    return [("A new user", liked, []), *stories]


def _item(log: Trajectories, item: int) -> Item:
    features = enumerate(log.spec.item_features.text.items())
    titles = (
        words[log.item_text[item, column]] for column, (name, words) in features if name.lower() == "title"
    )
    return Item(log.item_ids[item], log.spec.categories[log.item_categories[item, 0]], next(titles, ""))
