"""What an agent is: a way to fill a page from a bounded set of candidates, and a loss."""

from typing import ClassVar, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from slatewise.components.model.features import Items
from slatewise.components.model.response import ResponseModel, View
from slatewise.data_contracts.base import Schema


class Choice(NamedTuple):
    """One decision for each of B users, among K candidates, as the supervised ranker sees it."""

    view: View
    counts: Tensor  # [B, groups, COUNTS] recent feedback by category
    totals: Tensor  # [B, TOTALS]
    mood: Tensor  # [B, rates]
    scenario: Tensor  # [B]
    items: Items  # [B, K]
    reward: Tensor  # [B, K] expected in the first slot, discounted where the log has little support
    click: Tensor  # [B, K] the chance of rewarded feedback in the first slot
    penalty: Tensor  # [B, K] to add to any score: 0, or far below 0 for what should not be picked


class Segment(NamedTuple):
    """T consecutive pages of B sessions; `choice` has T + 1 entries, to include what came next."""

    choice: Choice  # [B, T + 1, ...]
    picks: Tensor  # [B, T, P] into the candidates
    filled: Tensor  # [B, T, P]
    feedback: Tensor  # [B, T, P]
    reward: Tensor  # [B, T, P] observed in the log, expected in the simulator
    stay: Tensor  # [B, T] the chance of another page
    leave: Tensor  # [B, T]
    weight: Tensor  # [B, T] the chance that the page was reached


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

    Settings: ClassVar[type[Schema]]
    prioritised: ClassVar[bool] = False  # replay segments in proportion to their errors
    farsighted: ClassVar[bool] = True  # retrieval also favours items whose clicks keep users
    unit: Tensor  # the reward of an average logged page

    def __init__(self, base: ResponseModel, settings: Schema) -> None:
        super().__init__()
        self._base = (base,)  # hidden from torch, so that it is neither trained nor saved with the agent
        self.size = base.space.log.page_size
        self.caution: float = getattr(settings, "caution", 1.0)
        self.register_buffer("unit", torch.ones(()))

    @property
    def base(self) -> ResponseModel:
        return self._base[0]

    def act(self, choice: Choice) -> Tensor:
        """[B, page size] distinct positions among the candidates."""
        raise NotImplementedError

    def loss(self, segment: Segment, target: "Agent") -> tuple[Tensor, Tensor]:
        """The loss, and each segment's error. `target` is a slowly moving average of this agent."""
        raise NotImplementedError

    def top(self, scores: Tensor, choice: Choice) -> Tensor:
        """How single-item methods fill a page."""
        return (scores + choice.penalty).topk(self.size)[1]


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
