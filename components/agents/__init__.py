"""The agents, and the rollouts, replay and training loop that they share."""

from slatewise.components.agents.roster import AGENTS, agent_settings
from slatewise.components.agents.training import train_agent

__all__ = ["AGENTS", "agent_settings", "train_agent"]
