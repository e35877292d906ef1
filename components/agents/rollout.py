"""Segments of sessions for an agent to learn from: simulated, or replayed from the log."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from slatewise.components.agents.agent import Agent, Choice, Segment
from slatewise.components.agents.policy import BARRED, Offer, candidate_count, consider
from slatewise.components.model.log import Index, Log
from slatewise.components.model.runtime import combine, take
from slatewise.components.simulator.environment import Environment, offered_items, thin
from slatewise.data_contracts.trajectories import Ending

SEGMENT = 8  # pages
SHUNNED = -1e3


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


class Player:
    """Plays an agent on one log's catalogue."""

    def __init__(self, agent: Agent, log: Log) -> None:
        self.agent, self.log = agent, log
        self.length = min(SEGMENT, log.space.horizon)
        offered = offered_items(log)
        self.padding = (0, max(candidate_count(agent.size) - len(offered), 0))
        self.items = agent.base.items(pad(offered, self.padding).unsqueeze(0))

    def _offer(self, allowed: Tensor) -> Offer:
        return Offer(self.items, pad(allowed, self.padding))

    @torch.no_grad()
    def simulate(self, world: Environment, starts: Index, explore: float = 0.0) -> Iterator[Segment]:
        """Play whole sessions. Rewards count only as far as the agent's own model agrees, by its caution."""
        agent, base = self.agent, self.agent.base
        sessions, state = world.start(starts), base.encode(*self.log.history(starts))
        choice = consider(agent, state, sessions.context, self._offer(sessions.allowed))[0]
        while len(sessions.weight):
            choices, pages = [choice], []
            for _ in range(self.length):
                picks = agent.act(_shun(choice, explore) if explore else choice)
                filled = choice.penalty.gather(1, picks) > BARRED
                page, weight = choice.items.id.gather(1, picks) * filled, sessions.weight
                sessions, outcome = world.step(sessions, page)
                reward = outcome.probs @ base.rewards
                if explore:
                    excess = (reward - choice.reward.gather(1, picks) * base.slot_effect).relu() * filled
                    reward = reward - agent.caution * excess
                pages.append(
                    (picks, filled, outcome.rows.feedback, reward, outcome.stay, outcome.leave, weight)
                )
                state = base.step(state, page, outcome.rows)
                choice = consider(agent, state, sessions.context, self._offer(sessions.allowed))[0]
                choices.append(choice)
            yield _segment(choices, pages)
            sessions, kept = thin(sessions, 0.5)
            state, choice = take(state, kept), take(choice, kept)

    def mean_return(self, world: Environment, starts: Index) -> float:
        price = self.log.space.log.leave_reward
        parts = [
            (part.weight * (part.reward.sum(2) + price * part.leave)).sum()
            for part in self.simulate(world, starts)
        ]
        return float(torch.stack(parts).sum()) / len(starts)

    @torch.no_grad()
    def logged(self, world: Environment, pages: Index) -> Segment:
        """The logged pages from these on, until each session ends. A cut-off page teaches nothing."""
        agent, base, log = self.agent, self.agent.base, self.log
        offer, state = self._offer(world.start(pages).allowed), base.encode(*log.history(pages))
        weight = torch.ones_like(state.depth)
        choices, steps = [], []
        for _ in range(self.length + 1):
            index, rows = log.page(pages, agent.size)
            choices.append(consider(agent, state, log.context(pages), offer, forced=index)[0])
            count, filled = choices[-1].reward.shape[1], index > 0
            picks = torch.arange(count - agent.size, count, device=log.device).expand_as(index)
            ending = log.data.page_ending[pages]
            stay, leave = (log.tensor(ending == end).float() for end in (Ending.STAYED, Ending.LEFT))
            feedback = log.tensor(log.data.row_feedback[log.page_rows(pages, agent.size)])
            reward = base.rewards[feedback] * filled
            counted = weight * (stay + leave) * log.tensor(log.shown[pages])
            steps.append((picks, filled, feedback, reward, stay, leave, counted))
            state, weight = base.step(state, index, rows), weight * stay
            pages = np.minimum(pages + (ending == Ending.STAYED), len(log.shown) - 1)
        return _segment(choices, steps[:-1])
