"""What the agents with an actor per scenario have in common."""

from pydantic import Field
from torch import Tensor

from slatewise.components.agents.agent import Agent, LearnerSettings
from slatewise.components.agents.lesson import Lesson
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.space import Space


class TeamSettings(LearnerSettings):
    steps: int = Field(default=400, ge=1, description="Gradient steps against the simulator.")
    cooperate: bool = Field(default=True, description="False lets each actor count its own scenario alone.")


class Team(Agent):
    Settings = TeamSettings

    def __init__(self, base: ResponseModel, settings: TeamSettings) -> None:
        super().__init__(base, settings)
        self.discount, self.cooperate = settings.discount, settings.cooperate

    @classmethod
    def unfit(cls, space: Space) -> str | None:
        return None if space.several_scenarios else "It needs two or more scenarios in the log."

    def stay(self, lesson: Lesson) -> Tensor:
        """[B, T]. For an actor on its own, a user who moves to another scenario has left."""
        return lesson.segment.stay if self.cooperate else lesson.segment.stay * lesson.stayed_here()
