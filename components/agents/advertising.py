"""Whether to insert an ad, which one and where: the network and the options that ad-placing agents share."""

from typing import cast

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import pad

from slatewise.components.agents.agent import Agent, Choice, LearnerSettings
from slatewise.components.agents.lesson import VALUE_SCALE, Lesson, lambda_returns, one_step
from slatewise.components.agents.networks import (
    SIZE,
    Effects,
    ItemReader,
    UserReader,
    browsed,
    latest,
    vectors,
)
from slatewise.components.model.features import BIASES, WIDTH
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.space import Space

INVALID = -1e9
REMEMBERED, MEMORY = 4, 8


class AdSettings(LearnerSettings):
    steps: int = Field(default=400, ge=1, description="Gradient steps against the simulator.")
    slot: int | None = Field(
        default=None, ge=0, description="The one slot that an ad may take. Default: any."
    )


def as_options(none: Tensor, by_slot: Tensor) -> Tensor:
    """[B, 1 + A * slots] from no ad [B, 1] and each ad in each slot [B, A, slots]."""
    return torch.cat([none, by_slot.flatten(1)], 1)


def barriers(choice: Choice, slot: int | None) -> Tensor:
    """[B, options]: 0 for the real actions, and far below for the rest."""
    slots = torch.arange(choice.ads.click.shape[2], device=choice.click.device)
    allowed = choice.ads.allowed.unsqueeze(2) & (
        slots >= 0 if slot is None else slots == slots[-1].clamp(max=slot)
    )
    return as_options(choice.click[:, :1] * 0, ~allowed * INVALID)


def incomes(agent: Agent, choice: Choice, picks: Tensor, revenue: Tensor | None = None) -> Tensor:
    """[B, options] in average pages: each ad's revenue, less what the items that it pushes down lose."""
    base, ads = agent.base, choice.ads
    revenue = base.revenue(ads.click, ads.bid.unsqueeze(2)) if revenue is None else revenue
    moved = choice.reward.gather(1, picks) * (base.slot_effect[1:] - base.slot_effect[:-1])
    pushed = pad(moved.flip(1).cumsum(1).flip(1), (0, 1)).unsqueeze(1)
    return as_options(moved[:, :1] * 0, revenue + pushed) / agent.unit


class AdAdvantages(nn.Module):
    """One pass for each ad, and one for an all-zero ad, gives L + 2 outputs: no ad, then every slot."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.ad, self.effects = nn.Linear(WIDTH + BIASES + 1, SIZE), Effects(size + 3)
        with torch.no_grad():  # how much an ad annoys says more of the future than any other input
            self.ad.weight[:, WIDTH + BIASES - 1] *= 6

    def forward(self, state: Tensor, choice: Choice) -> Tensor:
        """[B, options]. Outputs that are no action, such as a slot for the zero ad, are never read."""
        items = choice.ads.items
        ads = torch.cat([items.vector, items.bias, torch.ones_like(items.bias[..., :1])], 2)
        outputs = self.effects(state, self.ad(pad(ads, (0, 0, 1, 0))))
        return as_options(
            outputs[:, 0, :1], outputs[:, 1:, 2:] / 2 + outputs[:, 1:, 1:2]
        )  # slots share a part


class Advertiser(Agent):
    """A dueling DQN for ads, Q = V(state, page) + A(state, page, ad)[slot], and a rule to act on it."""

    places_ads = True

    def __init__(self, base: ResponseModel, settings: AdSettings) -> None:
        super().__init__(base, settings)
        self.discount, self.slot = settings.discount, settings.slot
        self.histories = nn.ModuleList(nn.GRU(WIDTH, MEMORY, batch_first=True) for _ in ("items", "ads"))
        self.ad_user, self.ad_context = UserReader(base), nn.Linear(2 * MEMORY + 2 * self.size + WIDTH, SIZE)
        self.ad_values, self.advantages = nn.Linear(SIZE, 2), AdAdvantages(self.size)
        self.ad_items, self.luck = ItemReader(base), Effects()

    @classmethod
    def unfit(cls, space: Space) -> str | None:
        return None if space.revenue else "It needs ads with revenue in the log."

    def recall(self, choice: Choice) -> Tensor:
        """[B, 2 * MEMORY] the browsed items and the browsed ads."""
        windows = (browsed(self.base, choice.view.window, ads=ads) for ads in (False, True))
        rows = (vectors(self.base, latest(window, window != 0, REMEMBERED)) for window in windows)
        return torch.cat([gru(part)[1][0] for gru, part in zip(self.histories, rows, strict=True)], 1)

    def ad_state(self, shown: Choice) -> Tensor:
        page = [shown.click, shown.click * shown.items.bias[..., 2], shown.items.vector.mean(1)]
        return cast(Tensor, self.ad_user(shown) + self.ad_context(torch.cat([self.recall(shown), *page], 1)))

    def decide(self, future: Tensor, choice: Choice, picks: Tensor) -> Tensor:
        """[B] the option to take, given the network's value of each, with the invalid ones barred."""
        raise NotImplementedError

    def insert(self, choice: Choice, picks: Tensor) -> Tensor:
        future = self.advantages(self.ad_state(choice.narrow(picks)), choice)
        return self.decide(future + barriers(choice, self.slot), choice, picks)

    def ad_errors(self, lesson: Lesson, target: Agent, experience: Tensor, paid: Tensor | None) -> Tensor:
        """[B, T] for Q = `paid` + V + A, with each option's known reward `paid`, and `experience`."""
        slow, choice, option = cast(Advertiser, target), lesson.choice, lesson.flat(lesson.segment.option)
        with torch.no_grad():
            state = slow.ad_state(lesson.shown)
            values = slow.advantages(state, choice) + VALUE_SCALE * slow.ad_values(state.relu())[:, :1]
            best = self.decide(values + barriers(choice, self.slot), choice, lesson.picks).unsqueeze(1)
            paid = torch.zeros_like(values) if paid is None else paid
            following = lesson.steps((values + paid).gather(1, best)[:, 0])
            goals, income = (
                one_step(experience, lesson.carry, following),
                lesson.now(paid.gather(1, option[:, None])[:, 0]),
            )
            played = lesson.steps((values + paid).gather(1, option.unsqueeze(1))[:, 0])
            played[:, -1] = following[:, -1]  # against these values, exploring later costs this page nothing
            returns = lambda_returns(goals + income, lesson.carry, played) - income
        state = self.ad_state(lesson.shown)
        value, baseline = lesson.now(VALUE_SCALE * self.ad_values(state.relu())).unbind(2)
        taken = lesson.now(self.advantages(state, choice).gather(1, option.unsqueeze(1)))
        luck = lesson.terms(
            self.luck(state, self.ad_items(lesson.shown))
        )  # what the items did, and not the ad
        surprise = following[:, :-1] + baseline + taken[..., 0] + luck.sum(2) - goals
        return (
            (value + taken[..., 0].detach() - returns).square() + surprise.square() + lesson.shrinkage(luck)
        )
