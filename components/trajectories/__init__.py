"""From accepted rows to the arrays that models learn from."""

from slatewise.components.trajectories.build import build_trajectories

__all__ = ["build_trajectories"]
