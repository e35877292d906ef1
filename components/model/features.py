"""Items and request contexts as vectors."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from slatewise.components.model.runtime import lookup
from slatewise.components.model.space import LARGE, Space
from slatewise.data_contracts.trajectories import Features

WIDTH = 32
BIASES = 3
BIAS_SCALE = 1.25  # of the prior on biases, against that on a vector's entries


class Vocabulary(nn.Module):
    """A vector for each name. Index 0, the unknown name, stays zero."""

    def __init__(self, names: list[str], width: int, spread: float = 0.0) -> None:
        super().__init__()
        self.names, self.large = names, len(names) > LARGE
        # In a large one, most names are met too seldom to unlearn a random start.
        shape = len(names), width
        self.weight = nn.Parameter(torch.zeros(shape) if self.large else torch.randn(shape) * spread)
        self.weight.data[0] = 0

    def forward(self, index: Tensor) -> Tensor:
        return nn.functional.embedding(index, self.weight, padding_idx=0, sparse=self.large)


class FeatureEncoder(nn.Module):
    """The sum of a vector per text feature and a projection of the numeric ones."""

    centre: Tensor
    scale: Tensor

    def __init__(self, features: Features, width: int) -> None:
        super().__init__()
        self.text = nn.ModuleList(Vocabulary(names, width) for names in features.text.values())
        self.numbers = nn.Parameter(torch.randn(3 * len(features.numbers), width) * 0.02)
        self.register_buffer("centre", torch.zeros(len(features.numbers)))
        self.register_buffer("scale", torch.ones(len(features.numbers)))

    @staticmethod
    def _squash(numbers: Tensor) -> Tensor:
        return numbers.sign() * numbers.abs().log1p()

    def measure(self, numbers: Tensor) -> None:
        """Learn the scale of each numeric column."""
        squashed = self._squash(numbers)
        self.centre.copy_(squashed.nanmean(0).nan_to_num())
        self.scale.copy_((squashed - self.centre).square().nanmean(0).sqrt().nan_to_num().clamp(min=1e-3))

    def forward(self, text: Tensor, numbers: Tensor) -> Tensor:
        total = self.numbers.new_zeros(1, self.numbers.shape[1])
        if self.centre.numel():
            missing = numbers.isnan()
            scaled = ((self._squash(numbers) - self.centre) / self.scale).masked_fill(missing, 0).clamp(-4, 4)
            total = torch.cat([scaled, scaled.abs(), missing.float()], -1) @ self.numbers
        for column, vocabulary in enumerate(self.text):
            total = total + vocabulary(text[:, column])
        return total


class Items(NamedTuple):
    """Items of any leading shape."""

    id: Tensor  # the index in the catalogue; 0 if unknown
    group: Tensor  # the main category's count channel
    vector: Tensor  # [..., WIDTH]
    bias: Tensor  # [..., BIASES] toward being clicked, being shown by the logging policy, and satisfying


class ItemEncoder(nn.Module):
    """An item is its id plus its categories and features, so a new one still gets a sensible vector."""

    categories: Tensor
    text: Tensor
    numbers: Tensor
    record: Tensor  # [I, 2] how much more than others an item was clicked, and earned per click
    available: Tensor  # [I, 2] from and until
    is_ad: Tensor
    eased: Tensor  # the steps for which the prior on the ids' vectors has been easing
    frozen: Tensor | None

    def __init__(self, space: Space) -> None:
        super().__init__()
        count, features = len(space.item_ids), space.log.item_features
        self.groups = space.groups
        self.ids = Vocabulary(space.item_ids, WIDTH + BIASES, spread=0.02)
        self.main = Vocabulary(space.log.categories, WIDTH + BIASES, spread=0.1)
        self.other = Vocabulary(space.log.categories, WIDTH + BIASES)
        self.features = FeatureEncoder(features, WIDTH + BIASES)
        self.register_buffer("categories", torch.zeros(count, 3, dtype=torch.long))
        self.register_buffer("text", torch.zeros(count, len(features.text), dtype=torch.long))
        self.register_buffer("numbers", torch.zeros(count, len(features.numbers)))
        self.mood = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))
        self.register_buffer("record", torch.zeros(count, 2))
        self.register_buffer("available", torch.zeros(count, 2, dtype=torch.long))
        self.register_buffer("is_ad", torch.zeros(count, dtype=torch.bool))
        self.register_buffer("eased", torch.zeros(()))
        self.register_buffer("frozen", None, persistent=False)

    def _describe(self, index: Tensor) -> Tensor:
        categories = lookup(self.categories, index)
        described: Tensor = (
            self.ids(index) + self.main(categories[:, 0]) + self.other(categories[:, 1:]).sum(1)
        )
        described = described + self.features(lookup(self.text, index), lookup(self.numbers, index))
        described = described + nn.functional.pad(
            self.mood(lookup(self.record, index)), (WIDTH + BIASES - 1, 0)
        )
        return torch.mul(described, (index > 0).float().unsqueeze(1))

    def freeze(self) -> None:
        """Compute every item's vector once, when the weights will no longer change."""
        self.frozen = torch.empty_like(self.ids.weight)
        for index in torch.arange(len(self.text), device=self.text.device).split(LARGE):
            self.frozen[index] = self._describe(index).detach()

    def eligible(self, index: Tensor, time: Tensor) -> Tensor:
        """[B, N]: whether each of N items could be shown at each of B times."""
        start, end = self.available[index].unbind(-1)
        return (start <= time.unsqueeze(1)) & (time.unsqueeze(1) <= end)

    def forward(self, index: Tensor, category: Tensor | None = None) -> Items:
        """Describe items; `category` stands in for those that have none in the catalogue."""
        main = lookup(self.categories[:, 0], index)
        if self.frozen is None:
            described = self._describe(index.flatten()).view(*index.shape, WIDTH + BIASES)
        else:
            described = lookup(self.frozen, index)
        if category is not None:
            category = category * (main == 0)
            main, described = main + category, described + self.main(category)
        vector, bias = described.split([WIDTH, BIASES], -1)
        return Items(index, main * (main < self.groups), vector, BIAS_SCALE * bias)
