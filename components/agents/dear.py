"""DEAR: insert at most one ad into another ranker's page (Zhao et al., AAAI 2021).

    r = income + alpha * (1 if the user goes on, else -1)
    y = r + discount * max over valid (ad, slot) and no ad of Q_target(s')

The page is `myopic`'s. An ad's income is known from its bid and its chance of a click, so the network has
only the rest to learn.
"""

from pydantic import Field
from torch import Tensor

from slatewise.components.agents.advertising import AdSettings, Advertiser, incomes
from slatewise.components.agents.agent import Agent, Choice, Segment
from slatewise.components.agents.lesson import Lesson
from slatewise.components.model.response import ResponseModel


class DearSettings(AdSettings):
    alpha: float = Field(default=1.5, ge=0, description="The worth of one more page, in average pages.")
    leaving: float = Field(default=-1.0, description="The experience of a user who leaves; going on is 1.")


class Dear(Advertiser):
    Settings = DearSettings
    farsighted = False

    def __init__(self, base: ResponseModel, settings: DearSettings) -> None:
        super().__init__(base, settings)
        self.settings = settings

    def act(self, choice: Choice) -> Tensor:
        return self.top(choice.reward / self.unit, choice)

    def decide(self, future: Tensor, choice: Choice, picks: Tensor) -> Tensor:
        return (future + incomes(self, choice, picks)).argmax(1)

    def experience(self, leave: Tensor) -> Tensor:
        return self.settings.alpha * (1 - leave + self.settings.leaving * leave)

    def loss(self, segment: Segment, target: Agent) -> tuple[Tensor, Tensor]:
        lesson = Lesson(self, segment, self.discount)
        paid = incomes(self, lesson.choice, lesson.picks)
        return lesson.result(self.ad_errors(lesson, target, self.experience(segment.leave), paid))
