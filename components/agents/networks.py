"""Layers that agents share: reading a choice, and reading the latest rows of a history."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from slatewise.components.agents.agent import Choice
from slatewise.components.model.features import BIASES, WIDTH, Vocabulary
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import pick
from slatewise.components.model.state import COUNTS, TRACE_RATES, WINDOW
from slatewise.components.model.summary import BURSTS, HIDDEN, TOTALS

SIZE = 32
EFFECT_SCALE = 2.0


def silent(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts at zero, so that an untrained agent acts as `myopic` does."""
    layer = nn.Linear(inputs, outputs)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class UserReader(nn.Module):
    """[B, SIZE] from the user's state and the request."""

    def __init__(self, base: ResponseModel) -> None:
        super().__init__()
        self.first = nn.Linear(HIDDEN + TOTALS - BURSTS + len(TRACE_RATES) + base.recent_width, 2 * SIZE)
        self.scenarios = Vocabulary(base.space.log.scenarios[: base.space.surfaces], 2 * SIZE, spread=0.3)
        self.second = nn.Linear(2 * SIZE, SIZE)

    def forward(self, choice: Choice) -> Tensor:
        user = torch.cat([choice.view.user, choice.totals[:, :-BURSTS], choice.mood, choice.recent], 1)
        hidden: Tensor = self.second((self.first(user) + self.scenarios(choice.scenario)).relu())
        return hidden


class ItemReader(nn.Module):
    """[B, K, SIZE] from each candidate, its category, and the user's record with that category."""

    def __init__(self, base: ResponseModel) -> None:
        super().__init__()
        self.own = nn.Linear(WIDTH + BIASES + 1, SIZE)
        self.record = nn.Linear(COUNTS, SIZE, bias=False)
        self.categories = Vocabulary(base.space.log.categories[: base.space.groups], SIZE, spread=0.3)
        with torch.no_grad():  # how much an item satisfies says more of the future than any other input
            self.own.weight[:, WIDTH + BIASES - 1] *= 6

    def forward(self, choice: Choice) -> Tensor:
        items = choice.items
        own: Tensor = self.own(torch.cat([items.vector, items.bias, choice.click.unsqueeze(2)], 2))
        return own + pick(self.record(choice.counts) + self.categories.weight, items.group)


class Effects(nn.Module):
    """[B, K, outputs]: what each item does to a user. The first is for showing it, the second for a click."""

    def __init__(self, outputs: int = 2) -> None:
        super().__init__()
        self.user, self.out = nn.Linear(SIZE, SIZE), silent(SIZE, outputs)

    def forward(self, user: Tensor, items: Tensor) -> Tensor:
        effects: Tensor = self.out((self.user(user.relu()).unsqueeze(1) + items).relu())
        return EFFECT_SCALE * effects


class PerScenario(nn.Module):
    """A linear layer for each scenario. That of an unknown scenario gives zeros."""

    def __init__(self, base: ResponseModel, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        names = base.space.log.scenarios[: base.space.surfaces]
        self.shape = (len(names), inputs + 1, outputs)
        self.layers = Vocabulary(names, (inputs + 1) * outputs, spread=gain / inputs**0.5)

    def forward(self, inputs: Tensor, scenario: Tensor) -> Tensor:
        weights = self.layers(torch.arange(self.shape[0], device=inputs.device)).view(self.shape)
        every = (pad(inputs, (0, 1), value=1.0) @ weights).transpose(0, 1)
        return pick(every, scenario.unsqueeze(1))[:, 0]


def latest(window: Tensor, wanted: Tensor, count: int) -> Tensor:
    """The last `count` wanted entries of each window, oldest first, with 0 before a short history."""
    order = torch.arange(1, window.shape[1] + 1, device=window.device)
    places = (wanted * order).topk(min(count, WINDOW))[1].flip(1)
    entries = (window * wanted).gather(1, places)
    return entries if count <= WINDOW else pad(entries, (count - WINDOW, 0))


def browsed(base: ResponseModel, window: Tensor, *, ads: bool = False) -> Tensor:
    """The window with its items alone, or its ads alone; 0 stands in place of the rest."""
    if not base.space.ads:
        return window * 0 if ads else window
    is_ad = base.items.is_ad[window.abs().long()]
    return window * (is_ad if ads else ~is_ad)


def recent_pages(base: ResponseModel, window: Tensor, pages: int) -> Tensor:
    """[B, pages, page size] the latest known items, cut into pages; negative where not rewarded."""
    size, items = base.space.log.page_size, browsed(base, window)
    return latest(items, items != 0, pages * size).reshape(-1, pages, size)


def vectors(base: ResponseModel, signed: Tensor) -> Tensor:
    """[..., WIDTH] for entries of a window."""
    vector: Tensor = base.items(signed.abs().long()).vector
    return vector
