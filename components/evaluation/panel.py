"""The judges, the held-out users and the replayed pages that every policy of one gate meets."""

from pathlib import Path

import numpy as np

from slatewise.components.evaluation.correction import correct
from slatewise.components.evaluation.driver import Names
from slatewise.components.evaluation.estimators import ranking
from slatewise.components.evaluation.fidelity import (
    best_sessions,
    real_sessions,
)
from slatewise.components.evaluation.judge import Judge
from slatewise.components.evaluation.replayed import Replay, Replayed
from slatewise.components.evaluation.valuation import Valuation
from slatewise.components.model.log import Log
from slatewise.components.model.store import load_model
from slatewise.components.serving.runtime import Bundle
from slatewise.components.simulator.environment import Environment
from slatewise.data_contracts.config.learning import GateSettings
from slatewise.data_contracts.results import (
    Ranking,
    Role,
)
from slatewise.data_contracts.trajectories import Split

JUDGES: tuple[Role, ...] = ("judge", "select")  # never the simulator that agents trained against
LONGER = 2.5  # than a logged session: good policies keep users, and departed ones are played on a while
MIN_USERS = 20


class Panel:
    def __init__(self, log: Log, simulators: dict[Role, Path], settings: GateSettings, seed: int) -> None:
        self.log, self.settings, self.seed, self.names = log, settings, seed, Names(log)
        self.judges = [Judge(Environment(load_model(simulators[role], log.device), log)) for role in JUDGES]
        self.real, self.ceiling = real_sessions(log), best_sessions(log)
        held_out = self.judges[0].held_out
        chance_endings = float(held_out.stay_variance.mean()) * len(log.training_rows())
        self.leaving_noise = chance_endings**0.5 / max(len(log.session_starts(Split.TRAIN)), 1)
        starts = np.random.default_rng(seed).permutation(log.session_starts(Split.GATE))
        played = min(LONGER * self.real.pages, log.space.horizon)
        starts = np.resize(starts, int(np.clip(settings.pages / played, 16, 4096)))
        self.starts = starts[np.argsort(log.data.page_time[starts], kind="stable")]
        self.openings = [judge.world.start(self.starts) for judge in self.judges]
        self.held_out_users = len(np.unique(log.page_user[log.pages_of(Split.GATE)]))
        replayed = settings.pages if log.space.log.positives_only else settings.pages // 6
        self.replay = Replay(self.judges[0], self.names, replayed)
        self.shares = log.tensor(
            np.bincount(log.data.row_item, minlength=len(self.names.items)) / len(log.data.row_item)
        )

    def value(self, bundle: Bundle | None, explore: float = 0.0) -> Valuation:
        played = [
            judge.play(bundle, self.names, self.starts, opening, len(JUDGES) * self.seed + number, explore)
            for number, (judge, opening) in enumerate(zip(self.judges, self.openings, strict=True))
        ]
        corrections = [
            correct(sessions, judge.held_out, self.shares, self.log.space.log.leave_reward)
            for sessions, judge in zip(played, self.judges, strict=True)
        ]
        observed = None if bundle else self.real.reward
        return Valuation(
            played, corrections, self.log.page_user[self.starts], self.leaving_noise, self.ceiling, observed
        )

    def ranked(self, replayed: Replayed) -> Ranking | None:
        rewarded = replayed.reward > 0
        if not rewarded.any():
            return None
        return ranking(replayed.rank[rewarded], replayed.user[rewarded], self.replay.cutoff)

    def too_few_users(self) -> list[str]:
        if self.held_out_users >= MIN_USERS:
            return []
        return [f"Only {self.held_out_users} users are held out. About 200 users in all would settle it."]
