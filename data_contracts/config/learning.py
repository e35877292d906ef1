"""Settings for the simulator, the agents and the gate."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from slatewise.data_contracts.base import Schema

Device = Literal["auto", "cpu", "cuda"]
PluginName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
PluginSource = Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+$")]  # package.module:Class


class SimulatorSettings(Schema):
    """How UserSim is fitted."""

    steps: int = Field(default=1200, ge=1, description="Most gradient steps; small logs take fewer.")


class Guardrails(Schema):
    """Limits that a candidate must keep, however much it earns."""

    min_coverage: float = Field(default=0.005, ge=0, le=1, description="Share of the catalogue shown.")
    min_session_length: float = Field(default=0.8, ge=0, description="As a multiple of the incumbent's.")
    max_ad_load: float = Field(default=0.3, ge=0, le=1, description="Share of slots.")
    max_latency_ms: float = Field(default=100, gt=0, description="Of one request on one thread.")
    max_scenario_loss: float = Field(default=0.1, ge=0, description="Share of the incumbent's return.")


class GateSettings(Schema):
    """How much evidence a promotion needs."""

    pages: int = Field(default=12_000, ge=16, description="Simulated pages per policy and judge.")
    max_unsupported: float = Field(
        default=0.2, ge=0, le=1, description="Share of slots not covered by the log."
    )
    guardrails: Guardrails = Guardrails()


class LearningConfig(Schema):
    """The top-level keys read by the simulator, the agents and the gate."""

    agents: list[str] | None = None
    plugins: dict[PluginName, PluginSource] = Field(default={}, description="Your own agents, by name.")
    training: dict[str, dict[str, JsonValue]] = Field(default={}, description="Settings by agent name.")
    simulator: SimulatorSettings = SimulatorSettings()
    gate: GateSettings = GateSettings()
    device: Device = "auto"
    seed: int = Field(default=0, ge=0)
