"""The agents by name, users' own among them, and how a trained one is stored."""

import difflib
import hashlib
import inspect
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import torch
from pydantic import JsonValue, ValidationError
from safetensors.torch import load_file

from slatewise.components.agents.agent import Agent, LearnerSettings
from slatewise.components.agents.dear import Dear
from slatewise.components.agents.deepchain import DeepChain
from slatewise.components.agents.deeppage import DeepPage
from slatewise.components.agents.deers import Deers
from slatewise.components.agents.drn import Drn
from slatewise.components.agents.ma_rdpg import MaRdpg
from slatewise.components.agents.myopic import Myopic
from slatewise.components.agents.pacer import Pacer
from slatewise.components.agents.ram import Ram
from slatewise.components.model.store import load_model, save_model, save_weights
from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.config.learning import LearningConfig
from slatewise.data_contracts.errors import InputError

AGENTS: dict[str, type[Agent]] = {
    "myopic": Myopic,
    "pacer": Pacer,
    "deeppage": DeepPage,
    "deers": Deers,
    "drn": Drn,
    "deepchain": DeepChain,
    "ma_rdpg": MaRdpg,
    "ram": Ram,
    "dear": Dear,
}
AGENT_FILE = "agent.json"
WEIGHTS_FILE = "agent.safetensors"


def _advice(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(known)}."


class Recipe(Schema):
    """An agent and its settings."""

    format_version: Literal[1] = 1
    name: str
    settings: dict[str, JsonValue] = {}
    plugin: str | None = None  # package.module:Class

    @property
    def kind(self) -> type[Agent]:
        if self.plugin is None:
            return AGENTS[self.name]
        try:
            kind = pkgutil.resolve_name(self.plugin)
        except Exception as error:
            raise InputError(
                f"`plugins.{self.name}`: cannot import {self.plugin}: {type(error).__name__}: {error}. "
                "Install its package where Slatewise runs, or put it on PYTHONPATH."
            ) from None
        if not (
            isinstance(kind, type) and issubclass(kind, Agent) and issubclass(kind.Settings, LearnerSettings)
        ):
            raise InputError(
                f"`plugins.{self.name}`: {self.plugin} must be a subclass of Agent, with Settings that "
                "extend LearnerSettings."
            )
        return kind

    def checked(self) -> Schema:
        """The settings, with defaults."""
        schema = self.kind.Settings
        try:
            return schema.model_validate(self.settings)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"][:1]))
            known = not key or key in schema.model_fields
            cause = f"{problem['msg']}." if known else f"Unknown key. {_advice(key, schema.model_fields)}"
            raise InputError(f"`training.{self.name}.{key}`: {cause}") from None

    def fingerprint(self) -> dict[str, JsonValue]:
        """All that shapes the agent besides Slatewise's own code."""
        source = Path(inspect.getfile(self.kind)).read_bytes() if self.plugin else b""
        return {
            "settings": self.checked().model_dump(mode="json"),
            "plugin": self.plugin,
            "source": hashlib.sha256(source).hexdigest(),
        }


def plan(config: LearningConfig) -> list[Recipe]:
    """The agents to train, `myopic` first. A wrong name or key is an InputError."""
    known = [*AGENTS, *config.plugins]
    for name in config.plugins.keys() & {*AGENTS, "logging", "champion", "popularity"}:
        raise InputError(f"`plugins.{name}`: that name is taken. Choose another.")
    names = dict.fromkeys(["myopic", *(known if config.agents is None else config.agents)])
    recipes = {}
    for name in (*names, *config.training):
        if name not in known:
            raise InputError(f"There is no agent `{name}`. {_advice(name, known)}")
        recipes[name] = Recipe(
            name=name, settings=config.training.get(name, {}), plugin=config.plugins.get(name)
        )
        recipes[name].checked()
    return [recipes[name] for name in names]


def save_agent(recipe: Recipe, agent: Agent, folder: Path) -> None:
    save_model(agent.base, folder)
    save_weights(agent, folder / WEIGHTS_FILE)
    full = recipe.model_copy(update={"settings": recipe.checked().model_dump(mode="json")})
    (folder / AGENT_FILE).write_text(full.model_dump_json(), encoding="utf-8")


def load_agent(folder: Path, device: torch.device) -> tuple[str, Agent]:
    recipe = Recipe.model_validate_json((folder / AGENT_FILE).read_bytes())
    agent = recipe.kind(load_model(folder, device), recipe.checked())
    agent.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return recipe.name, agent.to(device).eval().requires_grad_(False)
