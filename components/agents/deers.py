"""DEERS: Q-learning with separate histories of clicked and skipped items (Zhao et al., KDD 2018).

    y = r + discount * max Q_target(s', a')
    L = (y - Q(s, a))^2 + alpha * pairwise(Q(s, a), Q(s, competitor))

Q is the supervised ranker's expected reward plus the published two-branch network, which so has only the
future to learn. On a page, each slot's target uses the mean of the next page's best values.
"""

import copy
from typing import Literal, cast

import torch
from pydantic import Field
from torch import Tensor, nn

from slatewise.components.agents.agent import Agent, Choice, LearnerSettings, Segment, weighted_mean
from slatewise.components.agents.myopic import fit_ranker
from slatewise.components.agents.networks import browsed, latest
from slatewise.components.model.features import WIDTH
from slatewise.components.model.log import Log
from slatewise.components.model.response import ResponseModel, Seats
from slatewise.components.model.runtime import combine, take
from slatewise.components.model.store import freeze
from slatewise.components.model.summary import HIDDEN
from slatewise.data_contracts.config.learning import SimulatorSettings

REMEMBERED = 10
SIZE = 24
MARGIN = 1.0


class DeersSettings(LearnerSettings):
    steps: int = Field(default=400, ge=1, description="Gradient steps against the simulator.")
    discount: float = Field(default=0.9, ge=0, lt=1)
    alpha: float = Field(default=0.1, ge=0, description="The weight of the competitor term.")
    pairwise: Literal["margin", "published"] = "margin"
    skips: bool = Field(default=True, description="False hides skipped items from it (DEERS-p).")


def histories(window: Tensor) -> tuple[Tensor, Tensor]:
    """The latest rewarded and the latest other item indices, oldest first, with 0 before a short history."""
    return latest(window, window > 0, REMEMBERED).long(), latest(-window, window < 0, REMEMBERED).long()


def competitors(category: Tensor, feedback: Tensor, valid: Tensor) -> Tensor:
    """For events [B, L], the nearest of the same category with other feedback, or -1. Ties go earlier."""
    place = torch.arange(category.shape[1], device=category.device)
    distance = 2 * (place - place.unsqueeze(1)).abs() + (place > place.unsqueeze(1))
    rivals = (category.unsqueeze(2) == category.unsqueeze(1)) & (
        feedback.unsqueeze(2) != feedback.unsqueeze(1)
    )
    rivals = rivals & valid.unsqueeze(1) & valid.unsqueeze(2)
    return torch.where(rivals.any(2), torch.where(rivals, distance, 4 * len(place)).argmin(2), -1)


def pairwise_loss(gap: Tensor, reward_gap: Tensor, form: Literal["margin", "published"]) -> Tensor:
    """`gap` is Q(a) - Q(competitor). The published form has no lower bound and ignores which was better."""
    if form == "published":
        return -gap.square()
    return (MARGIN - reward_gap.sign() * gap).relu()


class Branch(nn.Module):
    """A GRU over one history, then three layers that meet the item."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(WIDTH, SIZE, batch_first=True)
        self.state, self.item = nn.Linear(SIZE, SIZE), nn.Linear(WIDTH, SIZE, bias=False)
        self.layers = nn.Sequential(
            nn.ReLU(), nn.Linear(SIZE, SIZE), nn.ReLU(), nn.Linear(SIZE, SIZE // 2), nn.ReLU()
        )

    def forward(self, history: Tensor, items: Tensor) -> Tensor:
        hidden: Tensor = self.layers(self.state(self.gru(history)[1][0]).unsqueeze(1) + self.item(items))
        return hidden


class Deers(Agent):
    Settings = DeersSettings
    prioritised = True

    def __init__(self, base: ResponseModel, settings: DeersSettings) -> None:
        super().__init__(base, settings)
        self.settings = settings
        self.branches = nn.ModuleList(Branch() for _ in range(1 + settings.skips))
        self.joint = nn.Sequential(
            nn.Linear(len(self.branches) * SIZE // 2, SIZE), nn.ReLU(), nn.Linear(SIZE, 1)
        )
        self.level = nn.Linear(HIDDEN, 1)  # the same for every item, so it never changes a ranking

    @classmethod
    def ranker(cls, myopic: ResponseModel, log: Log, settings: DeersSettings) -> ResponseModel:
        """Without skips it needs a ranker of its own, or it would see them through `myopic`'s."""
        if settings.skips:
            return myopic
        blind = copy.copy(log)
        blind.space = log.space.model_copy(update={"skips": False})
        return freeze(fit_ranker(blind, SimulatorSettings().steps, None, None).model)

    def future(self, window: Tensor, vectors: Tensor) -> Tensor:
        """[B, K] the two-branch network's value of item vectors [B, K, WIDTH]."""
        pairs = zip(self.branches, histories(browsed(self.base, window)), strict=False)
        hidden = [branch(self.base.items(history).vector, vectors) for branch, history in pairs]
        return cast(Tensor, self.joint(torch.cat(hidden, 2)))[..., 0]

    def q_values(self, choice: Choice) -> Tensor:
        future = self.future(choice.view.window, choice.items.vector)
        return choice.reward * (self.size / self.unit) + future + cast(Tensor, self.level(choice.view.user))

    def act(self, choice: Choice) -> Tensor:
        return self.top(self.q_values(choice) / self.size, choice)

    def loss(self, segment: Segment, target: Agent) -> tuple[Tensor, Tensor]:
        base, settings, shape = self.base, self.settings, segment.picks.shape
        now, following = (
            combine(lambda field: field.flatten(0, 1), take(segment.choice, (slice(None), pages)))
            for pages in (slice(-1), slice(1, None))
        )
        index = now.items.id.gather(1, segment.picks.flatten(0, 1)).view(shape[0], -1)
        feedback = segment.feedback.flatten(1)
        rival = competitors(base.items.categories[index, 0], feedback, segment.filled.flatten(1))
        with torch.no_grad():
            values = cast(Deers, target).q_values(following)
            best = (
                values.gather(1, (values + following.penalty).topk(self.size)[1]).mean(1).view(*shape[:2], 1)
            )
            rewards = segment.reward * self.size + (segment.leave * base.space.log.leave_reward).unsqueeze(2)
            goal = rewards / self.unit + settings.discount * segment.stay.unsqueeze(2) * best
            both = torch.cat([index.view(shape), index.gather(1, rival.clamp(min=0)).view(shape)], 2).flatten(
                0, 1
            )
            items = base.items(both)
            expected = base.respond(now.view, items, Seats(torch.zeros_like(both))).reward

        values = self.q_values(now._replace(items=items, reward=expected)).view(*shape[:2], -1)
        own, other = values.chunk(2, 2)
        # Q values an item in the first slot; the share that its real slot loses is no error of the network's.
        lost = (
            expected.view_as(values)[..., : shape[2]] * (1 - self.layout.attention) * (self.size / self.unit)
        )
        errors = goal + lost - own
        reward_gap = base.rewards[feedback] - base.rewards[feedback.gather(1, rival.clamp(min=0))]
        pairs = pairwise_loss(own - other, reward_gap.view(shape), settings.pairwise) * (rival >= 0).view(
            shape
        )
        weights = segment.weight.unsqueeze(2) * segment.filled
        loss = weighted_mean(errors.square() + settings.alpha * pairs, weights)
        return loss, (errors.detach().abs() * weights).mean((1, 2))
