"""Proof that the exported file answers as the torch policy does."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from slatewise.components.export.core import Coded, Core
from slatewise.components.export.graph import ITEM_INPUTS, vocabularies
from slatewise.components.model.response import Context, Seats
from slatewise.components.model.space import Space
from slatewise.components.serving.runtime import Bundle

Feeds = dict[str, NDArray[Any]]

# (batch, history rows, candidates, excluded, share explored); 0 candidates means the catalogue.
CASES = (
    (1, 0, 0, 0, 0),
    (1, 1, 1, 0, 0.5),
    (7, 5, 3, 1, 0),
    (24, 40, 0, 3, 0),
    (16, 300, 200, 9, 0),
    (16, 9, 60, 0, 0.3),
    (4, 9, 0, 2, 0.5),
)
NEAR_TIES = 0.05  # the share of pages on which rounding may swap two candidates of different reward


def sample_feeds(
    space: Space, batch: int, history: int, candidates: int, excluded: int, share: float
) -> Feeds:
    """Random requests, with unknown names of every kind and histories of uneven length."""
    rng, log = np.random.default_rng([batch, history]), space.log

    def draw(names: list[str], *shape: int) -> NDArray[Any]:
        places = rng.integers(len(names) > 1, len(names), shape)
        known = np.array([names[place] for place in places.flat], dtype=object).reshape(shape)
        unknown = np.array([f"never seen {n}" for n in range(4)], dtype=object)[rng.integers(4, size=shape)]
        return np.where(rng.random(shape) < 0.1, unknown, known)

    shape = (batch, history)
    page = np.broadcast_to(np.arange(history) // log.page_size, shape)
    length = rng.integers(history + 1, size=(batch, 1)) if batch > 1 else history
    text = [draw(names, batch) for names in log.context_features.text.values()]
    numbers = rng.normal(size=(batch, len(log.context_features.numbers))).astype(np.float32)
    return {
        **{name: draw(names, *shape) for name, names in vocabularies(space).items()},
        "history_item": np.where(np.arange(history) < length, draw(space.item_ids, *shape), ""),
        "history_page": page.copy(),
        "history_slot": np.tile(np.arange(history) % log.page_size, (batch, 1)),
        "history_time": space.end_ms + page * space.pace_ms + page // 7 * 2 * log.session_gap_ms,
        "history_is_ad": (rng.random(shape) < 0.1).astype(np.int64),
        "memory": np.zeros((batch, 0), np.float32),
        "candidate_item": draw(space.item_ids, batch, candidates),
        "candidate_category": draw(log.categories, batch, candidates),
        "exclude": draw(space.item_ids, batch, excluded),
        "ad_item": draw(space.item_ids, batch, history % 7),
        "ad_bid": rng.exponential(size=(batch, history % 7)).astype(np.float32),
        "scenario": draw(log.scenarios, batch),
        "context_text": np.array(text, dtype=object).T.reshape(batch, len(text)),
        "context_numbers": np.where(numbers < -1, np.nan, numbers),
        "time": space.end_ms + rng.integers(2 * log.session_gap_ms, size=batch),
        "explore": np.full(batch, share, np.float32),
        "random": rng.random((batch, log.page_size + history % 3, 2), np.float32),
        "ad_random": rng.random((batch, 2), np.float32),
    }


def _places(names: list[str], words: Iterable[str]) -> dict[str, int]:
    wanted = set(words)
    return {name: place for place, name in enumerate(names) if name in wanted}


def code(space: Space, feeds: Feeds, *others: str) -> tuple[Coded, dict[str, int]]:
    """What the graph's text nodes do, done in Python; also returns the codes of these and `others` items."""

    def number(text: NDArray[Any], places: dict[str, int]) -> NDArray[np.int64]:
        return np.array([places.get(word, 0) for word in text.flat], np.int64).reshape(text.shape)

    named = {word for name in ITEM_INPUTS for word in feeds[name].flat}
    items = _places(space.item_ids, [*named, *others])
    strangers = sorted(named - items.keys())
    items |= {name: place for place, name in enumerate(strangers, len(space.item_ids))}
    coded = dict(feeds, strangers=np.zeros(len(strangers) + 1, np.int64))
    coded |= {name: number(feeds[name], items) for name in ITEM_INPUTS}
    for name, names in vocabularies(space).items():
        coded[name] = number(feeds[name], _places(names, feeds[name].flat))
    coded["context_text"] = np.zeros(feeds["context_text"].shape, np.int64)
    for column, names in enumerate(space.log.context_features.text.values()):
        text = feeds["context_text"][:, column]
        coded["context_text"][:, column] = number(text, _places(names, text))
    tensors = {name: torch.from_numpy(values) for name, values in coded.items()}
    return Coded(**tensors), items


@torch.no_grad()
def check_parity(core: Core, bundle: Bundle) -> None:
    """Raise unless the state agrees everywhere, and pages differ only between candidates that tie."""
    base, differing = core.base, []
    for case in CASES:
        feeds = sample_feeds(core.space, *case)
        answer = bundle.run(feeds)
        given, codes = code(core.space, feeds, *answer["items"].flat, *answer["ad"])
        expected, propensities, ad, ad_slot, ad_propensity, memory = core(*given)
        if not np.allclose(answer["next_memory"], memory.numpy(), rtol=1e-3, atol=1e-3):
            raise RuntimeError(f"The exported graph encodes a history differently from torch in case {case}.")
        actual = torch.tensor([[codes[item] for item in page] for page in answer["items"]])
        context = Context(given.scenario, given.context_text, given.context_numbers, given.time)
        view = base.look(core.remember(given)[0], context)
        ours, theirs = (
            base.respond(view, base.items(page * (page < core.known)), Seats(page * 0)).probs
            * (page > 0).unsqueeze(2)
            for page in (expected, actual)
        )
        same = torch.isclose(ours, theirs, rtol=1e-3, atol=1e-6).all(2).numpy()
        same = (same & np.isclose(answer["propensities"], propensities.numpy(), atol=1e-5)).all(1)
        same &= ([codes[name] for name in answer["ad"]] == ad.numpy()) & (
            answer["ad_slot"] == ad_slot.numpy()
        )
        differing += list(~(same & np.isclose(answer["ad_propensity"], ad_propensity.numpy(), atol=1e-5)))
    if np.mean(differing) > NEAR_TIES:
        raise RuntimeError(
            f"The exported graph differs from torch on {sum(differing)} of {len(differing)} pages."
        )
