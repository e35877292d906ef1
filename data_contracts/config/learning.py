"""Settings for the simulator, the agents and the gate."""

from typing import Literal

from pydantic import Field, JsonValue

from slatewise.data_contracts.base import Schema

Device = Literal["auto", "cpu", "cuda"]


class SimulatorSettings(Schema):
    """How UserSim is fitted."""

    steps: int = Field(default=1200, ge=1, description="Most gradient steps; small logs take fewer.")


class GateSettings(Schema):
    """How much evidence a promotion needs."""

    sessions: int = Field(default=256, ge=16, description="Simulated sessions per policy and judge.")


class LearningConfig(Schema):
    """The top-level keys read by the simulator, the agents and the gate."""

    agents: list[str] | None = None
    training: dict[str, dict[str, JsonValue]] = Field(default={}, description="Settings by agent name.")
    simulator: SimulatorSettings = SimulatorSettings()
    gate: GateSettings = GateSettings()
    device: Device = "auto"
    seed: int = Field(default=0, ge=0)
