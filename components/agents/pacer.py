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
from slatewise.components.model.features import WIDTH
from slatewise.components.model.fit import X
from slatewise.components.model.response import COUNTS, HIDDEN, ResponseModel
from slatewise.components.model.runtime import combine

SIZE = 32
TRACE = X("TRACE", 0.8)  # lambda
VALUE_SCALE = 5.0  # lets a network with small outputs span a session's worth of pages
LOAD_SCALE = 0.3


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

    def __init__(self, base: ResponseModel, settings: LearnerSettings) -> None:
        super().__init__(base, settings)
        self.discount = settings.discount
        self.group_in = nn.Linear(COUNTS, SIZE)
        self.user_in = nn.Linear(HIDDEN + COUNTS + 2, SIZE)
        self.group_out = nn.Linear(SIZE, SIZE)
        self.user_out = nn.Sequential(nn.Linear(3 * SIZE, 2 * SIZE), nn.ReLU())
        self.values = nn.Linear(2 * SIZE, 2)
        self.pair_user = nn.Linear(2 * SIZE, SIZE)
        self.pair = nn.Linear(SIZE + WIDTH + 2, SIZE, bias=False)
        self.effects = nn.Linear(SIZE, 4)
        nn.init.zeros_(self.effects.weight)
        nn.init.zeros_(self.effects.bias)

    def _read(self, choice: Choice) -> tuple[Tensor, Tensor]:
        """The user, and each category."""
        user = self.user_in(torch.cat([choice.view.user, choice.totals], 1))
        groups = self.group_out((self.group_in(choice.counts) + user.unsqueeze(1)).relu()).relu()
        return self.user_out(torch.cat([user, groups.amax(1), groups.mean(1)], 1)), groups

    def _effects(self, user: Tensor, groups: Tensor, group: Tensor, features: Tensor) -> tuple[Tensor, ...]:
        """For each item: h, then g as the coefficients of a quadratic in n."""
        own = groups.gather(1, group.unsqueeze(2).expand(-1, -1, SIZE))
        hidden = (self.pair(torch.cat([own, features], 2)) + self.pair_user(user).unsqueeze(1)).relu()
        return tuple(self.effects(hidden).unbind(2))

    def _features(self, choice: Choice) -> Tensor:
        return torch.cat([choice.items.vector, torch.stack([choice.click, choice.reward / self.unit], 2)], 2)

    def act(self, choice: Choice) -> Tensor:
        group = choice.items.group
        skipped, clicked, linear, square = self._effects(*self._read(choice), group, self._features(choice))
        mean = variance = torch.zeros_like(clicked)  # of n
        penalty, picks = choice.penalty, []
        for attention in self.base.slot_effect.unbind():
            click = (choice.click * attention).clamp(max=1)
            future = clicked + linear * mean + square * (mean * mean + variance)
            scores = choice.reward * (attention / self.unit) + skipped + click * (future - skipped) + penalty
            pick = scores.argmax(1, keepdim=True)
            picks.append(pick)
            penalty = penalty.scatter(1, pick, -torch.inf)
            load = (group == group.gather(1, pick)) * (click.gather(1, pick) * LOAD_SCALE)
            mean, variance = mean + load, variance + load * (LOAD_SCALE - load)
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
        features = self._features(choice).gather(1, picks.unsqueeze(2).expand(-1, -1, WIDTH + 2))
        group = choice.items.group.gather(1, picks)
        skipped, clicked, linear, square, group = (
            part.view(sessions, pages + 1, slots)[:, :-1]
            for part in (*self._effects(user, groups, group, features), group)
        )
        clicks = self.base.encoder.rewarded[segment.feedback] & segment.filled
        load = ((group.unsqueeze(3) == group.unsqueeze(2)) & clicks.unsqueeze(2)).tril(-1).sum(3) * LOAD_SCALE
        terms = torch.where(clicks, clicked + linear * load + square * load**2, skipped) * segment.filled
        now = values[:, :-1]
        future = self.discount * now.detach() + baseline[:, :-1] + terms.sum(2)
        errors = (now - returns) ** 2 + (future - leaving - carry * values[:, 1:].detach()) ** 2
        shrinkage = X("SHRINK", 0.02) * self.caution * terms.square().sum(2)
        return weighted_mean(errors + shrinkage, segment.weight), errors.detach().mean(1)
