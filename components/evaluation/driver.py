"""Ask an exported bundle for pages, for logged users and then page by page."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slatewise.components.model.layout import ad_option
from slatewise.components.model.log import Index, Log
from slatewise.components.model.response import Context
from slatewise.components.model.space import LARGE
from slatewise.components.model.state import Rows
from slatewise.components.serving.runtime import Bundle, Tensors
from slatewise.components.simulator.environment import AdOffer

THREADS = min(os.cpu_count() or 1, 8)
CHUNK = 64  # users who share one list of candidates


class Bundles(Mapping[str, Bundle]):
    """Loads bundles when asked for them, and keeps only those with small catalogues."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        self._folders = folders
        self._kept: dict[str, Bundle] = {}

    def __getitem__(self, name: str) -> Bundle:
        bundle = self._kept.get(name) or Bundle(self._folders[name])
        if len(bundle.manifest.item_ids) < LARGE:
            self._kept[name] = bundle
        return bundle

    def __iter__(self) -> Iterator[str]:
        return iter(self._folders)

    def __len__(self) -> int:
        return len(self._folders)


class Names:
    """The log's vocabularies, to talk to bundles in text: a champion may know other ones."""

    def __init__(self, log: Log) -> None:
        spec = log.space.log
        self.log = log
        self.items = np.array(log.space.item_ids, dtype=object)
        self.index = {name: place for place, name in enumerate(log.space.item_ids)}
        self.categories = np.array(spec.categories, dtype=object)[log.data.item_categories[:, 0]]
        self.feedback = np.array(list(spec.rewards), dtype=object)
        self.scenarios = np.array(spec.scenarios, dtype=object)
        self.text = {
            name: np.array(words, dtype=object) for name, words in spec.context_features.text.items()
        }

    def history(self, index: Tensor, rows: Rows) -> Tensors:
        return {
            "history_item": self.items[index.numpy()],
            "history_category": self.categories[index.numpy()],
            "history_feedback": self.feedback[rows.feedback.numpy()],
            "history_scenario": self.scenarios[rows.scenario.numpy()],
            "history_page": rows.page.numpy(),
            "history_slot": rows.slot.numpy(),
            "history_time": rows.time.numpy(),
            "history_is_ad": rows.ad.numpy(),
        }

    def context(self, bundle: Bundle, pages: Index) -> Tensors:
        data, manifest = self.log.data, bundle.manifest
        text = np.full((len(pages), len(manifest.context_text)), "", dtype=object)
        for column, (name, words) in enumerate(self.text.items()):
            if name in manifest.context_text:
                text[:, manifest.context_text.index(name)] = words[data.page_text[pages, column]]
        numbers = np.full((len(pages), len(manifest.context_numbers)), np.nan, np.float32)
        for column, name in enumerate(data.spec.context_features.numbers):
            if name in manifest.context_numbers:
                numbers[:, manifest.context_numbers.index(name)] = data.page_numbers[pages, column]
        return {"context_text": text, "context_numbers": numbers}


class Driver:
    """One bundle and a batch of users, whose encoded histories it carries from call to call."""

    def __init__(
        self, bundle: Bundle, names: Names, offered: Tensor, pages: Index, explore: float = 0.0
    ) -> None:
        self.bundle, self.names, self.offered = bundle, names, offered.numpy()
        self.explore, self.rng = explore, np.random.default_rng(0)
        self.unseen = names.history(*names.log.history(pages))
        self.memory: NDArray[Any] = np.zeros((len(pages), 0), np.float32)

    def ask(
        self, pages: Index, context: Context, allowed: Tensor, ads: AdOffer, size: int
    ) -> tuple[Tensor, Tensor]:
        """Item indices [B, size] from the allowed offered items, and ad options [B].

        The time and the scenario are the context's, and the other features those of the logged `pages`.
        """
        names = self.names
        feeds = (
            self.unseen
            | names.context(self.bundle, pages)
            | {
                "memory": self.memory,
                "time": context.time.numpy(),
                "scenario": names.scenarios[context.scenario.numpy()],
                "ad_item": names.items[(ads.id * ads.allowed).numpy()],
                "ad_bid": ads.bid.numpy(),
                "ad_random": self.rng.random((len(pages), 2), np.float32),
                "random": self.rng.random((len(pages), size, 2), np.float32),
            }
        )

        def run(start: int) -> Tensors:
            part = slice(start, start + CHUNK)
            mask = allowed[part].numpy()
            listed = np.append(np.flatnonzero(mask.any(0)), 0)
            barred = ~mask[:, listed]
            places = np.argsort(~barred, axis=1, kind="stable")[:, : barred.sum(1).max()]
            items = self.offered[listed]
            request = {
                "candidate_item": names.items[items][None],
                "candidate_category": names.categories[items][None],
                "exclude": names.items[items[places] * np.take_along_axis(barred, places, 1)],
                "explore": np.full(len(mask), self.explore, np.float32),
            }
            return self.bundle.run({name: value[part] for name, value in feeds.items()} | request)

        with ThreadPoolExecutor(THREADS) as pool:  # the gate runs alone, and the graph releases the GIL
            answers = list(pool.map(run, range(0, len(pages), CHUNK)))
        answer = {name: np.concatenate([part[name] for part in answers]) for name in answers[0]}
        self.memory = answer["next_memory"]
        page = torch.tensor([[names.index[item] for item in page] for page in answer["items"]])
        place = (np.c_[feeds["ad_item"], answer["ad"]] == answer["ad"][:, None]).argmax(1)
        option = ad_option(torch.from_numpy(place), torch.from_numpy(answer["ad_slot"]), size)
        return page, option * torch.from_numpy(answer["ad"] != "")

    def tell(self, index: Tensor, rows: Rows, kept: Tensor) -> None:
        """Note what was shown and how it was met; only the `kept` users go on."""
        self.unseen = {name: value[kept.numpy()] for name, value in self.names.history(index, rows).items()}
        self.memory = self.memory[kept.numpy()]
