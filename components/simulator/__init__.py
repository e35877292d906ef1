"""UserSim: users learned from the log, as a batched environment."""

from importlib import import_module
from typing import Any

from slatewise.components.simulator.training import train_simulator

__all__ = ["SessionEnv", "train_simulator"]


def __getattr__(name: str) -> Any:
    """Training needs no Gymnasium, and a change to its wrapper retrains nothing."""
    if name == "SessionEnv":
        return import_module(f"{__name__}.gym").SessionEnv
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
