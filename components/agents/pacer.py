"""Pacer: fill the page slot by slot, pricing each click by what it does to the rest of the session.

It learns a value V(s) by TD(lambda), and splits the value of the next state over the page's slots:

    discount * stay * V(s') ~ b(s) + sum over slots of (g(s, item, n) if clicked, else h(s, item))

Here n counts clicks on the item's category in earlier slots. The left side is a function of the sampled
feedback, so the regression is nearly free of noise. An item's score is its expected reward plus its
expected term of that sum, which is SlateQ's decomposition with the slots allowed to depend on each other.
Where the log has ads, the ad and its slot are one more term.
"""

import torch
from torch import Tensor, nn

from slatewise.components.agents.advertising import AdAdvantages, barriers, incomes
from slatewise.components.agents.agent import Agent, Choice, LearnerSettings, Segment
from slatewise.components.agents.lesson import Lesson
from slatewise.components.agents.networks import SIZE, silent
from slatewise.components.agents.placement import Page
from slatewise.components.model.features import BIASES, WIDTH, Vocabulary
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import add_constants, pick
from slatewise.components.model.state import COUNTS, TRACE_RATES
from slatewise.components.model.summary import HIDDEN, TOTALS

PRICE_SCALE = 2.0
LOADS = 7  # values of n told apart
SPANS, LEVELS = 6, 10  # a click is also priced by how many its category got in the last 0 to 5 pages


class Pacer(Agent):
    first_load: Tensor
    one_more: Tensor
    spans: Tensor
    span_offsets: Tensor
    loads: Tensor

    def __init__(self, base: ResponseModel, settings: LearnerSettings) -> None:
        super().__init__(base, settings)
        self.discount, self.places_ads = settings.discount, base.space.revenue
        self.group_in = nn.Linear(COUNTS, SIZE)
        self.user_in = nn.Linear(HIDDEN + TOTALS + len(TRACE_RATES), SIZE)
        self.group_out = nn.Linear(SIZE, SIZE)
        self.user_out = nn.Sequential(nn.Linear(3 * SIZE, 2 * SIZE), nn.ReLU())
        self.values = nn.Linear(2 * SIZE, 2)
        self.pair_user = nn.Linear(2 * SIZE, SIZE)
        self.pair = nn.Linear(SIZE + WIDTH + BIASES + 2, SIZE, bias=False)
        self.effects = silent(SIZE, 2 + LOADS)
        self.prices = silent(2 * SIZE, SPANS * LEVELS)
        # What tells categories and scenarios apart starts at zero: most of what it learns holds for all.
        self.habits = silent(base.recent_width, SIZE)
        self.categories = Vocabulary(base.space.log.categories[: base.space.groups], SIZE)
        self.scenarios = Vocabulary(base.space.log.scenarios[: base.space.surfaces], SIZE)
        if self.places_ads:
            self.ad_user, self.ads = nn.Linear(2 * SIZE, SIZE), AdAdvantages(self.size)
        moves = torch.ones(LOADS - 1).diag(1)
        add_constants(
            self,
            spans=(torch.arange(COUNTS).unsqueeze(1) < torch.arange(SPANS)).float(),
            span_offsets=LEVELS * torch.arange(SPANS),
            loads=torch.arange(LOADS).unsqueeze(1),
            first_load=torch.eye(LOADS)[0],
            one_more=moves - moves.sum(1).diag(),
        )

    def _read(self, choice: Choice) -> tuple[Tensor, Tensor]:
        """The user, and each category."""
        user = self.user_in(torch.cat([choice.view.user, choice.totals, choice.mood], 1))
        user = user + self.habits(choice.recent) + self.scenarios(choice.scenario)
        groups = self.group_out((self.group_in(choice.counts) + user.unsqueeze(1)).relu()).relu()
        return self.user_out(torch.cat([user, groups.amax(1), groups.mean(1)], 1)), groups

    def _effects(self, choice: Choice, user: Tensor, groups: Tensor) -> Tensor:
        """For each item: h, then g for each n."""
        items, group = choice.items, choice.items.group
        features = [items.vector, items.bias, torch.stack([choice.click, choice.reward / self.unit], 2)]
        hidden = self.pair(torch.cat([pick(groups, group), *features], 2)) + self.categories(group)
        skipped, clicked, by_load = self.effects((hidden + self.pair_user(user).unsqueeze(1)).relu()).split(
            [1, 1, LOADS], 2
        )
        level = ((choice.counts @ self.spans).round().long().unsqueeze(2) + self.loads).clamp(max=LEVELS - 1)
        prices = self.prices(user).gather(1, (level + self.span_offsets).flatten(1)).view_as(level).sum(3)
        return torch.cat([skipped, clicked + by_load + PRICE_SCALE * pick(prices, group)], 2)

    def act(self, choice: Choice) -> Tensor:
        group, effects = choice.items.group, self._effects(choice, *self._read(choice))
        # What a click adds now and later, for each n; `loads` is the distribution of n.
        gains = effects[..., 1:] - effects[..., :1]
        loads, reward = torch.zeros_like(gains) + self.first_load, choice.reward / self.unit
        page = Page(self.layout, group, effects[..., 0] + choice.penalty, neighbours=self.layout.by_attention)
        for slot, attention in page:
            best = page.place(slot, attention * (reward + choice.click * (loads * gains).sum(2)))
            click = (group == group.gather(1, best)) * (attention * choice.click.gather(1, best)).clamp(max=1)
            loads = loads + click.unsqueeze(2) * (loads @ self.one_more)
        return page.finish()

    def insert(self, choice: Choice, picks: Tensor) -> Tensor:
        future: Tensor = self.ads(self.ad_user(self._read(choice)[0]), choice)
        return (future + incomes(self, choice, picks) + barriers(choice, None)).argmax(1)

    def loss(self, segment: Segment, target: Agent) -> tuple[Tensor, Tensor]:
        lesson, order = Lesson(self, segment, self.discount), self.layout.order
        user, groups = self._read(lesson.choice)
        effects = lesson.now(self._effects(lesson.shown, user, groups))[:, :, order]
        group, clicks = lesson.now(lesson.shown.items.group)[..., order], lesson.clicks[..., order] > 0
        load = ((group.unsqueeze(3) == group.unsqueeze(2)) & clicks.unsqueeze(2)).tril(-1).sum(3)
        outcome = clicks * (1 + load.clamp(max=LOADS - 1))
        terms = effects.gather(3, outcome.unsqueeze(3))[..., 0] * segment.filled[..., order]
        regret = torch.zeros_like(lesson.reward)
        if self.places_ads:
            future, option = self.ads(self.ad_user(user), lesson.choice), segment.option.unsqueeze(2)
            terms = torch.cat([terms, lesson.now(future).gather(2, option)], 2)
            worth = lesson.now(future.detach() + incomes(self, lesson.choice, lesson.picks))
            best = (worth + lesson.now(barriers(lesson.choice, None))).amax(2)
            regret = best - worth.gather(2, option)[..., 0]
        return lesson.result(lesson.critic_errors(self.values(user), terms, regret=regret))
