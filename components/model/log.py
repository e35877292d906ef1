"""Trajectories as tensors: histories, pages and contexts, by page number."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slatewise.components.model.limits import check_limits
from slatewise.components.model.response import Context
from slatewise.components.model.space import Space
from slatewise.components.model.state import WINDOW, Rows
from slatewise.data_contracts.trajectories import Origin, Split, Trajectories

Index = NDArray[np.int64]
MAX_HORIZON = 200
MAX_HISTORY = 2048  # rows
DAY_MS = 86_400_000


def spans(starts: Index, ends: Index) -> tuple[Index, Index]:
    """All the numbers of several ranges, and the range that each came from."""
    owner = np.repeat(np.arange(len(starts)), ends - starts)
    return np.arange(len(owner)) + (ends - np.cumsum(ends - starts))[owner], owner


def _rank(starts: NDArray[np.bool_]) -> Index:
    """The distance to the latest start."""
    place = np.arange(len(starts))
    return place - np.maximum.accumulate(place * starts)


class Log:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.data = data = Trajectories.load(folder)
        check_limits(data)
        self.device = device
        self.page_user = np.repeat(np.arange(len(data.user_split)), np.diff(data.user_offsets))
        self.page_split = data.user_split[self.page_user]
        self.first_page = data.user_offsets[self.page_user]
        first = self.first_page == np.arange(len(data.page_time))
        gaps = np.diff(data.page_time, prepend=0)
        self.session_depth = _rank(data.page_starts_session | first)
        self.pause_depth = _rank(first | (gaps > data.spec.session_gap_ms))
        # A page is predicted from the pages before `known_until`: never from its own instant.
        self.known_until = np.arange(len(first)) - _rank(first | ~data.page_tied)
        self.history_rows = np.flatnonzero(data.row_origin != Origin.SAMPLED)
        self.history_offsets = np.searchsorted(self.history_rows, data.page_offsets)
        self.target_rows, self.target_offsets = self.history_rows, self.history_offsets
        if (data.row_origin != Origin.SHOWN).any():
            self.target_rows = np.flatnonzero(data.row_origin != Origin.ORGANIC)
            self.target_offsets = np.searchsorted(self.target_rows, data.page_offsets)
        self.shown = np.diff(self.target_offsets) > 0
        lengths = self.session_depth[np.append(self.session_depth[1:] == 0, True)] + 1
        between, within = gaps[~first], gaps[self.session_depth > 0]
        self.ad_rows = np.flatnonzero(data.row_is_ad)
        values = data.row_value[np.nan_to_num(data.row_value) != 0].astype(float)
        self.space = Space(
            log=data.spec,
            item_ids=data.item_ids,
            horizon=min(int(np.quantile(lengths, 0.999)), MAX_HORIZON),
            gap_range_ms=(int(between.min()), int(between.max())) if len(between) else (0, 0),
            pace_ms=int(np.median(within)) if len(within) else 0,
            end_ms=int(data.page_time.max()),
            ads=len(self.ad_rows) > 0,
            revenue=bool((data.row_revenue[self.ad_rows] > 0).any()),
            value_scale=float(np.sqrt(np.mean(values**2))) if len(values) else 0.0,
        )

    def tensor(self, values: NDArray[np.generic]) -> Tensor:
        kind = {"i": np.int64, "f": np.float32, "b": np.bool_}[values.dtype.kind]
        return torch.from_numpy(np.array(values, dtype=kind)).to(self.device, non_blocking=True)

    @cached_property
    def windows(self) -> Tensor:
        """The `WINDOW` history rows before each one, as in `State.window` but running across users."""
        signs = np.array([1 if reward > 0 else -1 for reward in self.data.spec.rewards.values()], np.int8)
        signed = (self.data.row_item * signs[self.data.row_early_feedback])[self.history_rows]
        return self.tensor(np.pad(signed.astype(np.float32), (WINDOW, 0))).unfold(0, WINDOW, 1)

    def pages_of(self, split: Split) -> Index:
        return np.flatnonzero((self.page_split == split) & self.shown)

    def training_rows(self) -> Index:
        trained = np.repeat(self.page_split == Split.TRAIN, np.diff(self.target_offsets))
        rows: Index = self.target_rows[trained]
        return rows

    def session_starts(self, split: Split) -> Index:
        return np.flatnonzero((self.page_split == split) & (self.session_depth == 0))

    def following(self, pages: Index) -> tuple[Index, NDArray[np.bool_]]:
        """Each user's next page, and whether there is one."""
        after = np.minimum(pages + 1, len(self.shown) - 1)
        return after, (after > pages) & (self.page_user[after] == self.page_user[pages])

    def absences(self, pages: Index) -> tuple[Tensor, Tensor]:
        """The days until each user's next page or else the log's end, and whether they came back."""
        (after, returned), times = self.following(pages), self.data.page_time
        days = (np.where(returned, times[after], self.space.end_ms) - times[pages]) / DAY_MS
        return self.tensor(days), self.tensor(returned)

    def bids(self, rows: Index) -> Tensor:
        """Where none was logged, all ads bid alike."""
        return self.tensor(np.nan_to_num(self.data.row_bid[rows], nan=1))

    def context(self, pages: Index) -> Context:
        columns = (self.data.page_scenario, self.data.page_text, self.data.page_numbers, self.data.page_time)
        return Context(*(self.tensor(column[pages]) for column in columns))

    def rows(self, rows: Index, pages: Index, numbering: Index) -> tuple[Tensor, Rows]:
        """Item indices and rows for a history, which holds no feedback that came after the next page."""
        data, tensor = self.data, self.tensor
        return tensor(data.row_item[rows] * (numbering >= 0)), Rows(
            feedback=tensor(data.row_early_feedback[rows]),
            slot=tensor(data.row_slot[rows]),
            scenario=tensor(data.page_scenario[pages]),
            page=tensor(numbering),
            time=tensor(data.page_time[pages]),
            ad=tensor(data.row_is_ad[rows] * (numbering >= 0)).long(),
        )

    def _history_rows(self, starts: Index, width: int) -> Index:
        places = starts[:, None] + np.arange(width)
        rows: Index = self.history_rows[places.clip(max=len(self.history_rows) - 1)]
        return rows

    def _padded(self, starts: Index, ends: Index, width: int) -> tuple[Tensor, Rows]:
        rows, present = self._history_rows(starts, width), np.arange(width) < (ends - starts)[:, None]
        pages = np.searchsorted(self.data.page_offsets, rows, side="right") - 1
        return self.rows(rows, pages, np.where(present, pages - pages[:, :1], -1))

    def history(self, pages: Index) -> tuple[Tensor, Rows]:
        """[B, H]: what was known of each page's user before it."""
        ends = self.history_offsets[self.known_until[pages]]
        starts = np.maximum(self.history_offsets[self.first_page[pages]], ends - MAX_HISTORY)
        return self._padded(starts, ends, max(int((ends - starts).max()), 1))

    def page(self, pages: Index, width: int) -> tuple[Tensor, Rows]:
        """[B, width]: the first rows of each page, as they enter the history."""
        return self._padded(self.history_offsets[pages], self.history_offsets[pages + 1], width)

    def page_rows(self, pages: Index, width: int) -> Index:
        """The row numbers behind `page`."""
        return self._history_rows(self.history_offsets[pages], width)
