"""Pacer: fill the page slot by slot, pricing each click by what it does to the rest of the session.

It learns a value V(s) by TD(lambda), and splits the value of the next state over the page's slots:

    discount * stay * V(s') ~ b(s) + sum over slots of (g(s, item, n) if clicked, else h(s, item))

Here n counts clicks on the item's category in earlier slots. The left side is a function of the sampled
feedback, so the regression is nearly free of noise. An item's score is its expected reward plus its
expected term of that sum, which is SlateQ's decomposition with the slots allowed to depend on each other.
"""

import torch
from torch import Tensor, nn

from slatewise.components.agents.agent import Agent, Choice, LearnerSettings, Segment, weighted_mean
from slatewise.components.model.features import BIASES, WIDTH
from slatewise.components.model.response import COUNTS, HIDDEN, TOTALS, ResponseModel
from slatewise.components.model.runtime import add_constants, combine
from slatewise.components.model.state import TRACE_RATES

SIZE = 32
TRACE = 0.8  # lambda
VALUE_SCALE = 5.0  # lets a network with small outputs span a session's worth of pages
PRICE_SCALE = 2.0
SHRINKAGE = 0.02  # of the slots' terms toward 0, and so of the policy toward `myopic`
LOADS = 7  # values of n told apart
SPANS, LEVELS = 6, 10  # a click is also priced by how many its category got in the last 0 to 5 pages


def lambda_returns(rewards: Tensor, carry: Tensor, values: Tensor, trace: float) -> Tensor:
    """[B, T] from rewards and discounted chances of staying [B, T], and values [B, T + 1]."""
    returns = [values[:, -1]]
    for page in reversed(range(rewards.shape[1])):
        returns.append(
            rewards[:, page] + carry[:, page] * torch.lerp(values[:, page + 1], returns[-1], trace)
        )
    return torch.stack(returns[:0:-1], 1)


class Pacer(Agent):
    Settings = LearnerSettings
    first_load: Tensor
    one_more: Tensor
    spans: Tensor
    span_offsets: Tensor
    loads: Tensor

    def __init__(self, base: ResponseModel, settings: LearnerSettings) -> None:
        super().__init__(base, settings)
        self.discount = settings.discount
        self.group_in = nn.Linear(COUNTS, SIZE)
        self.user_in = nn.Linear(HIDDEN + TOTALS + len(TRACE_RATES), SIZE)
        self.group_out = nn.Linear(SIZE, SIZE)
        self.user_out = nn.Sequential(nn.Linear(3 * SIZE, 2 * SIZE), nn.ReLU())
        self.values = nn.Linear(2 * SIZE, 2)
        self.pair_user = nn.Linear(2 * SIZE, SIZE)
        self.pair = nn.Linear(SIZE + WIDTH + BIASES + 2, SIZE, bias=False)
        self.effects = nn.Linear(SIZE, 2 + LOADS)
        self.prices = nn.Linear(2 * SIZE, SPANS * LEVELS)
        for parameter in (*self.effects.parameters(), *self.prices.parameters()):
            nn.init.zeros_(parameter)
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
        groups = self.group_out((self.group_in(choice.counts) + user.unsqueeze(1)).relu()).relu()
        return self.user_out(torch.cat([user, groups.amax(1), groups.mean(1)], 1)), groups

    def _effects(
        self, choice: Choice, user: Tensor, groups: Tensor, group: Tensor, features: Tensor
    ) -> Tensor:
        """For each item: h, then g for each n."""
        own = groups.gather(1, group.unsqueeze(2).expand(-1, -1, SIZE))
        hidden = (self.pair(torch.cat([own, features], 2)) + self.pair_user(user).unsqueeze(1)).relu()
        skipped, clicked, by_load = self.effects(hidden).split([1, 1, LOADS], 2)
        level = ((choice.counts @ self.spans).round().long().unsqueeze(2) + self.loads).clamp(max=LEVELS - 1)
        prices = self.prices(user).gather(1, (level + self.span_offsets).flatten(1)).view_as(level).sum(3)
        prices = prices.gather(1, group.unsqueeze(2).expand(-1, -1, LOADS))
        return torch.cat([skipped, clicked + by_load + PRICE_SCALE * prices], 2)

    def _features(self, choice: Choice) -> Tensor:
        return torch.cat(
            [
                choice.items.vector,
                choice.items.bias,
                torch.stack([choice.click, choice.reward / self.unit], 2),
            ],
            2,
        )

    def act(self, choice: Choice) -> Tensor:
        group = choice.items.group
        effects = self._effects(choice, *self._read(choice), group, self._features(choice))
        # What a click adds now and later, for each n; `loads` is the distribution of n.
        gains = effects[..., 1:] - effects[..., :1]
        loads = torch.zeros_like(gains) + self.first_load
        floor, reward, picks = effects[..., 0] + choice.penalty, choice.reward / self.unit, []
        for attention in self.base.slot_effect.unbind():
            pick = (floor + attention * (reward + choice.click * (loads * gains).sum(2))).argmax(
                1, keepdim=True
            )
            picks.append(pick)
            floor = floor.scatter(1, pick, -torch.inf)
            click = (group == group.gather(1, pick)) * (attention * choice.click.gather(1, pick)).clamp(max=1)
            loads = loads + click.unsqueeze(2) * (loads @ self.one_more)
        return torch.cat(picks, 1)

    def loss(self, segment: Segment, target: Agent) -> tuple[Tensor, Tensor]:
        sessions, pages, slots = segment.picks.shape
        choice = combine(lambda field: field.flatten(0, 1), segment.choice)
        user, groups = self._read(choice)
        values, baseline = (VALUE_SCALE * self.values(user)).view(sessions, pages + 1, 2).unbind(2)
        carry = self.discount * segment.stay
        leaving = segment.leave * self.base.space.log.leave_reward / self.unit
        returns = lambda_returns(segment.reward.sum(2) / self.unit + leaving, carry, values.detach(), TRACE)

        picks = nn.functional.pad(segment.picks, (0, 0, 0, 1)).flatten(0, 1)
        features = self._features(choice).gather(1, picks.unsqueeze(2).expand(-1, -1, WIDTH + BIASES + 2))
        group = choice.items.group.gather(1, picks)
        effects = self._effects(choice, user, groups, group, features).view(sessions, pages + 1, slots, -1)[
            :, :-1
        ]
        group = group.view(sessions, pages + 1, slots)[:, :-1]
        clicks = self.base.encoder.rewarded[segment.feedback] & segment.filled
        load = ((group.unsqueeze(3) == group.unsqueeze(2)) & clicks.unsqueeze(2)).tril(-1).sum(3)
        outcome = clicks * (1 + load.clamp(max=LOADS - 1))
        terms = effects.gather(3, outcome.unsqueeze(3))[..., 0] * segment.filled
        now = values[:, :-1]
        future = self.discount * now.detach() + baseline[:, :-1] + terms.sum(2)
        errors = (now - returns) ** 2 + (future - leaving - carry * values[:, 1:].detach()) ** 2
        shrinkage = SHRINKAGE * self.caution * terms.square().sum(2)
        return weighted_mean(errors + shrinkage, segment.weight), errors.detach().mean(1)
