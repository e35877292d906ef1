"""Pages consumed per second by each agent's updates, beside Stable-Baselines3's DQN."""

from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from slatewise.components.agents import AGENTS, training
from slatewise.components.agents.roster import load_agent

from .bench import heading, row


class Rates(NamedTuple):
    batch: int
    fresh: float  # pages simulated per update
    overall: float  # pages consumed per second, rollouts included
    updates: float  # the same, without rollouts

    def show(self, name):
        row(name, f"{self.batch:,}", f"{self.fresh:,.0f}", f"{self.overall:,.0f}", f"{self.updates:,.0f}")


class TimedLearner(training.Learner):
    def _learn(self, optimizer, segments, steps):
        self.segments = segments
        self.updating = self.bench.seconds(partial(super()._learn, optimizer, segments, steps))

    def round(self, bench, updates):
        """One rollout, and the updates that follow it."""
        self.bench = bench
        self.settings = self.settings.model_copy(update={"steps": updates * training.CHECKPOINTS})
        seconds = bench.seconds(partial(self.phase, 1, np.random.default_rng(0)))
        batch = self.scale * training.BATCH // self.player.length * self.player.length
        fresh = sum(int(segment.weight.count_nonzero()) for segment in self.segments) / updates
        return Rates(batch, fresh, batch * updates / seconds, batch * updates / self.updating)


def ours(bench, kind, scale):
    myopic, settings = load_agent(bench.stages["train.myopic"], bench.device)[1], kind.Settings()
    agent = kind(myopic.base, settings).to(bench.device)
    agent.unit.copy_(myopic.unit)
    simulators = {role: bench.stages[f"simulator.{role}"] for role in ("train", "select")}
    learner = TimedLearner(agent, settings, bench.log, simulators)
    learner.scale = scale
    if not bench.tiny:
        learner.round(bench, 2)
    return learner.round(bench, bench.size(tiny=1, cpu=training.ROUND))


def peer(bench):
    from stable_baselines3 import DQN

    from slatewise.components.simulator import SessionEnv

    env = SessionEnv(stages=(bench.stages["trajectories"], bench.stages["simulator.train"]))
    batch, fresh, updates = training.BATCH, training.FRESH, bench.size(tiny=1, cpu=40)
    options = {"batch_size": batch, "train_freq": fresh, "buffer_size": 10_000, "learning_starts": 0}
    model = DQN("MlpPolicy", env, seed=0, device=bench.device, **options).learn(fresh)
    seconds = bench.seconds(partial(model.learn, fresh * updates, reset_num_timesteps=False))
    updating = bench.seconds(partial(model.train, updates, batch))
    return Rates(batch, fresh, batch * updates / seconds, batch * updates / updating)


def report(bench):
    note = f"{bench.shape}. One round of rollouts and updates, with default settings."
    heading("Learning", note, "Agent", "Batch", "Fresh pages an update", "Pages/s", "Without rollouts")
    rates = {}
    for scale in bench.size(tiny=[1], cpu=[1], cuda=[1, training.GPU_SCALE, 64]):
        for name, kind in AGENTS.items():
            if name != "myopic" and not kind.unfit(bench.log.space):
                rates[name, scale] = ours(bench, kind, scale)
                rates[name, scale].show(name)
    if not find_spec("stable_baselines3"):
        print("\nStable-Baselines3 is not installed, so there is no peer.")
        return
    theirs = peer(bench)
    theirs.show("Stable-Baselines3 DQN, one `SessionEnv`")
    if deers := rates.get(("deers", 1)):
        ratios = deers.overall / theirs.overall, deers.updates / theirs.updates
        row("deers over DQN", "", "", *(f"{ratio:.2f} times" for ratio in ratios))
