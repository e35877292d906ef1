"""Which slot to fill first, and what it costs to stand beside an item of the same category."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import add_constants


class Layout(nn.Module):
    """The page's slots in the order of filling: as read, or the most seen first."""

    attention: Tensor  # by slot
    turn: Tensor  # when each slot is filled

    def __init__(self, base: ResponseModel, by_attention: bool) -> None:
        super().__init__()
        size, self.columns = base.space.log.page_size, base.space.log.page_columns
        self.shares: list[float] = base.slot_effect[:size].tolist()
        self.near: list[float] = base.near_effect.tolist()
        self.by_attention, self.mean = by_attention, sum(self.shares) / size
        self.order = sorted(range(size), key=lambda slot: -self.shares[slot] * by_attention)
        add_constants(self, attention=torch.tensor(self.shares), turn=torch.tensor(self.order).argsort())

    def arrange(self, picks: Tensor) -> Tensor:
        """From the order of filling to that of the slots."""
        return picks[:, self.turn] if self.by_attention else picks

    def beside(self, slot: int, other: int) -> float | None:
        """What neighbours of one category keep of their clicks, or None if these slots are not adjacent."""
        (row, column), (other_row, other_column) = divmod(slot, self.columns), divmod(other, self.columns)
        return self.near[row != other_row] if abs(row - other_row) + abs(column - other_column) == 1 else None


class Page:
    """A page being filled with distinct candidates, one slot after another."""

    def __init__(self, layout: Layout, group: Tensor, floor: Tensor, *, neighbours: bool) -> None:
        """`floor` [B, K] is the part of a score that no slot changes, and bars what must not be picked."""
        self.layout, self.group, self.floor, self.neighbours = layout, group, floor, neighbours
        self.picks: list[Tensor] = []
        self._placed: list[tuple[int, Tensor, Tensor]] = []

    def __iter__(self) -> Iterator[tuple[int, float]]:
        """Each slot and its attention."""
        return ((slot, self.layout.shares[slot]) for slot in self.layout.order)

    def place(self, slot: int, earnings: Tensor, extra: Tensor | None = None) -> Tensor:
        """Give the slot to the best candidate [B, 1]. Neighbours change `earnings`, and not `extra`."""
        scores = self.floor if extra is None else self.floor + extra
        for other, alike, earned in self._placed:
            if (kept := self.layout.beside(slot, other)) is not None:
                earnings, scores = (
                    earnings + alike * earnings * (kept - 1),
                    scores + alike * earned * (kept - 1),
                )
        best = (scores + earnings).argmax(1, keepdim=True)
        self.floor = self.floor.scatter(1, best, -torch.inf)
        self.picks.append(best)
        if self.neighbours:
            alike = (self.group == self.group.gather(1, best)) & (self.group > 0)
            self._placed.append((slot, alike.float(), earnings.gather(1, best)))
        return best

    def finish(self) -> Tensor:
        return self.layout.arrange(torch.cat(self.picks, 1))
