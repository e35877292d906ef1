"""Checked requests as the graph's input tensors."""

import math
import re
import time
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import DTypeLike, NDArray

from slatewise.components.serving.runtime import Tensors
from slatewise.data_contracts.manifest import Manifest
from slatewise.data_contracts.request import Categories, Context, HistoryRow, Offer, Request

_HISTORY: dict[str, DTypeLike] = {
    "history_item": object,
    "history_category": object,
    "history_feedback": object,
    "history_scenario": object,
    "history_page": np.int64,
    "history_slot": np.int64,
    "history_time": np.int64,
    "history_is_ad": np.int64,
}
_ITEM, _FEEDBACK = itemgetter("item_id"), itemgetter("feedback")


def build_feeds(requests: Sequence[Request], manifest: Manifest) -> Tensors:
    """Every input but those of exploration. Either all of the requests name candidates or none does."""
    histories = zip(*(_history_columns(request.get("history", [])) for request in requests), strict=True)
    shared = all(request.get("candidates") == requests[0].get("candidates") for request in requests[1:])
    items, categories = zip(*map(_candidate_columns, requests[:1] if shared else requests), strict=True)
    contexts = [request.get("context") or {} for request in requests]
    bids = [best_bids(request) if manifest.places_ads else {} for request in requests]
    now = now_ms()
    return {
        **{
            name: _padded(rows, dtype)
            for (name, dtype), rows in zip(_HISTORY.items(), histories, strict=True)
        },
        "memory": np.empty((len(requests), 0), np.float32),
        "candidate_item": (offered := _padded(items)),
        "candidate_category": _padded(categories, width=offered.shape[1]),
        "exclude": _padded([request.get("exclude") or [] for request in requests]),
        "ad_item": _padded([list(offers) for offers in bids]),
        "ad_bid": _padded([list(offers.values()) for offers in bids], np.float32),
        "scenario": np.array([request.get("scenario") or "" for request in requests], object),
        "context_text": _padded([[_text(c, name) for name in manifest.context_text] for c in contexts]),
        "context_numbers": _padded(
            [[context_number(c, name) for name in manifest.context_numbers] for c in contexts], np.float32
        ),
        "time": np.array([request.get("timestamp") or now for request in requests], np.int64),
    }


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def best_bids(request: Request) -> dict[str, float]:
    """Each distinct ad with its highest bid."""
    bids: dict[str, float] = {}
    for ad in request.get("ads") or ():
        bids[ad["item_id"]] = max(ad["bid"], bids.get(ad["item_id"], 0.0))
    return bids


def context_number(context: Context, name: str) -> float:
    """NaN where the value is missing, or too large for float32."""
    value = context.get(name)
    number = math.nan if value is None or value == "" else float(value)
    return number if abs(number) < 1e38 else math.nan


def _main_category(categories: Categories) -> str:
    """Text is split as it is in logs. A list is taken as it stands."""
    if not categories:
        return ""
    return _first_listed(categories) if isinstance(categories, str) else categories[0]


@lru_cache(maxsize=1 << 14)
def _first_listed(categories: str) -> str:
    return next(filter(None, map(str.strip, re.split("[,|;]", categories))), "")


def _history_columns(history: list[HistoryRow]) -> tuple[list[Any], ...]:
    """The columns of `_HISTORY`. Rows share a page by `request_id`, otherwise by equal timestamp."""
    shown: dict[str | int, list[HistoryRow]] = {}
    for row in history:
        shown.setdefault(row.get("request_id") or row["timestamp"], []).append(row)
    pages = sorted(shown.values(), key=lambda page: page[0]["timestamp"])
    rows = [row for page in pages for row in page]
    return (
        list(map(_ITEM, rows)),
        [_main_category(row["category"]) if "category" in row else "" for row in rows],
        list(map(_FEEDBACK, rows)),
        [row.get("scenario") or "" for row in rows],
        [number for number, page in enumerate(pages) for _ in page],
        [row.get("position") or 0 for row in rows],
        [page[0]["timestamp"] for page in pages for _ in page],
        [row.get("is_ad") or 0 for row in rows],
    )


def _candidate_columns(request: Request) -> tuple[list[str], list[str]]:
    """Distinct ids, and their categories if any has one. Width 0 would offer the whole catalogue."""
    candidates = request.get("candidates")
    if candidates is None:
        return [], []
    if _are_distinct_ids(candidates):
        return candidates or [""], []
    categories = dict(
        (entry, "") if isinstance(entry, str) else (entry["item_id"], _main_category(entry.get("category")))
        for entry in candidates
    )
    return list(categories), list(categories.values())


def _are_distinct_ids(candidates: list[Offer]) -> TypeGuard[list[str]]:
    """The usual case, which needs no pass in Python."""
    try:
        return len(set(candidates)) == len(candidates)
    except TypeError:  # a candidate with a category is a dict
        return False


def _text(context: Context, name: str) -> str:
    """Spelt as a log would spell it."""
    value = context.get(name)
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else str(value).lower().removesuffix(".0")


def _padded(rows: Sequence[list[Any]], dtype: DTypeLike = object, width: int | None = None) -> NDArray[Any]:
    width = max(map(len, rows)) if width is None else width
    if min(map(len, rows)) == width:
        return np.array(rows, dtype)
    array = np.empty((len(rows), width), dtype)
    array.fill("" if dtype is object else 0)
    for index, row in enumerate(rows):
        if row:
            array[index, : len(row)] = row
    return array
