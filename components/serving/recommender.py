"""Pages from a bundle, in Python."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from slatewise.components.registry import Registry
from slatewise.components.serving.feeds import build_feeds
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.config.learning import Device
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.manifest import MANIFEST_FILE, POLICY_FILE
from slatewise.data_contracts.request import Page, Request

# Requests in one call of the graph. More would add padding and leave the processor's cache, for no gain.
CHUNK = 32

_REQUEST = TypeAdapter(Request)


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
        requests = list(requests)
        pages: dict[int, Page] = {}
        # Checking a chunk at a time keeps few checked copies alive, which spares the garbage collector.
        for chunk in _chunks(requests):
            checked = [self._check(requests[index], f"requests[{index}]") for index in chunk]
            pages.update(zip(chunk, self.fill(checked), strict=True))
        return [pages[index] for index in range(len(requests))]

    def fill(self, requests: Sequence[Request]) -> list[Page]:
        """Pages for checked requests that agree on `size`, and on whether they name candidates."""
        feeds = build_feeds(requests, self.manifest)
        size = requests[0].get("size") or self.manifest.page_size
        feeds["explore"] = np.full(len(requests), self.explore, np.float32)
        feeds["random"] = self._random.random((len(requests), size, 2), np.float32)
        outputs = self.bundle.run(feeds)
        pages = []
        for slots, chances in zip(outputs["items"].tolist(), outputs["propensities"].tolist(), strict=True):
            items = [item for item in slots if item]
            pages.append(Page(items, chances[: len(items)], self.manifest.version))
        return pages

    def _check(self, request: Mapping[str, Any], place: str) -> Request:
        try:
            checked = _REQUEST.validate_python(request)
        except ValidationError as error:
            raise InputError(describe(error, place)) from None
        check_feedback({row["feedback"] for row in checked.get("history", [])}, self.manifest.rewards, place)
        return checked


def check_feedback(names: set[str], known: Iterable[str], place: str) -> None:
    """The graph would take a misspelt name for a skip."""
    if unknown := names.difference(known):
        raise InputError(f"{place}: unknown feedback {min(unknown)!r}. Use one of: {', '.join(known)}.")


def describe(error: ValidationError, place: str) -> str:
    """The first problem, as `place.history[3].timestamp: cause`."""
    problem = error.errors(include_url=False, include_input=False)[0]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    return f"{place}{path}: {problem['msg']}."


def _chunks(requests: Sequence[Mapping[str, Any]]) -> Iterator[list[int]]:
    """The indices of requests that can share a call, with histories of like length together."""
    groups: dict[tuple[bool, str], list[tuple[int, int]]] = defaultdict(list)
    for index, request in enumerate(requests):
        if not isinstance(request, Mapping):
            raise InputError(f"requests[{index}] must be a dictionary, not {type(request).__name__}.")
        history = request.get("history")
        length = len(history) if isinstance(history, list) else 0
        groups[request.get("candidates") is None, str(request.get("size"))].append((length, index))
    for group in groups.values():
        indices = [index for _, index in sorted(group)]
        yield from (indices[start : start + CHUNK] for start in range(0, len(indices), CHUNK))
