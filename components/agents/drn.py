"""DRN: a dueling double DQN that also values return visits (Zheng et al., WWW 2018).

    Q(s, page) = V(user, context) + sum over the page of A(user, context, user and item, item)
    y = r + beta * activeness + discount * Q_target(s', the online network's page at s')

Gradient steps on replayed pages are its major updates, and duels with a perturbed copy its minor ones.
"""

import copy
from collections.abc import Callable
from typing import cast

import torch
from pydantic import Field
from torch import Tensor, nn

from slatewise.components.agents.agent import Act, Agent, Choice, LearnerSettings, Segment, weighted_mean
from slatewise.components.agents.lesson import VALUE_SCALE, Lesson, lambda_returns, one_step
from slatewise.components.agents.networks import SIZE, Effects, ItemReader, UserReader
from slatewise.components.model.response import ResponseModel

START, HAZARD, BOOST = 0.5, 1.2e-5, 0.32  # of activeness; the hazard is per second
DAY = 86_400


class DrnSettings(LearnerSettings):
    steps: int = Field(default=400, ge=1, description="Gradient steps against the simulator.")
    beta: float = Field(default=20.0, ge=0, description="The worth of activeness, in average pages.")
    duels: int = Field(default=2, ge=0, description="Minor updates for every 100 gradient steps.")
    alpha: float = Field(default=0.1, ge=0, description="The size of a duel's perturbation.")
    eta: float = Field(default=0.05, ge=0, le=1, description="How far a lost duel moves the weights.")


def decayed(activeness: Tensor | float, seconds: Tensor) -> Tensor:
    return activeness * (-HAZARD * seconds).exp()


def returned(activeness: Tensor) -> Tensor:
    return (activeness + BOOST).clamp(max=1)


def double_q(online: Tensor, target: Tensor, penalty: Tensor, size: int) -> Tensor:
    """The target network's values of what the online one picks."""
    return target.gather(1, (online + penalty).topk(size)[1])


def perturb(weights: Tensor, draws: Tensor, alpha: float) -> Tensor:
    return weights + alpha * draws * weights


def interleave(scores: Tensor, rival: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Picks [B, size], and whether the rival supplied each: a fair coin, then a draw by 1 / rank ** 3."""
    ranks = torch.stack([scores, rival]).argsort(2, descending=True).argsort(2) + 1.0
    weights, sides = ranks**-3, torch.rand(len(scores), size, device=scores.device) < 0.5
    picks = []
    for side in sides.unsqueeze(2).unbind(1):
        picks.append(torch.where(side, weights[1], weights[0]).multinomial(1))
        weights = weights.scatter(2, picks[-1].expand(2, -1, -1), 0)
    return torch.cat(picks, 1), sides


class Drn(Agent):
    Settings = DrnSettings

    def __init__(self, base: ResponseModel, settings: DrnSettings) -> None:
        super().__init__(base, settings)
        self.settings = settings
        self.value = nn.Sequential(UserReader(base), nn.ReLU(), nn.Linear(SIZE, 2))  # V, and a baseline
        self.user, self.items, self.effects = UserReader(base), ItemReader(base), Effects()

    def advantages(self, choice: Choice) -> Tensor:
        """[B, K] in a slot of average attention."""
        on_show, on_click = self.effects(self.user(choice), self.items(choice)).unbind(2)
        return cast(
            Tensor, self.layout.mean * (choice.reward / self.unit + choice.click * on_click) + on_show
        )

    def act(self, choice: Choice) -> Tensor:
        return self.top(self.advantages(choice) / self.layout.mean, choice)

    def activeness(self, segment: Segment) -> Tensor:
        """[B, T]: for those who leave, activeness on their return (0 with none), less its mean.

        Without that centring, leaving itself would pay.
        """
        chance, days = segment.absence.unbind(2)
        active = chance * returned(decayed(START, DAY * days))
        return segment.leave * (active - weighted_mean(active, segment.leave * segment.weight))

    def loss(self, segment: Segment, target: Agent) -> tuple[Tensor, Tensor]:
        lesson, slow = Lesson(self, segment, self.settings.discount), cast(Drn, target)
        choice, active = lesson.choice, self.settings.beta * self.activeness(segment)
        with torch.no_grad():
            online = self.advantages(choice)
            best = double_q(online, slow.advantages(choice), choice.penalty, self.size)
            following = lesson.steps(VALUE_SCALE * slow.value(choice)[:, 0] + best.sum(1))
            returns = lambda_returns(
                one_step(lesson.reward + active, lesson.carry, following), lesson.carry, following
            )
            taken = (lesson.now(online.gather(1, lesson.picks)) * segment.filled).sum(2)
        value, baseline = lesson.now(VALUE_SCALE * self.value(choice)).unbind(2)
        terms = lesson.terms(self.effects(self.user(choice), self.items(lesson.shown)))
        future = self.settings.discount * following[:, :-1] + baseline + terms.sum(2)
        surprise = future - one_step(lesson.leaving + active, lesson.carry, following)
        return lesson.result((value + taken - returns).square() + surprise.square() + lesson.shrinkage(terms))

    @torch.no_grad()
    def duel(self, play: Callable[[Act], Segment], draws: list[Tensor]) -> None:
        """Interleave with a perturbed copy, and move toward it if its items earned more."""
        rival, credits = copy.deepcopy(self, {id(self.base): self.base}), []
        for weights, noise in zip(rival.parameters(), draws, strict=True):
            weights.copy_(perturb(weights, noise, self.settings.alpha))

        def act(choice: Choice) -> Tensor:
            ours, theirs = (side.advantages(choice) + choice.penalty for side in (self, rival))
            picks, sides = interleave(ours, theirs, self.size)
            credits.append(2.0 * sides - 1)
            return picks

        segment = play(act)
        won = (segment.reward * torch.stack(credits, 1) * segment.weight.unsqueeze(2)).sum() > 0
        for own, theirs in zip(self.parameters(), rival.parameters(), strict=True):
            own.lerp_(theirs, self.settings.eta * won)

    def practise(self, play: Callable[[Act], Segment]) -> None:
        for _ in range(self.settings.duels):
            self.duel(play, [2 * torch.rand_like(weights) - 1 for weights in self.parameters()])
