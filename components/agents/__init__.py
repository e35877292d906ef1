"""The agents, and the rollouts, replay and training loop that they share."""

from slatewise.components.agents.roster import AGENTS, Recipe, plan
from slatewise.components.agents.training import train_agent

__all__ = ["AGENTS", "Recipe", "plan", "train_agent"]
