"""Training batches: whole runs of a user's pages, with the state before each from one scan."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slatewise.components.model.features import Items
from slatewise.components.model.layout import neighbours
from slatewise.components.model.log import Index, Log, spans
from slatewise.components.model.response import ResponseModel, Seats, View
from slatewise.components.model.runtime import combine
from slatewise.components.model.space import MAX_SLOTS
from slatewise.components.model.state import WINDOW, Rows, State
from slatewise.components.model.summary import Summary

RUN = 256  # pages of one user learned from at a time, after as many again for context
BATCH_COST = 1000  # a page costs 1 and a row ROW_COST
READING_COST = 4000  # of a batch that needs no gradients
ROW_COST = 0.15

Record = TypeVar("Record", Items, State, Summary)


class Batch(NamedTuple):
    pages: Index  # [N]
    view: View  # before each page
    after: Summary  # after each page
    rows: Index  # [R] the rows to predict
    owner: Index  # [R] into the pages
    who: Tensor  # the same, on the device
    items: Items
    seats: Seats
    ad: Tensor  # [R] true or false
    feedback: Tensor


def _select(record: Record, index: Tensor, *unused: str) -> Record:
    """Rows of a record, without the large fields that nothing will read."""
    light = record._replace(**dict.fromkeys(unused, index.new_zeros(len(record[0]))))
    return combine(lambda field: field.index_select(0, index), light)


class Batches:
    """Covers the chosen pages of a log."""

    def __init__(self, log: Log, chosen: NDArray[np.bool_]) -> None:
        self.log, self.chosen = log, chosen
        pages = np.flatnonzero(chosen)
        run = log.first_page[pages] + (pages - log.first_page[pages]) // RUN * RUN
        starts, first, counts = np.unique(run, return_index=True, return_counts=True)
        self.learn_from, self.ends = starts, pages[first + counts - 1] + 1
        self.starts = np.maximum(log.first_page[starts], starts - RUN)
        rows = log.data.page_offsets[self.ends] - log.data.page_offsets[self.starts]
        self.costs = self.ends - self.starts + ROW_COST * rows
        self.rows = int(np.diff(log.target_offsets)[pages].sum())

    def plan(self, rng: np.random.Generator | None = None, cost: float = BATCH_COST) -> list[Index]:
        """One pass, as lists of runs."""
        order = rng.permutation(len(self.costs)) if rng else np.arange(len(self.costs))
        cuts = np.flatnonzero(np.diff(np.cumsum(self.costs[order]) // cost)) + 1
        return np.split(order, cuts) if len(order) else []

    def forever(self, rng: np.random.Generator, cost: float = BATCH_COST) -> Iterator[Index]:
        while True:
            yield from self.plan(rng, cost)

    def _seats(self, rows: Index, owner: Index, group: Tensor) -> Seats:
        log, spec, slots = self.log, self.log.space.log, self.log.data.row_slot[rows]
        slot, ad, near = log.tensor(slots), log.tensor(log.data.row_is_ad[rows]), None
        if slots.any() and not spec.positives_only:
            who, cell = log.tensor(owner), slot.clamp(max=MAX_SLOTS)
            grid = group.new_zeros(int(owner[-1]) + 1, min(int(slots.max()), MAX_SLOTS) + 1)
            grid[who, cell] = group * ~ad * (slot < MAX_SLOTS)
            near = neighbours(grid, spec.page_columns)[who, cell]
        return Seats(slot, ad.long(), near)

    def _items(self, model: ResponseModel, *lists: Index) -> list[Items]:
        """The items of several lists of rows. Each distinct one is described once."""
        distinct, inverse = np.unique(self.log.data.row_item[np.concatenate(lists)], return_inverse=True)
        items, parts = model.items(self.log.tensor(distinct)), np.cumsum([len(rows) for rows in lists[:-1]])
        return [_select(items, self.log.tensor(places)) for places in np.split(inverse, parts)]

    def _states(self, model: ResponseModel, pages: Index, rank: Index, items: Items, rows: Rows) -> State:
        """That of a user with no history, then the one after each page."""
        log = self.log

        def column(values: NDArray[Any]) -> Tensor:
            return log.tensor(np.append(0, values))

        ends = log.history_offsets[pages + 1]
        length = column(ends - log.history_offsets[log.first_page[pages]]).unsqueeze(1)
        window = log.windows[column(ends)] * (torch.arange(WINDOW, 0, -1, device=log.device) <= length)
        clock = column(log.pause_depth[pages] + 1.0), column(log.data.page_time[pages])
        return State(*model.encoder.scan(items, rows, column(rank)), window, *clock)

    def load(self, model: ResponseModel, runs: Index) -> Batch:
        log = self.log
        pages, run = spans(self.starts[runs], self.ends[runs])
        rank = pages - self.starts[runs][run]
        learned = np.flatnonzero(self.chosen[pages] & (pages >= self.learn_from[runs][run]))
        chosen = pages[learned]
        places, page = spans(log.history_offsets[pages], log.history_offsets[pages + 1])
        history = log.history_rows[places]
        places, owner = spans(log.target_offsets[chosen], log.target_offsets[chosen + 1])
        targets = log.target_rows[places]

        remembered, shown = self._items(model, history, targets)
        states = self._states(model, pages, rank, remembered, log.rows(history, pages[page], page + 1)[1])
        summary, back = model.summarise(states), chosen - log.known_until[chosen]
        before, after = log.tensor(np.where(rank[learned] > back, learned - back, 0)), log.tensor(learned + 1)
        state = _select(states, before, "counts", "tallies", "traces")
        return Batch(
            chosen,
            model.view(state, _select(summary, before, "counts", "recent"), log.context(chosen)),
            _select(summary, after, "counts", "groups", "user", "taste", "liking"),
            targets,
            owner,
            log.tensor(owner),
            shown,
            self._seats(targets, owner, shown.group),
            log.tensor(log.data.row_is_ad[targets]),
            log.tensor(log.data.row_feedback[targets]),
        )
