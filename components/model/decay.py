"""Decayed running sums along many users' pages, as products of small matrices."""

import torch
from torch import Tensor
from torch.nn.functional import pad

BLOCK = 16  # pages


class RunningSums:
    """Each block of pages sums its own values, and takes in what the blocks before it left."""

    def __init__(self, rates: Tensor, rank: Tensor) -> None:
        """`rank` [N] counts each user's pages from 0, and the sums start again wherever it is 0."""
        self.pages, self.padding = len(rank), (0, -len(rank) % BLOCK)
        rank, rates = pad(rank, self.padding).view(-1, 1, 1, BLOCK), rates.view(-1, 1, 1)
        place, block = (torch.arange(count, device=rank.device) for count in (BLOCK, len(rank)))

        def shares(age: Tensor, reach: Tensor) -> Tensor:
            """What is left of a value of this age, if the user's pages reach back that far."""
            return rates ** age.clamp(min=0) * ((age >= 0) & (age <= reach)).float()

        # [blocks, rates, from, to]. The last `from` is the sum that the previous block ended with.
        self.within = shares(place - torch.cat([place, place[:1] - 1]).unsqueeze(1), rank)
        last = rank[:, 0, 0, -1].roll(1)
        self.between = shares(BLOCK * (block - 1 - block.unsqueeze(1)), last)  # [rates, from, to]

    def __call__(self, values: Tensor) -> Tensor:
        """[rates, W, N] from values [W, N]."""
        own, carried = self.within.split(BLOCK, 2)
        blocks = pad(values, self.padding).reshape(len(values), -1, BLOCK).transpose(0, 1)
        sums = (blocks @ own.transpose(1, 2).flatten(2)).unflatten(2, (-1, BLOCK)).permute(2, 1, 0, 3)
        before = sums[..., -1] @ self.between
        sums = torch.addcmul(sums.contiguous(), before.unsqueeze(3), carried.permute(1, 2, 0, 3))
        return sums.flatten(2)[..., : self.pages]
