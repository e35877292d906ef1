"""The agents by name, and how a trained one is stored."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import torch
from pydantic import JsonValue, ValidationError
from safetensors.torch import load_file

from slatewise.components.agents.agent import Agent
from slatewise.components.agents.deers import Deers
from slatewise.components.agents.myopic import Myopic
from slatewise.components.agents.pacer import Pacer
from slatewise.components.model.store import load_model, save_model, save_weights
from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.errors import InputError

AGENTS: dict[str, type[Agent]] = {"myopic": Myopic, "deers": Deers, "pacer": Pacer}
AGENT_FILE = "agent.json"
WEIGHTS_FILE = "agent.safetensors"


class SavedAgent(Schema):
    format_version: Literal[1] = 1
    name: str
    settings: dict[str, JsonValue]


def _advice(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(known)}."


def agent_settings(name: str, overrides: Mapping[str, JsonValue]) -> Schema:
    if name not in AGENTS:
        raise InputError(f"There is no agent `{name}`. {_advice(name, AGENTS)}")
    schema = AGENTS[name].Settings
    try:
        return schema.model_validate(overrides)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        cause = (
            f"{problem['msg']}."
            if key in schema.model_fields
            else f"Unknown key. {_advice(key, schema.model_fields)}"
        )
        raise InputError(f"`training.{name}.{key}`: {cause}") from None


def save_agent(name: str, settings: Schema, agent: Agent, folder: Path) -> None:
    save_model(agent.base, folder)
    save_weights(agent, folder / WEIGHTS_FILE)
    saved = SavedAgent(name=name, settings=settings.model_dump(mode="json"))
    (folder / AGENT_FILE).write_text(saved.model_dump_json(), encoding="utf-8")


def load_agent(folder: Path, device: torch.device) -> tuple[str, Agent]:
    saved = SavedAgent.model_validate_json((folder / AGENT_FILE).read_bytes())
    settings = agent_settings(saved.name, saved.settings)
    agent = AGENTS[saved.name](load_model(folder, device), settings)
    agent.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return saved.name, agent.to(device).eval().requires_grad_(False)
