"""DeepChain: an actor per scenario, one memory, one critic and a model-based target (Zhao et al., CIKM 2020).

    y = p_skip * discount * Q_skip + p_click * (r_click + discount * Q_click) + p_leave * r_leave

The behaviour model is `myopic`'s chance of a click with a learned chance of leaving. Q_skip and Q_click are
learned values of the state after each outcome, in whichever scenario it leads to.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss
from torch.nn.functional import normalize

from slatewise.components.agents.agent import Agent, Choice, Segment
from slatewise.components.agents.lesson import VALUE_SCALE, Lesson, actor_losses, lambda_returns
from slatewise.components.agents.networks import (
    SIZE,
    Effects,
    ItemReader,
    PerScenario,
    UserReader,
    browsed,
    latest,
    vectors,
)
from slatewise.components.agents.scenarios import Team, TeamSettings
from slatewise.components.model.features import WIDTH
from slatewise.components.model.response import ResponseModel

REMEMBERED = 6
USUAL_LEAVING = -2.0  # logits
MODEL_WEIGHT = 20.0  # a chance of leaving is a small number with a large effect


def outcome_probs(click: Tensor, leave_logits: Tensor) -> Tensor:
    """[..., 3] of skip, click and leave, from the logits [..., 2] of leaving after each of the first two."""
    going_on = torch.stack([1 - click, click], -1) * (-leave_logits).sigmoid()
    return torch.cat([going_on, 1 - going_on.sum(-1, keepdim=True)], -1)


def chain_target(
    probs: Tensor, after: Tensor, click_reward: Tensor | float, leave_reward: Tensor | float, discount: float
) -> Tensor:
    """`after` [..., 2] holds the values that follow a skip and a click. Leaving never bootstraps."""
    skip, click, leave = probs.unbind(-1)
    return (
        skip * discount * after[..., 0]
        + click * (click_reward + discount * after[..., 1])
        + leave * leave_reward
    )


class Memory(nn.Module):
    """A GRU with attention over the latest rewarded items, of any scenario."""

    def __init__(self) -> None:
        super().__init__()
        self.gru, self.attention = nn.GRU(WIDTH, SIZE, batch_first=True), nn.Linear(SIZE, 1)

    def forward(self, base: ResponseModel, window: Tensor) -> Tensor:
        items = browsed(base, window)
        hidden: Tensor = self.gru(vectors(base, latest(items, items > 0, REMEMBERED)))[0]
        return (hidden * self.attention(hidden).softmax(1)).sum(1)  # type: ignore[no-any-return]


class DeepChain(Team):
    def __init__(self, base: ResponseModel, settings: TeamSettings) -> None:
        super().__init__(base, settings)
        self.memory, self.actor_user, self.actor_items = Memory(), UserReader(base), ItemReader(base)
        self.actors = nn.ModuleList([PerScenario(base, SIZE, SIZE), PerScenario(base, SIZE, SIZE, gain=0)])
        self.user, self.items = UserReader(base), ItemReader(base)
        self.values = nn.Linear(SIZE, 3)  # V, and baselines for the next value and for leaving
        self.effects = Effects(4)  # on the next value, then on leaving

    def scores(self, choice: Choice) -> Tensor:
        """[B, K]: the reward now, and for a click, the item's likeness to the active actor's proto-item."""
        state = (self.memory(self.base, choice.view.window) + self.actor_user(choice)).relu()
        proto = self.actors[1](self.actors[0](state, choice.scenario).relu(), choice.scenario).tanh()
        likeness: Tensor = (normalize(self.actor_items(choice), dim=2) * proto.unsqueeze(1)).sum(2)
        return self.layout.mean * (choice.reward / self.unit + choice.click * likeness)

    def act(self, choice: Choice) -> Tensor:
        return self.top(self.scores(choice) / self.layout.mean, choice)

    def _target(self, click: Tensor, branches: Tensor) -> Tensor:
        """`branches` [..., 2, 2]: after a skip and after a click, the next value and the logit of leaving."""
        price = self.base.space.log.leave_reward / self.unit
        return chain_target(outcome_probs(click, branches[..., 1]), branches[..., 0], 0, price, self.discount)

    def loss(self, segment: Segment, target: Agent) -> tuple[Tensor, Tensor]:
        lesson = Lesson(self, segment, self.discount)
        choice, user, stay = lesson.choice, self.user(lesson.choice), self.stay(lesson)
        values, drift, restless = lesson.steps(VALUE_SCALE * self.values(user.relu())).unbind(2)
        known, effects = values.detach(), self.effects(user, self.items(lesson.shown))
        level = torch.stack([known + drift, USUAL_LEAVING + restless / 2], 2)[:, :-1]

        def outlook(clicks: Tensor) -> Tensor:
            """[B, T, 2]: the next value and the logit of leaving, given these clicks."""
            return level + torch.stack([lesson.terms(part, clicks).sum(2) for part in effects.chunk(2, 2)], 2)

        after, leaving = outlook(lesson.clicks).unbind(2)
        errors = stay * (after - known[:, 1:]).square() + lesson.shrinkage(lesson.terms(effects))
        errors = errors + MODEL_WEIGHT * binary_loss(leaving, 1 - stay, reduction="none")

        with torch.no_grad():
            chances = lesson.chances()
            any_click = (1 - (1 - chances).prod(2)).clamp(min=1e-6)
            branches = torch.stack([outlook(0 * chances), outlook(chances / any_click.unsqueeze(2))], 2)
            goals = lesson.reward - lesson.leaving + self._target(any_click, branches)
            own = (
                lesson.now(self.effects(user, self.items(choice)))
                .unflatten(3, (2, 2))
                .cumsum(4)
                .transpose(3, 4)
            )
            click = (self.layout.mean * lesson.now(choice.click)).clamp(max=1)
            worth = self._target(click, outlook(chances)[:, :, None, None] + own)
            worth = worth + self.layout.mean * lesson.now(choice.reward) / self.unit
        errors = errors + (values[:, :-1] - lambda_returns(goals, self.discount * stay, known)).square()
        return lesson.result(
            errors + actor_losses(lesson.now(self.scores(choice)), worth, lesson.now(choice.penalty))
        )
