"""Training batches: whole runs of a user's pages, with the state before each from one scan."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slatewise.components.model.features import Items
from slatewise.components.model.layout import neighbours
from slatewise.components.model.log import Index, Log, spans
from slatewise.components.model.response import ResponseModel, Seats, View
from slatewise.components.model.runtime import combine, take
from slatewise.components.model.space import MAX_SLOTS
from slatewise.components.model.state import WINDOW, State
from slatewise.components.model.summary import Summary

RUN = 256  # pages of one user learned from at a time, after as many again for context
BATCH_COST = 1000  # a page costs 1 and a row ROW_COST
ROW_COST = 0.15

Record = TypeVar("Record", State, Summary)


class Batch(NamedTuple):
    pages: Index  # [N]
    view: View  # before each page
    after: Summary  # after each page
    rows: Index  # [R] the rows to predict
    who: Tensor  # [R] into the pages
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

    def forever(self, rng: np.random.Generator) -> Iterator[Index]:
        while True:
            yield from self.plan(rng)

    def _seats(self, rows: Index, who: Tensor, group: Tensor, ad: Tensor) -> Seats:
        log, spec, slots = self.log, self.log.space.log, self.log.data.row_slot[rows]
        slot, near = log.tensor(slots), None
        if slots.any() and not spec.positives_only:
            cell = slot.clamp(max=MAX_SLOTS)
            grid = group.new_zeros(int(who[-1]) + 1, min(int(slots.max()), MAX_SLOTS) + 1)
            grid[who, cell] = group * ~ad * (slot < MAX_SLOTS)
            near = neighbours(grid, spec.page_columns)[who, cell]
        return Seats(slot, ad.long(), near)

    def load(self, model: ResponseModel, runs: Index) -> Batch:
        log, data = self.log, self.log.data
        pages, run = spans(self.starts[runs], self.ends[runs])
        rank = pages - self.starts[runs][run]
        places, owner = spans(log.history_offsets[pages], log.history_offsets[pages + 1])
        index, rows = log.rows(log.history_rows[places], pages[owner], owner + 1)
        learned = np.flatnonzero(self.chosen[pages] & (pages >= self.learn_from[runs][run]))
        chosen = pages[learned]
        places, who = spans(log.target_offsets[chosen], log.target_offsets[chosen + 1])
        targets = log.target_rows[places]
        items = model.items(torch.cat([index, log.tensor(data.row_item[targets])]))

        # State 0 is that of a user with no history, and state n + 1 follows page n.
        linear = model.encoder.scan(take(items, slice(len(index))), rows, log.tensor(np.append(0, rank)))
        ends, depth, time = (
            log.history_offsets[pages + 1],
            log.pause_depth[pages] + 1.0,
            data.page_time[pages],
        )
        length = ends - log.history_offsets[log.first_page[pages]]
        ends, length, depth, time = (log.tensor(np.append(0, part)) for part in (ends, length, depth, time))
        known = torch.arange(WINDOW, 0, -1, device=log.device) <= length.unsqueeze(1)
        states = State(*linear, log.windows[ends] * known, depth, time)
        summary = model.summarise(states)

        back = chosen - log.known_until[chosen]
        before = log.tensor(np.where(rank[learned] > back, learned - back, 0))
        seen = _select(summary, before, "counts", "recent")
        following = _select(summary, log.tensor(learned + 1), "counts", "groups", "user", "taste", "liking")
        shown, owner_of, ad = (
            take(items, slice(len(index), None)),
            log.tensor(who),
            log.tensor(data.row_is_ad[targets]),
        )
        return Batch(
            chosen,
            model.view(_select(states, before, "counts", "tallies", "traces"), seen, log.context(chosen)),
            following,
            targets,
            owner_of,
            shown,
            self._seats(targets, owner_of, shown.group, ad),
            ad,
            log.tensor(data.row_feedback[targets]),
        )
