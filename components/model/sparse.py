"""Training of large vocabularies, at a cost that depends on the batch and not on the table."""

import torch
from torch import Tensor

MEMORY = 0.99  # of squared gradients, per step


class RowOptimizer:
    """RMSprop with a Gaussian prior, on the rows that a batch touched.

    A row pays the prior for all the steps since it was last touched. The prior also bounds its step, so a
    rare name moves as far as one observation warrants, where Adam would move it as far as a common one.
    """

    def __init__(self, table: Tensor) -> None:
        self.table, self.steps = table, 0
        self.squares = torch.zeros_like(table)
        self.touched = table.new_zeros(len(table), 1)

    @torch.no_grad()
    def step(self, rate: float, prior: Tensor | float, batch_rows: int, rows: int) -> None:
        """`prior` is a precision, by column or for all. The loss was a mean over `batch_rows` of `rows`."""
        self.steps += 1
        if self.table.grad is None:
            return
        sparse, self.table.grad = self.table.grad.coalesce(), None
        index, gradient = sparse.indices()[0], sparse.values()
        idle = self.steps - self.touched[index]
        squares = self.squares[index] * MEMORY**idle + (1 - MEMORY) * gradient.square()
        stride = 1 / (squares.sqrt() / rate + prior / batch_rows)
        self.table[index] = (self.table[index] - stride * gradient) / (1 + stride * idle * prior / rows)
        self.squares[index], self.touched[index] = squares, self.steps
