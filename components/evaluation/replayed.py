"""Cross-checks with no rollouts: what a bundle would have shown on held-out users' logged pages."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from slatewise.components.evaluation.driver import Driver, Names
from slatewise.components.evaluation.estimators import off_policy
from slatewise.components.evaluation.judge import Judge
from slatewise.components.model.response import Seats
from slatewise.components.model.runtime import join, take
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.results import OffPolicy
from slatewise.data_contracts.trajectories import Split

RUN = 16  # consecutive pages replayed from one start


class Replayed(NamedTuple):
    """One entry per logged slot."""

    user: Tensor
    reward: Tensor
    rank: Tensor  # of the logged item in the policy's list; the list's length where absent
    matches: Tensor  # the policy put the logged item in the logged slot
    propensity: Tensor  # as logged, or NaN
    estimated: Tensor  # the propensity by the judge's imitation of the logging policy
    predicted_logged: Tensor
    predicted_target: Tensor


class Replay:
    """A sample of held-out pages, the same for every policy."""

    def __init__(self, judge: Judge, names: Names, pages: int) -> None:
        self.judge, self.names, self.log = judge, names, judge.log
        log, held_out = self.log, np.flatnonzero(judge.log.page_split == Split.GATE)
        starts = np.random.default_rng(0).permutation(
            held_out[(held_out - log.first_page[held_out]) % RUN == 0]
        )
        ends = np.minimum(starts + RUN, log.data.user_offsets[log.page_user[starts] + 1])
        kept = np.flatnonzero(np.cumsum(ends - starts) <= max(pages, RUN))
        kept = kept[np.argsort(log.data.page_time[starts[kept]], kind="stable")]
        self.starts, self.ends = starts[kept], ends[kept]
        self.cutoff = max(10, log.space.log.page_size)
        trained = log.training_rows()
        rewarded = judge.model.encoder.rewarded.numpy()[log.data.row_feedback[trained]]
        self.popularity = log.tensor(np.bincount(log.data.row_item[trained], rewarded, len(names.items)))

    def _walk(self, bundle: Bundle | None) -> Iterator[Replayed]:
        log, model, world = self.log, self.judge.model, self.judge.world
        pages, ends, size = self.starts, self.ends, log.space.slots
        driver = Driver(bundle, self.names, world.offered, pages) if bundle else None
        sessions = world.start(pages)
        state = sessions.state
        fresh = sessions.allowed | ~model.items.eligible(world.offered, sessions.context.time)
        while len(pages):
            context = log.context(pages)
            allowed = fresh & model.items.eligible(world.offered, context.time)
            no_ads = take(sessions.ads, (slice(len(pages)), slice(0)))
            listed = (
                driver.ask(pages, context, allowed, no_ads, self.cutoff)[0]
                if driver
                else self._popular(allowed)
            )
            index, rows = log.page(pages, size)
            view, slot = model.look(state, context), (rows.slot - rows.ad.cumsum(1)).clamp(0, self.cutoff - 1)
            target, found = listed.gather(1, slot), index.unsqueeze(2) == listed.unsqueeze(1)
            logged = log.page_rows(pages, size)
            entries = Replayed(
                log.tensor(log.page_user[pages]).unsqueeze(1).expand_as(index),
                log.tensor(log.data.reward(logged)),
                torch.where(found.any(2), found.float().argmax(2), self.cutoff),
                target == index,
                log.tensor(log.data.row_propensity[logged]),
                self.judge.exposure(view, allowed).gather(1, world.places[index]),
                *(
                    model.respond(view, model.items(shown), Seats(rows.slot)).reward
                    for shown in (index, target)
                ),
            )
            yield take(
                entries,
                (index > 0)
                & (rows.ad == 0)
                & log.tensor(log.shown[pages] & ~log.data.page_tied[pages]).unsqueeze(1),
            )

            going = pages + 1 < ends
            kept = log.tensor(going).nonzero()[:, 0]
            if driver:
                driver.tell(index, rows, kept)
            if log.space.log.repeats != "allow":
                fresh = fresh.scatter(1, world.places[index], False)
            if log.space.log.repeats == "not_in_session":
                fresh = fresh | log.tensor(log.session_depth[np.where(going, pages + 1, 0)] == 0).unsqueeze(1)
            state, fresh = take(model.step(state, index, rows), kept), fresh[kept]
            pages, ends = pages[going] + 1, ends[going]

    def _popular(self, allowed: Tensor) -> Tensor:
        offered = self.judge.world.offered
        scores, places = (self.popularity[offered] * allowed).topk(min(self.cutoff, len(offered)))
        return torch.nn.functional.pad(offered[places] * (scores > 0), (0, self.cutoff - scores.shape[1]))

    def run(self, bundle: Bundle | None) -> Replayed:
        """Replay a bundle or, without one, the items that training users rewarded most."""
        return join(self._walk(bundle))


def one_step(replayed: Replayed) -> OffPolicy:
    """Logged propensities are used where at least a fifth of the rows have one."""
    logged = replayed.propensity > 0
    enough = bool(logged.float().mean() >= 0.2)
    rows = take(replayed, logged if enough else slice(None))
    return off_policy(
        reward=rows.reward,
        target_probability=rows.matches,
        propensity=rows.propensity if enough else rows.estimated.clamp(min=1e-6),
        predicted_logged=rows.predicted_logged,
        predicted_target=rows.predicted_target,
        user=rows.user,
        propensities="logged" if enough else "estimated",
    )
