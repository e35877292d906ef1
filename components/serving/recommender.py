"""Pages from a bundle, in Python."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from slatewise.components.registry import Registry
from slatewise.components.serving.feeds import build_feeds, context_number
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.config.learning import Device
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.manifest import MANIFEST_FILE, POLICY_FILE
from slatewise.data_contracts.request import Ad, Page, Request

# The most in one call of the graph. Beyond this, its tensors outgrow the processor's cache.
CHUNK_REQUESTS, CHUNK_ROWS = 256, 16_000

_REQUEST = TypeAdapter(Request)
_PAGE = ("items", "propensities", "ad", "ad_slot", "ad_propensity")


class Recommender:
    """Fills pages with one policy. One instance may be used from several threads."""

    def __init__(self, bundle: Bundle, *, explore: float = 0.0, seed: int | None = None) -> None:
        if not 0 <= explore <= 1:
            raise InputError(f"explore is a share between 0 and 1, not {explore}.")
        self.bundle = bundle
        self.manifest = bundle.manifest
        self.explore = explore
        self._random = np.random.default_rng(seed)

    @classmethod
    def load(
        cls,
        path: Path | str,
        *,
        explore: float = 0.0,
        seed: int | None = None,
        threads: int = 1,
        device: Device = "auto",
    ) -> Self:
        """Load a bundle, or a working folder's champion. `explore` is each slot's chance of a random item."""
        folder = Path(path)
        if not any((folder / name).exists() for name in (MANIFEST_FILE, POLICY_FILE)):
            folder = Registry(folder).require_champion()
        return cls(Bundle(folder, threads=threads, device=device), explore=explore, seed=seed)

    def recommend(self, requests: Iterable[Mapping[str, Any]]) -> list[Page]:
        """One page for each request, in order. `data_contracts.request.Request` describes a request."""
        if isinstance(requests, Mapping):
            raise InputError("recommend takes a list of requests: put a single one in [brackets].")
        checked = []
        for index, request in enumerate(requests):
            try:
                checked.append(_REQUEST.validate_python(request))
            except ValidationError as error:
                raise InputError(describe(error, f"requests[{index}]")) from None
            self.check(checked[-1], f"requests[{index}]", self.manifest.rewards)
        return self.fill(checked)

    def check(self, request: Request, place: str, feedback_names: Collection[str]) -> None:
        """Refuse what the schema allows and this policy would misread."""
        for name in {row["feedback"] for row in request.get("history", [])}:
            check_feedback(name, feedback_names, f"{place}.history")
        context = request.get("context") or {}
        for name in self.manifest.context_numbers:
            try:
                context_number(context, name)
            except (ValueError, OverflowError):
                raise InputError(f"{place}.context.{name}: Input should be a number.") from None

    def fill(self, requests: Sequence[Request]) -> list[Page]:
        """Pages for requests that have been checked."""
        # One call of the graph has one size, and offers the catalogue to all of its requests or to none.
        groups: dict[tuple[int, bool], list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            size = request.get("size") or self.manifest.page_size
            groups[size, request.get("candidates") is None].append(index)
        pages: dict[int, Page] = {}
        for (size, _), indices in groups.items():
            for chunk in _chunks({index: row_count(requests[index]) for index in indices}):
                pages.update(zip(chunk, self._run([requests[index] for index in chunk], size), strict=True))
        return [pages[index] for index in range(len(requests))]

    def _run(self, requests: Sequence[Request], size: int) -> list[Page]:
        feeds = build_feeds(requests, self.manifest)
        feeds["explore"] = np.full(len(requests), self.explore, np.float32)
        feeds["random"] = self._random.random((len(requests), size, 2), np.float32)
        feeds["ad_random"] = self._random.random((len(requests), 2), np.float32)
        outputs = self.bundle.run(feeds)
        pages = []
        for slots, chances, ad, ad_slot, ad_chance in zip(*(outputs[n].tolist() for n in _PAGE), strict=True):
            items = [item for item in slots if item]
            placed = Ad(ad, min(ad_slot, len(items)), ad_chance) if ad else None
            pages.append(Page(items, chances[: len(items)], self.manifest.version, placed))
        return pages


def check_feedback(name: str, known: Collection[str], place: str) -> None:
    """The graph would take a misspelt name for a skip."""
    if name not in known:
        raise InputError(f"{place}: unknown feedback {name[:100]!r}. Use one of: {', '.join(known)}.")


def describe(error: ValidationError, place: str) -> str:
    """The first problem, as `place.history[3].timestamp: cause`."""
    problem = error.errors(include_url=False, include_input=False)[0]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    return f"{place}{path}: {problem['msg']}."


def row_count(request: Request) -> int:
    lists = request.get("history"), request.get("candidates"), request.get("exclude"), request.get("ads")
    return sum(len(rows) for rows in lists if rows)


def _chunks(weights: dict[int, int]) -> Iterator[list[int]]:
    """Indices in order of weight, so that little of a call is padding."""
    chunk: list[int] = []
    for index in sorted(weights, key=weights.__getitem__):
        if chunk and (len(chunk) == CHUNK_REQUESTS or (len(chunk) + 1) * weights[index] > CHUNK_ROWS):
            yield chunk
            chunk = []
        chunk.append(index)
    yield chunk
