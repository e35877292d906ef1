"""Segments of sessions for an agent to learn from: simulated, or replayed from the log."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from slatewise.components.agents.agent import Act, Agent, Choice, Segment
from slatewise.components.agents.exploration import explore_ads
from slatewise.components.agents.policy import BARRED, Offer, candidate_count, consider
from slatewise.components.model.layout import ad_option
from slatewise.components.model.log import Index, Log
from slatewise.components.model.runtime import combine, take
from slatewise.components.simulator.environment import (
    PARTS,
    AdOffer,
    Environment,
    Sessions,
    offered_items,
    thin,
)
from slatewise.data_contracts.trajectories import Ending

SEGMENT = 8  # pages
SHUNNED = -1e3
AD_EXPLORING = 2  # times the share of pages that explore items


def _segment(choices: list[Choice], pages: Sequence[tuple[Tensor, ...]]) -> Segment:
    stacked = combine(lambda *fields: torch.stack(fields, 1), *choices)
    return Segment(stacked, *(torch.stack(fields, 1) for fields in zip(*pages, strict=True)))


def _shun(choice: Choice, share: float) -> Choice:
    """Explore, whatever the agent: for a share of users, hide some categories and items at random."""
    hidden = (torch.rand_like(choice.counts[..., 0]) < 0.4).gather(1, choice.items.group).float()
    hidden = hidden + (torch.rand_like(hidden) < 0.3)
    return choice._replace(
        penalty=choice.penalty + SHUNNED * hidden * (torch.rand_like(hidden[:, :1]) < share)
    )


def _first(wanted: Tensor) -> Tensor:
    """The order that brings the wanted columns of each row forward."""
    return (~wanted).byte().argsort(dim=1, stable=True)


class Player:
    """Plays an agent on one log's catalogue."""

    def __init__(self, agent: Agent, log: Log) -> None:
        self.agent, self.log = agent, log
        self.length = min(SEGMENT, log.space.horizon)
        self.discount = log.space.log.objective.discount
        offered = offered_items(log)
        self.padding = (0, max(candidate_count(agent.size) - len(offered), 0))
        self.items = agent.base.items(pad(offered, self.padding).unsqueeze(0))

    def _offer(self, allowed: Tensor, ads: AdOffer) -> Offer:
        return Offer(self.items, pad(allowed, self.padding) if self.padding[1] else allowed, ads)

    def _decide(self, choice: Choice, act: Act, explore: float) -> tuple[Tensor, Tensor, Tensor | None]:
        """Picks, whether each is eligible, and the ad."""
        agent = self.agent
        picks = act(_shun(choice, explore) if explore else choice)
        picks = picks.gather(1, _first(choice.penalty.gather(1, picks) > BARRED))
        option = agent.insert(choice, picks) if agent.places_ads else None
        if option is not None and explore:
            random = torch.rand(len(picks), 2, device=picks.device)
            share = torch.full_like(random[:, 0], AD_EXPLORING * explore)
            allowed = choice.ads.allowed.unsqueeze(2).expand_as(choice.ads.click)
            option = explore_ads(option, allowed, share, random)[0]
        return picks, choice.penalty.gather(1, picks) > BARRED, option

    @torch.inference_mode()
    def simulate(
        self, world: Environment, starts: Index, explore: float = 0.0, act: Act | None = None
    ) -> Iterator[Segment]:
        """Play whole sessions. Rewards count only as far as the agent's own model agrees, by its caution."""
        agent, base = self.agent, self.agent.base
        sessions, state = world.start(starts), base.encode(*self.log.history(starts))

        def look(sessions: Sessions) -> Choice:
            return consider(agent, state, sessions.context, self._offer(sessions.allowed, sessions.ads))[0]

        choice = look(sessions)
        while len(sessions.weight):
            choices, pages = [choice], []
            for _ in range(self.length):
                picks, filled, option = self._decide(choice, act or agent.act, explore)
                weight = sessions.weight
                sessions, outcome = world.step(sessions, choice.items.id.gather(1, picks) * filled, option)
                sessions = sessions._replace(weight=sessions.weight * self.discount)
                reward = outcome.reward
                if explore:
                    believed = choice.reward.gather(1, picks) * base.slot_effect[outcome.slots]
                    reward = reward - agent.caution * (reward - believed).relu() * filled
                feedback = outcome.rows.feedback.gather(1, outcome.slots)
                ad = 0 * picks[:, 0] if option is None else option, outcome.parts[:, PARTS.index("revenue")]
                ending = outcome.stay * self.discount, outcome.leave, world.absence(sessions)
                pages.append((picks, filled, feedback, reward, *ad, *ending, weight))
                state = base.step(state, outcome.shown, outcome.rows)
                choice = look(sessions)
                choices.append(choice)
            yield _segment(choices, pages)
            sessions, kept = thin(sessions, 0.5)
            state, choice = take(state, kept), take(choice, kept)

    def mean_return(self, world: Environment, starts: Index) -> float:
        parts = [(part.weight * self.agent.objective(part)).sum() for part in self.simulate(world, starts)]
        return float(torch.stack(parts).sum()) / len(starts)

    @torch.inference_mode()
    def logged(self, world: Environment, pages: Index) -> Segment:
        """The logged pages from these on, until each session ends. A cut-off page teaches nothing."""
        agent, base, log, size = self.agent, self.agent.base, self.log, self.agent.size
        allowed, state = world.start(pages).allowed, base.encode(*log.history(pages))
        weight = torch.ones_like(state.depth)
        choices, steps = [], []
        for _ in range(self.length + 1):
            (index, rows), numbers = log.page(pages, log.space.slots), log.page_rows(pages, log.space.slots)
            earned = log.tensor(log.data.reward(numbers)) * (index > 0)
            own, first_ad = _first(rows.ad == 0)[:, :size], _first(rows.ad > 0)[:, :1]
            page = (index * (1 - rows.ad)).gather(1, own)
            ads, placed = world.offer_ads(len(pages)), rows.ad.gather(1, first_ad)
            for offered, logged in (
                (ads.id, index),
                (ads.bid, log.bids(numbers)),
            ):  # the logged ad comes first
                offered[:, :1] = torch.where(placed > 0, logged.gather(1, first_ad), offered[:, :1])
            option = ad_option(0 * placed, rows.slot.gather(1, first_ad).clamp(max=size), size) * placed

            choices.append(consider(agent, state, log.context(pages), self._offer(allowed, ads), page)[0])
            count, filled = choices[-1].reward.shape[1], page > 0
            picks = torch.arange(count - size, count, device=log.device).expand_as(page)
            feedback = log.tensor(log.data.row_feedback[numbers]).gather(1, own)
            ad = option[:, 0], (earned * rows.ad).sum(1) * agent.places_ads
            ending = log.data.page_ending[pages]
            stay, leave = (log.tensor(ending == end).float() for end in (Ending.STAYED, Ending.LEFT))
            days, returned = log.absences(pages)
            counted = weight * (stay + leave) * log.tensor(log.shown[pages])
            after = stay * self.discount, leave, torch.stack([returned.float(), days], 1)
            steps.append((picks, filled, feedback, earned.gather(1, own) * filled, *ad, *after, counted))
            state, weight = base.step(state, index, rows), weight * after[0]
            pages = np.minimum(pages + (ending == Ending.STAYED), len(log.shown) - 1)
        return _segment(choices, steps[:-1])
