"""UserSim: users learned from the log, as a batched environment."""

from slatewise.components.simulator.training import train_simulator

__all__ = ["train_simulator"]
