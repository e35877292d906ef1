"""Simulated sessions that start from logged ones, all stepped together."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from slatewise.components.model.log import Index, Log
from slatewise.components.model.response import Context, ResponseModel, Summary, View
from slatewise.components.model.runtime import take
from slatewise.components.model.state import Rows, State

MAX_OFFERED = 8192  # a larger catalogue is sampled
NO = -1e9  # a score that nothing eligible has


class Sessions(NamedTuple):
    number: Tensor  # [B] of the session, among those started together
    state: State
    summary: Summary
    context: Context
    allowed: Tensor  # [B, offered]
    depth: Tensor  # [B] pages shown
    weight: Tensor  # [B] the chance that the user is still there


class Outcome(NamedTuple):
    """The response to one page."""

    rows: Rows  # [B, P]
    probs: Tensor  # [B, P, kinds], zero in empty slots
    stay: Tensor  # [B] the chance of another page
    leave: Tensor  # [B] the chance of leaving; with `stay` it sums to 1 until the horizon cuts a session off


def offered_items(log: Log) -> Tensor:
    """The item indices on offer in rollouts, ascending, starting with 0, which is never eligible."""
    items = np.arange(1, len(log.data.item_ids))
    if len(items) > MAX_OFFERED:
        shown = np.bincount(log.data.row_item, minlength=len(items) + 1)[1:] + 0.1
        items = np.sort(np.random.default_rng(0).choice(items, MAX_OFFERED, False, shown / shown.sum()))
    return log.tensor(np.append(0, items))


class Environment:
    """Leaving is not sampled: each session carries the chance of having lasted, which lowers the noise."""

    def __init__(self, model: ResponseModel, log: Log) -> None:
        self.model, self.log = model, log
        self.offered = offered_items(log)
        self.items = model.items(self.offered.unsqueeze(0))
        self.places = torch.zeros(len(log.data.item_ids), dtype=torch.long, device=log.device)
        self.places[self.offered] = torch.arange(len(self.offered), device=log.device)

    def start(self, pages: Index) -> Sessions:
        """The logged users as they were just before these pages."""
        model, (index, rows) = self.model, self.log.history(pages)
        state, context = model.encode(index, rows), self.log.context(pages)
        depth = self.log.tensor(self.log.session_depth[pages])
        allowed = model.items.eligible(self.offered, context.time)
        if model.space.log.repeats != "allow":
            if model.space.log.repeats == "not_in_session":
                index = index * (rows.page > rows.page.amax(1, keepdim=True) - depth.unsqueeze(1))
            allowed = allowed.scatter(1, self.places[index], False)
        number = torch.arange(len(pages), device=index.device)
        return Sessions(
            number, state, model.summarise(state), context, allowed, depth, torch.ones_like(state.depth)
        )

    def view(self, sessions: Sessions) -> View:
        return self.model.view(sessions.state, sessions.summary, sessions.context)

    def step(self, sessions: Sessions, page: Tensor) -> tuple[Sessions, Outcome]:
        """Show item indices [B, P], with 0 in empty slots at the end."""
        model, space, context = self.model, self.model.space, sessions.context
        items, filled = model.items(page), page > 0
        slot = torch.arange(page.shape[1], device=page.device).expand_as(page)
        probs = model.feedback_probs(self.view(sessions), items, slot[:1]) * filled.unsqueeze(2)
        draws = torch.rand(*page.shape, 1, device=page.device)
        feedback = (probs.cumsum(2)[..., :-1] < draws).sum(2) * filled
        scenario, time = (column.unsqueeze(1).expand_as(page) for column in (context.scenario, context.time))
        rows = Rows(feedback, slot, scenario, filled.long() - 1, time)

        state = model.encoder.advance(sessions.state, items, rows)
        summary = model.summarise(state)
        leave = torch.where(filled[:, 0], model.leave_logits(summary, sessions.depth).sigmoid(), 1)
        stay = (1 - leave) * (sessions.depth + 1 < space.horizon)
        allowed = sessions.allowed
        if space.log.repeats != "allow":
            allowed = allowed.scatter(1, self.places[page], False)
        context = context._replace(time=context.time + space.pace_ms)
        following = Sessions(
            sessions.number, state, summary, context, allowed, sessions.depth + 1, sessions.weight * stay
        )
        return following, Outcome(rows, probs, stay, leave)

    def reward(self, outcome: Outcome) -> Tensor:
        """[B] the page's expected reward, with the price of leaving."""
        return (outcome.probs @ self.model.rewards).sum(1) + outcome.leave * self.model.space.log.leave_reward

    def imitate(self, sessions: Sessions) -> Tensor:
        """A page drawn as the logging policy would."""
        logits = self.model.quick_logits(self.view(sessions), self.items, 1)
        noisy = logits - torch.rand_like(logits).clamp(min=1e-20).log().neg().log()
        size = min(self.model.space.log.page_size, len(self.offered))
        scores, places = noisy.masked_fill(~sessions.allowed, NO).topk(size)
        return self.offered[places] * (scores > NO)


def thin(sessions: Sessions, floor: float) -> tuple[Sessions, Tensor]:
    """Drop sessions lighter than `floor` at random and raise the rest to it; expectations stay the same."""
    kept = (torch.rand_like(sessions.weight) * floor < sessions.weight).nonzero()[:, 0]
    if len(kept) < len(sessions.weight):
        sessions = take(sessions, kept)
    return sessions._replace(weight=sessions.weight.clamp(min=floor)), kept
