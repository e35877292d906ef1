"""What an agent is: a way to fill a page from a bounded set of candidates, and a loss."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from slatewise.components.agents.placement import Layout, Page
from slatewise.components.model.features import Items
from slatewise.components.model.log import Log
from slatewise.components.model.response import ResponseModel, View
from slatewise.components.model.runtime import pick
from slatewise.components.model.space import Space
from slatewise.data_contracts.base import Schema


class Ads(NamedTuple):
    """The A ads on offer to each of B users; none for an agent that places none."""

    items: Items  # [B, A]
    bid: Tensor
    allowed: Tensor
    click: Tensor  # [B, A, page size + 1] by slot


class Choice(NamedTuple):
    """One decision for each of B users, among K candidates, as the supervised ranker sees it."""

    view: View
    counts: Tensor  # [B, groups, COUNTS] recent feedback by category
    totals: Tensor  # [B, TOTALS]
    mood: Tensor  # [B, rates]
    recent: Tensor  # [B, base.recent_width] clicks by category, habits and ad fatigue
    scenario: Tensor  # [B] 0 for a rare or unknown one
    ads: Ads
    items: Items  # [B, K]
    reward: Tensor  # [B, K] expected in the first slot, discounted where the log has little support
    click: Tensor  # [B, K] the chance of rewarded feedback in the first slot
    penalty: Tensor  # [B, K] to add to any score: 0, or far below 0 for what should not be picked

    def narrow(self, picks: Tensor) -> "Choice":
        """The same decision among these candidates [B, P] alone."""
        fields = (*self.items, self.reward, self.click, self.penalty)
        *items, reward, click, penalty = (pick(field, picks) for field in fields)
        return self._replace(items=Items(*items), reward=reward, click=click, penalty=penalty)


class Segment(NamedTuple):
    """T consecutive pages of B sessions; `choice` has T + 1 entries, to include what came next."""

    choice: Choice  # [B, T + 1, ...]
    picks: Tensor  # [B, T, P] into the candidates
    filled: Tensor  # [B, T, P]
    feedback: Tensor  # [B, T, P]
    reward: Tensor  # [B, T, P] observed in the log, expected in the simulator
    option: Tensor  # [B, T] the ad and its slot, as `layout.ad_option` numbers them
    revenue: Tensor  # [B, T]
    stay: Tensor  # [B, T] the chance of another page, times the objective's discount
    leave: Tensor  # [B, T]
    absence: Tensor  # [B, T, 2] had they left: the chance of coming back, and the days until then
    weight: Tensor  # [B, T] the chance that the page was reached


Act = Callable[[Choice], Tensor]


class LearnerSettings(Schema):
    """Settings of every agent that trains against the simulator."""

    steps: int = Field(default=800, ge=1, description="Gradient steps against the simulator.")
    learning_rate: float = Field(default=2e-3, gt=0)
    discount: float = Field(default=0.95, ge=0, lt=1)
    caution: float = Field(
        default=1.0, ge=0, le=1, description="0 trusts the simulator everywhere; 1 only where the log agrees."
    )


class Agent(nn.Module):
    """Define `act`, and `loss` to learn from rollouts. `base` is `myopic`'s frozen model."""

    Settings: ClassVar[type[Schema]] = LearnerSettings
    prioritised: ClassVar[bool] = False  # replay segments in proportion to their errors
    farsighted: ClassVar[bool] = True  # retrieval also favours items whose clicks keep users
    places_ads = False  # if true, define `insert`
    unit: Tensor  # the reward of an average logged page

    def __init__(self, base: ResponseModel, settings: Schema) -> None:
        super().__init__()
        self._base = (base,)  # hidden from torch, so that it is neither trained nor saved with the agent
        self.size = base.space.log.page_size
        self.caution: float = getattr(settings, "caution", 1.0)
        self.layout = Layout(base, by_attention=base.space.log.page_columns > 1)
        self.register_buffer("unit", torch.ones(()))

    @classmethod
    def unfit(cls, space: Space) -> str | None:
        """Why this agent cannot learn from a log, if it cannot."""
        return None

    @classmethod
    def ranker(cls, myopic: ResponseModel, log: Log, settings: Any) -> ResponseModel:
        """The frozen model to build on."""
        return myopic

    @property
    def base(self) -> ResponseModel:
        return self._base[0]

    def act(self, choice: Choice) -> Tensor:
        """[B, page size] distinct positions among the candidates."""
        raise NotImplementedError

    def insert(self, choice: Choice, picks: Tensor) -> Tensor:
        """[B] the ad for each page, as `layout.ad_option` numbers them."""
        raise NotImplementedError

    def practise(self, play: Callable[[Act], Segment]) -> None:
        """Learn without gradients, once per round. `play` runs a few simulated pages of any policy."""

    def loss(self, segment: Segment, target: "Agent") -> tuple[Tensor, Tensor]:
        """The loss, and each segment's error. `target` is a slowly moving average of this agent."""
        raise NotImplementedError

    def objective(self, segment: Segment) -> Tensor:
        """[B, T] all that each page earned."""
        return segment.reward.sum(2) + segment.revenue + segment.leave * self.base.space.log.leave_reward

    def top(self, scores: Tensor, choice: Choice) -> Tensor:
        """How single-item methods fill a page, from each candidate's worth in the first slot, in `unit`s.

        A list gets the best first. A grid gets them where most users look, and apart from their like.
        """
        if not self.layout.by_attention:
            return (scores + choice.penalty).topk(self.size)[1]
        page, reward = (
            Page(self.layout, choice.items.group, choice.penalty, neighbours=True),
            choice.reward / self.unit,
        )
        for slot, attention in page:
            page.place(slot, attention * reward, attention * (scores - reward))
        return page.finish()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
