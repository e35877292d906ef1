"""The training stage: warm up on the log, learn against one simulator, choose a checkpoint with another."""

import copy
import json
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

from slatewise.components.agents.agent import Act, Agent, LearnerSettings, Segment
from slatewise.components.agents.myopic import Myopic, fit_ranker
from slatewise.components.agents.replay import Replay
from slatewise.components.agents.rollout import Player
from slatewise.components.agents.roster import AGENT_FILE, Recipe, load_agent, save_agent
from slatewise.components.model.log import Log
from slatewise.components.model.runtime import prepare
from slatewise.components.model.store import inherit, load_model, save_weights
from slatewise.components.simulator.environment import Environment
from slatewise.data_contracts.config.learning import Device, SimulatorSettings
from slatewise.data_contracts.results import TRAINING_FILE, Progress, Role, TrainingReport
from slatewise.data_contracts.trajectories import Split

CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINTS = 4  # after the one that ends the warm start
ROUND = 100  # gradient steps between rollouts
BATCH = 256  # pages per gradient step
FRESH = 48  # pages simulated per gradient step
GPU_SCALE = 8  # of both; a GPU takes about as long over a large batch as over a small one
KEPT_ROUNDS = 2
EXPLORE = 0.25
AVERAGING = 0.02
PRACTICE = 64  # sessions


class Learner:
    """One agent in training. Each phase starts afresh from saved weights, so a resumed run ends the same."""

    def __init__(
        self, agent: Agent, settings: LearnerSettings, log: Log, simulators: dict[Role, Path]
    ) -> None:
        self.agent, self.settings, self.log = agent, settings, log
        self.average, self.best = (copy.deepcopy(agent, {id(agent.base): agent.base}) for _ in range(2))
        self.player = Player(self.average, log)
        self.world = Environment(load_model(simulators["train"], log.device), log)
        self.selector = Environment(load_model(simulators["select"], log.device), log)
        self.scale = GPU_SCALE if log.device.type == "cuda" else 1
        self.starts = log.session_starts(Split.TRAIN)
        self.session_pages = max(len(log.pages_of(Split.TRAIN)) / len(self.starts), self.player.length)
        self.played_pages = max(min(2 * self.session_pages, log.space.horizon), self.session_pages)

    def _learn(self, optimizer: torch.optim.Optimizer, segments: list[Segment], steps: int) -> None:
        replay = Replay(segments, self.agent.prioritised)
        average: list[torch.Tensor] = list(self.average.parameters())
        for _ in range(steps):
            batch, places = replay.sample(self.scale * BATCH // self.player.length)
            loss, errors = self.agent.loss(batch, self.average)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.agent.parameters(), 10.0, foreach=True)
            optimizer.step()
            replay.record(places, errors)
            with torch.no_grad():
                torch._foreach_lerp_(average, list(self.agent.parameters()), AVERAGING)

    def phase(self, number: int, rng: np.random.Generator) -> None:
        """Phase 0 learns from the log, the others from rollouts."""
        steps = -(-self.settings.steps // CHECKPOINTS)
        rate = self.settings.learning_rate * min(1, 1.5 - number / CHECKPOINTS)
        optimizer = torch.optim.AdamW(self.agent.parameters(), rate, weight_decay=0.05, fused=True)
        if number == 0:
            count = max(FRESH * steps // 4 // self.player.length, 8)
            pages = rng.choice(self.log.pages_of(Split.TRAIN), self.scale * count)
            parts = np.array_split(pages, -(-count // 256))
            self._learn(optimizer, [self.player.logged(self.world, part) for part in parts], -(-steps // 2))
            return
        rounds: list[list[Segment]] = []
        for done in range(0, steps, ROUND):
            count = min(ROUND, steps - done)
            starts = rng.choice(self.starts, self.scale * max(int(FRESH * count / self.session_pages), 8))
            rounds = [*rounds, list(self.player.simulate(self.world, starts, EXPLORE))][-KEPT_ROUNDS:]
            self._learn(optimizer, [segment for kept in rounds for segment in kept], count)
            self.agent.practise(partial(self._play, rng))

    def _play(self, rng: np.random.Generator, act: Act) -> Segment:
        return next(self.player.simulate(self.world, rng.choice(self.starts, PRACTICE), act=act))

    def score(self) -> float:
        """The return in a simulator that the agent never trains in, from other users' sessions."""
        starts = self.log.session_starts(Split.SELECT)
        torch.manual_seed(0)  # the same users and draws for every checkpoint
        count = max(int(min(8 * self.settings.steps, 12_800) / self.played_pages), 8)
        chosen = np.random.default_rng(0).choice(starts if len(starts) else self.starts, count)
        return self.player.mean_return(self.selector, chosen)

    def run(self, seed: int, checkpoint: Path, progress: Progress | None) -> list[tuple[int, float]]:
        saved = nn.ModuleList([self.agent, self.average, self.best])
        scores: list[float] = []
        if checkpoint.exists():
            saved.load_state_dict(load_file(checkpoint))
            with safe_open(checkpoint, "pt") as file:
                scores = json.loads(file.metadata()["scores"])
        for number in range(len(scores), CHECKPOINTS + 1):
            rng = np.random.default_rng([seed, number])
            torch.manual_seed(int(rng.integers(2**31)))
            self.phase(number, rng)
            scores.append(self.score())
            if scores[-1] >= max(scores):
                self.best.load_state_dict(self.average.state_dict())
            save_weights(saved, checkpoint, {"scores": json.dumps(scores)})
            if progress:
                progress(number + 1, CHECKPOINTS + 1)
        return [(number * self.settings.steps // CHECKPOINTS, score) for number, score in enumerate(scores)]


def _page_reward(log: Log) -> float:
    """The size of an average page's reward, which sets the scale of values."""
    return max(float(np.abs(log.data.reward()).mean()) * log.space.log.page_size, 1e-3)


def train_agent(
    recipe: Recipe,
    trajectories: Path,
    *,
    simulators: dict[Role, Path],
    base: Path | None,
    seed: int,
    device: Device,
    out: Path,
    parent: Path | None = None,
    progress: Progress | None = None,
) -> None:
    name, kind, settings = recipe.name, recipe.kind, recipe.checked()
    log = Log(trajectories, prepare(device, seed, name))
    if reason := kind.unfit(log.space):
        skipped = TrainingReport(name=name, status="skipped", reason=reason)
        (out / TRAINING_FILE).write_text(skipped.model_dump_json(), encoding="utf-8")
        return
    agent: Agent
    if isinstance(settings, SimulatorSettings):
        fit = fit_ranker(log, settings.steps, parent, progress)
        agent, curve, metric, best = Myopic(fit.model, settings), fit.curve, "held-out log loss", min
        agent.unit.fill_(_page_reward(log))
    else:
        assert base is not None and isinstance(settings, LearnerSettings)
        agent = kind(kind.ranker(load_model(base, log.device), log, settings), settings).to(log.device)
        agent.unit.fill_(_page_reward(log))
        if parent is not None and (parent / AGENT_FILE).exists():  # not if it was skipped
            inherit(agent, load_agent(parent, log.device)[1])
        learner = Learner(agent, settings, log, simulators)
        curve = learner.run(seed, out / CHECKPOINT_FILE, progress)
        agent, metric, best = learner.best, "return in the selecting simulator", max
    save_agent(recipe, agent, out)
    chosen = best(curve, key=lambda point: point[1])[0]
    report = TrainingReport(
        name=name, status="trained", metric=metric, curve=curve, chosen_step=chosen, device=str(log.device)
    )
    (out / TRAINING_FILE).write_text(report.model_dump_json(), encoding="utf-8")
