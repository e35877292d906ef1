"""A trained simulator as a Gymnasium environment: an episode is a session, and a step is a page."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch.nn.functional import pad

from slatewise.components.agents.myopic import Myopic
from slatewise.components.agents.policy import Offer, candidate_count, consider
from slatewise.components.model.log import Log
from slatewise.components.model.runtime import one_hot, pick
from slatewise.components.model.state import FILTERS, LAGS
from slatewise.components.model.store import load_model
from slatewise.components.simulator.environment import PARTS, Environment, Sessions
from slatewise.components.workdir.runs import latest_runs
from slatewise.data_contracts.config.learning import SimulatorSettings
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.results import Role
from slatewise.data_contracts.trajectories import Split

BOUND = 10.0  # of every feature, after asinh
USERS: dict[Role, Split] = {"train": Split.TRAIN, "select": Split.SELECT, "judge": Split.GATE}
Observation = NDArray[np.float32]
Info = dict[str, Any]


def latest_stages(workdir: Path, role: Role) -> tuple[Path, Path]:
    """The trajectories and the simulator of the latest run that has both."""
    names = "trajectories", f"simulator.{role}"
    for run in latest_runs(workdir, 100):
        if all(name in run.stages for name in names):
            trajectories, simulator = (workdir / "stages" / name / run.stages[name].name for name in names)
            return trajectories, simulator
    raise InputError(f"{workdir} has no trained simulator. Run `slatewise run --until simulator` first.")


class SessionEnv(gymnasium.Env[Observation, Any]):
    """The action names the candidate that leads the page or, with `whole_page`, one for each slot.

    Candidates come best first by expected reward, and fill in that order whatever the action leaves open.
    `stages`, the folders of trajectories and of a simulator, replaces `workdir`.
    """

    def __init__(
        self,
        workdir: Path | str = "artifacts",
        *,
        role: Role = "train",
        whole_page: bool = False,
        stages: tuple[Path | str, Path | str] | None = None,
    ) -> None:
        if role not in USERS:
            raise InputError(f"There is no simulator `{role}`. Choose from: {', '.join(USERS)}.")
        trajectories, simulator = stages or latest_stages(Path(workdir), role)
        log = Log(Path(trajectories), torch.device("cpu"))
        self._starts = log.session_starts(USERS[role])
        if not len(self._starts):
            raise InputError(f"The log has too few users to hold any out for `{role}`.")
        count, size = candidate_count(log.space.log.page_size), log.space.log.page_size
        with self._own_randomness():
            model = load_model(Path(simulator), log.device)
            self._world, self._ranker = Environment(model, log), Myopic(model, SimulatorSettings())
            self._items = model.items(pad(self._world.offered, (0, count)).unsqueeze(0))
            width = len(self._observe(self._world.start(self._starts[:1]))[0])
        self.observation_space = spaces.Box(-BOUND, BOUND, (width,), np.float32)
        self.action_space = spaces.MultiDiscrete([count] * size) if whole_page else spaces.Discrete(count)

    @contextmanager
    def _own_randomness(self) -> Iterator[None]:
        """Torch draws from this environment's seed, and the caller's own stream stays where it was."""
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(int(self.np_random.integers(2**63)))
            yield

    def _observe(self, sessions: Sessions) -> tuple[Observation, Info]:
        space, context = self._world.log.space, sessions.context
        allowed = pad(sessions.allowed, (0, self._items.id.shape[1] - sessions.allowed.shape[1]))
        choice = consider(self._ranker, sessions.state, context, Offer(self._items, allowed, sessions.ads))[0]
        choice = choice.narrow((choice.reward + choice.penalty).argsort(descending=True))
        items, eligible = choice.items, choice.penalty == 0
        self._sessions, self._candidates = sessions, items.id[eligible].tolist()

        record = pick(choice.counts, items.group)[..., [LAGS, FILTERS + LAGS]]
        own = torch.stack([eligible.float(), choice.reward, choice.click], 2)
        candidates = torch.cat([own, record, items.bias, items.vector], 2) * eligible.unsqueeze(2)
        place = [one_hot(choice.scenario, space.surfaces), sessions.depth.unsqueeze(1) / space.horizon]
        features = torch.cat([choice.view.user, choice.mood, choice.recent, *place, candidates.flatten(1)], 1)
        return features[0].asinh().clamp(-BOUND, BOUND).numpy(), {
            "scenario": space.log.scenarios[int(context.scenario)],
            "candidates": [space.item_ids[index] for index in self._candidates],
        }

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        with self._own_randomness():
            return self._observe(self._world.start(self.np_random.choice(self._starts, 1)))

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        if not self.action_space.contains(action):
            raise InputError(f"{action!r} is not an action of {self.action_space}.")
        world, space, offered = self._world, self._world.log.space, self._candidates
        wanted = [offered[place] for place in np.ravel(action) if place < len(offered)]
        page = [*dict.fromkeys(wanted + offered), *[0] * world.size][: world.size]
        with self._own_randomness():
            ad = world.imitate(self._sessions)[1] if offered else None
            sessions, outcome = world.step(self._sessions, torch.tensor([page]), ad)
            observation, info = self._observe(sessions)
            comes_back, days = world.absence(sessions)[0].tolist()
        left = self.np_random.random() < outcome.leave.item()
        parts = dict(zip(PARTS, outcome.parts[0].tolist(), strict=True))
        parts["leaving"] = space.log.leave_reward * left
        info |= {"parts": parts, "page": [space.item_ids[index] for index in outcome.shown[0] if index]}
        if left:
            back = self.np_random.random() < comes_back
            info["days_to_return"] = self.np_random.exponential(days) if back else math.inf
        return observation, sum(parts.values()), left, not left and int(sessions.depth) >= space.horizon, info


gymnasium.register("Slatewise-v0", f"{__name__}:SessionEnv")
