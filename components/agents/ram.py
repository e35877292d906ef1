"""RAM: one DQN builds the page, and a second with a bidding rule adds the ad (Zhao et al., KDD 2020).

The first is a cascade: every prefix of the page has a value Q_j, and all learn the same target. The second's
reward is 1 if the user goes on. Revenue is in neither reward: it enters through the bidding rule alone.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import pad

from slatewise.components.agents.advertising import INVALID, MEMORY, AdSettings, Advertiser, incomes
from slatewise.components.agents.agent import Agent, Choice, Segment
from slatewise.components.agents.lesson import VALUE_SCALE, Lesson, lambda_returns, one_step
from slatewise.components.agents.networks import SIZE, Effects, ItemReader, UserReader
from slatewise.components.agents.placement import Page
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import pick

PREFIX = 16


class RamSettings(AdSettings):
    rule: Literal["linear", "top_n"] = Field(default="linear", description="RAM-l or RAM-n.")
    alpha: float = Field(
        default=0.2, ge=0, description="`linear`: pages of session given up for a page's reward."
    )
    top: int = Field(default=6, ge=1, description="`top_n`: the options from which revenue chooses.")
    reserve: float = Field(
        default=0.0, ge=0, description="The expected revenue of an ad with no rival below it."
    )


def second_prices(scores: Tensor, allowed: Tensor, reserve: float) -> Tensor:
    """[B, A, slots]: each ad is expected to earn the next score below its own, or else the reserve."""
    place = torch.arange(scores.shape[1], device=scores.device).unsqueeze(1)
    own, other = scores.unsqueeze(2), scores.unsqueeze(1)
    below = (other < own) | ((other == own) & (place > place.unsqueeze(1)))
    return (other * (below & allowed[:, None, :, None])).amax(2).clamp(min=reserve)


def linear_rule(values: Tensor, revenue: Tensor, alpha: float) -> Tensor:
    return (values + alpha * revenue).argmax(1)


def top_n_rule(values: Tensor, revenue: Tensor, top: int) -> Tensor:
    """The most revenue among the `top` valid options of highest value. Ties go to the higher value."""
    best, options = pad(values, (0, top), value=INVALID).topk(top)
    earned = pad(revenue, (0, top)).gather(1, options) + (best < INVALID / 2) * INVALID
    return options.gather(1, earned.argmax(1, keepdim=True))[:, 0]


class Ram(Advertiser):
    Settings = RamSettings

    def __init__(self, base: ResponseModel, settings: RamSettings) -> None:
        super().__init__(base, settings)
        self.settings = settings
        self.user, self.items, self.browsing = UserReader(base), ItemReader(base), nn.Linear(2 * MEMORY, SIZE)
        self.prefix, self.prefix_in = (
            nn.GRU(SIZE, PREFIX, batch_first=True),
            nn.Linear(PREFIX, SIZE, bias=False),
        )
        self.effects = Effects(3)  # the last corrects `myopic`'s reward for what is already on the page
        self.values = nn.Linear(SIZE, 1 + self.size)  # V, and for each prefix what the rest of the page adds

    def state(self, choice: Choice) -> Tensor:
        state: Tensor = self.user(choice) + self.browsing(self.recall(choice))
        return state

    def act(self, choice: Choice) -> Tensor:
        state, items, reward = self.state(choice), self.items(choice), choice.reward / self.unit
        page, hidden = (
            Page(self.layout, choice.items.group, choice.penalty, neighbours=self.layout.by_attention),
            state[None, :, :PREFIX] * 0,
        )
        for slot, attention in page:
            if page.picks:
                hidden = self.prefix(pick(items, page.picks[-1]), hidden)[1]
            on_show, on_click, correction = self.effects(state + self.prefix_in(hidden[0]), items).unbind(2)
            page.place(slot, attention * (reward + choice.click * on_click), on_show + correction)
        return page.finish()

    def decide(self, future: Tensor, choice: Choice, picks: Tensor) -> Tensor:
        ads, settings = choice.ads, self.settings
        scores = self.base.space.log.objective.revenue * ads.bid.unsqueeze(2) * ads.click
        revenue = incomes(self, choice, picks, second_prices(scores, ads.allowed, settings.reserve))
        if settings.rule == "linear":
            return linear_rule(future, revenue, settings.alpha)
        return top_n_rule(future, revenue, settings.top)

    def cascade_errors(self, lesson: Lesson) -> Tensor:
        """[B, T] the mean over prefixes, in the order of filling, of Q_j's squared error."""
        segment, order, state = lesson.segment, self.layout.order, self.state(lesson.choice)
        items = self.items(lesson.shown)[:, order]
        before = pad(self.prefix(items)[0], (0, 0, 1, 0))[:, :-1]
        seen = (state.unsqueeze(1) + self.prefix_in(before)).flatten(0, 1)
        effects = self.effects(seen, items.flatten(0, 1).unsqueeze(1)).view(-1, self.size, 3)[
            :, self.layout.turn
        ]
        terms, corrections = lesson.terms(effects), lesson.now(effects[..., 2]) * segment.filled
        heads = lesson.steps(VALUE_SCALE * self.values(state.relu()))
        values, known = heads[:, :-1, 0], heads[..., 0].detach()
        earned = lesson.reward - segment.revenue / self.unit
        goals = one_step(earned, lesson.carry, known)
        believed = (lesson.now(lesson.shown.reward) * self.layout.attention * segment.filled).sum(
            2
        ) / self.unit
        rest = earned - lesson.leaving - believed
        # Q_j's error, split into this page's reward and the future so that neither adds noise to the other.
        later = (self.discount * known[:, :-1] - goals + earned - lesson.leaving).unsqueeze(2) + heads[
            :, :-1, 1:
        ]
        prefixes = (later + terms[..., order].cumsum(2)).square()
        prefixes = prefixes + (corrections[..., order].cumsum(2) - rest.unsqueeze(2)).square()
        errors = (values - lambda_returns(goals, lesson.carry, known)).square()
        return errors + prefixes.mean(2) + lesson.shrinkage(terms)

    def loss(self, segment: Segment, target: Agent) -> tuple[Tensor, Tensor]:
        lesson = Lesson(self, segment, self.discount)
        return lesson.result(
            self.cascade_errors(lesson) + self.ad_errors(lesson, target, 1 - segment.leave, None)
        )
