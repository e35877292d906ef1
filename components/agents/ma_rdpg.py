"""MA-RDPG: an actor per scenario sets ranking weights, and they cooperate (Feng et al., WWW 2018).

    h = LSTM(earlier pages)      weights = actor_scenario(h, observation)      score = weights . features

One critic values the whole session, whichever actor comes next.
"""

import torch
from torch import Tensor, nn

from slatewise.components.agents.agent import Agent, Choice, Segment
from slatewise.components.agents.lesson import Lesson, actor_losses
from slatewise.components.agents.networks import (
    SIZE,
    Effects,
    ItemReader,
    PerScenario,
    UserReader,
    recent_pages,
    vectors,
)
from slatewise.components.agents.scenarios import Team, TeamSettings
from slatewise.components.model.features import WIDTH
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import add_constants, pick
from slatewise.components.model.state import FILTERS, LAGS, TRACE_RATES

PAGES, MESSAGE = 4, 12
FEATURES = 6  # and one for each scenario
FIRST_WEIGHT = 2.0  # the logit with which the reward leads the other features at first


def ranking_scores(weights: Tensor, features: Tensor) -> Tensor:
    return (features * weights.unsqueeze(1)).sum(2)


class Message(nn.Module):
    """Sums up earlier pages of any scenario. Their items stand for the actions, which logs do not hold."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(2 * WIDTH + 1, MESSAGE, batch_first=True)

    def forward(self, base: ResponseModel, window: Tensor) -> Tensor:
        pages = recent_pages(base, window, PAGES)
        kinds = torch.stack([pages > 0, pages < 0], 2).float()
        counts = kinds.sum(3, keepdim=True)
        means = (kinds / counts.clamp(min=1)) @ vectors(base, pages)
        message: Tensor = self.lstm(torch.cat([means.flatten(2), counts[:, :, 0].log1p()], 2))[1][0][0]
        return message


class MaRdpg(Team):
    pull: Tensor
    lead: Tensor

    def __init__(self, base: ResponseModel, settings: TeamSettings) -> None:
        super().__init__(base, settings)
        assert base.moves is not None
        count = FEATURES + base.space.surfaces
        self.message = Message()
        observed = MESSAGE + count + len(TRACE_RATES) + 1
        self.actors = nn.ModuleList(
            [
                PerScenario(base, observed, SIZE),
                PerScenario(base, SIZE, SIZE),
                PerScenario(base, SIZE, count, gain=0),
            ]
        )
        self.user, self.items, self.effects = UserReader(base), ItemReader(base), Effects()
        self.hearing, self.values = nn.Linear(MESSAGE, SIZE), nn.Linear(SIZE, 2)
        add_constants(self, pull=base.moves.pull().detach(), lead=FIRST_WEIGHT * torch.eye(count)[0])

    def features(self, choice: Choice) -> Tensor:
        """[B, K, F], each turned so that more is better.

        They are the reward, and for a click: the click itself, the item's satisfaction, and whether its
        category is rested, unworn by skips, new to the user, and leads to each scenario.
        """
        counts = pick(choice.counts, choice.items.group)
        rested, unworn = -counts[..., LAGS], -counts[..., FILTERS + LAGS] / 4
        novel = 1 / (1 + counts[..., FILTERS - 1] + counts[..., -1])
        satisfying = 2 * self.base.leaving.hold(choice.items)
        traits = torch.stack([torch.ones_like(novel), satisfying, rested, unworn, novel], 2)
        traits = torch.cat([traits, pick(self.pull[choice.scenario], choice.items.group)], 2)
        return torch.cat([(choice.reward / self.unit).unsqueeze(2), traits * choice.click.unsqueeze(2)], 2)

    def hear(self, choice: Choice) -> Tensor:
        message: Tensor = self.message(self.base, choice.view.window)
        return message * float(self.cooperate)

    def weights(self, choice: Choice, features: Tensor, message: Tensor) -> Tensor:
        """[B, F], which sum to 1. An actor observes the leading candidates, mood and recent clicks."""
        observation = [features[:, : self.size].mean(1), choice.mood, choice.totals[:, LAGS : LAGS + 1]]
        hidden = torch.cat([message, *observation], 1)
        for layer in self.actors[:-1]:
            hidden = layer(hidden, choice.scenario).relu()
        logits: Tensor = self.actors[-1](hidden, choice.scenario)
        return (logits + self.lead).softmax(1)

    def scores(self, choice: Choice, message: Tensor) -> Tensor:
        """[B, K] scaled to units of reward, which changes no ranking."""
        features = self.features(choice)
        weights = self.weights(choice, features, message)
        return ranking_scores(weights / weights[:, :1], features)

    def act(self, choice: Choice) -> Tensor:
        return self.top(self.scores(choice, self.hear(choice)), choice)

    def losses(self, lesson: Lesson) -> tuple[Tensor, Tensor]:
        """[B, T] of the critic and of the active actor. Both train the message."""
        choice, message = lesson.choice, self.hear(lesson.choice)
        user = self.user(choice) + self.hearing(message)
        terms = lesson.terms(self.effects(user, self.items(lesson.shown)))
        errors = lesson.critic_errors(self.values(user.relu()), terms, self.discount * self.stay(lesson))
        with torch.no_grad():
            on_show, on_click = self.effects(user, self.items(choice)).unbind(2)
            worth = self.layout.mean * (choice.reward / self.unit + choice.click * on_click) + on_show
        scores = self.layout.mean * self.scores(choice, message)
        return errors, lesson.now(actor_losses(scores, worth, choice.penalty))

    def loss(self, segment: Segment, target: Agent) -> tuple[Tensor, Tensor]:
        lesson = Lesson(self, segment, self.discount)
        critic, actor = self.losses(lesson)
        return lesson.result(critic + actor)
