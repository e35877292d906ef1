"""Simulated sessions that start from logged ones, all stepped together."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from slatewise.components.model.layout import ad_option, chosen_ad, insert_ad, neighbours
from slatewise.components.model.log import Index, Log
from slatewise.components.model.response import Context, ResponseModel, Seats, View
from slatewise.components.model.runtime import lookup, take, to_front
from slatewise.components.model.state import Rows, State
from slatewise.components.model.summary import Summary

MAX_OFFERED = 8192  # a larger catalogue is sampled
ADS = 4  # on offer for each page
NO = -1e9  # a score that nothing eligible has
PARTS = ("feedback", "value", "revenue", "leaving")


class AdOffer(NamedTuple):
    id: Tensor  # [B, A] item indices
    bid: Tensor
    allowed: Tensor


class Sessions(NamedTuple):
    number: Tensor  # [B] of the session, among those started together
    state: State
    summary: Summary
    context: Context
    view: View
    allowed: Tensor  # [B, offered]
    ads: AdOffer
    depth: Tensor  # [B] pages shown
    weight: Tensor  # [B] the chance that the user is still there


class Outcome(NamedTuple):
    """The response to one page of P items. As displayed, with its ad, it has D slots."""

    shown: Tensor  # [B, D] item indices
    rows: Rows  # [B, D]
    probs: Tensor  # [B, D, kinds], zero in empty slots
    slots: Tensor  # [B, P] where each item was displayed
    reward: Tensor  # [B, P] expected of each item
    parts: Tensor  # [B, PARTS] of the page's expected reward
    stay: Tensor  # [B] the chance of another page
    leave: Tensor  # [B] the chance of leaving; with `stay` it sums to 1 until the horizon cuts a session off


def offered_items(log: Log) -> Tensor:
    """The item indices on offer in rollouts, ascending, starting with 0, which is never eligible."""
    items = np.arange(1, len(log.data.item_ids))
    if len(items) > MAX_OFFERED:
        shown = np.bincount(log.data.row_item, minlength=len(items) + 1)[1:] + 0.1
        items = np.sort(np.random.default_rng(0).choice(items, MAX_OFFERED, False, shown / shown.sum()))
    return log.tensor(np.append(0, items))


def draw(probs: Tensor) -> Tensor:
    """A class for each distribution in the last dimension."""
    by_class = to_front(probs)
    return (by_class[:-1].cumsum(0) < torch.rand_like(by_class[0])).sum(0)


class Environment:
    """Leaving is not sampled: each session carries the chance of having lasted, which lowers the noise."""

    def __init__(self, model: ResponseModel, log: Log) -> None:
        self.model, self.log, self.size = model, log, log.space.log.page_size
        self.offered = offered_items(log)
        self.items = model.items(self.offered.unsqueeze(0))
        self.places = torch.zeros(len(log.data.item_ids), dtype=torch.long, device=log.device)
        self.places[self.offered] = torch.arange(len(self.offered), device=log.device)
        rows = log.ad_rows
        self.logged_ads = (
            log.tensor(log.data.row_item[rows]),
            log.bids(rows),
            log.tensor(log.data.row_slot[rows]),
        )
        self.ad_share = (
            len(np.unique(np.searchsorted(log.data.page_offsets, rows, "right"))) / log.shown.sum()
        )

    def _logged_ads(self, *shape: int) -> list[Tensor]:
        """Item indices, bids and slots of ad rows drawn from the log."""
        rows = torch.randint(max(len(self.log.ad_rows), 1), shape, device=self.log.device)
        return [lookup(column, rows) for column in self.logged_ads]

    def offer_ads(self, count: int) -> AdOffer:
        index, bid, _ = self._logged_ads(count, ADS * self.log.space.ads)
        place = torch.arange(index.shape[1], device=index.device)
        repeated = (index.unsqueeze(2) == index.unsqueeze(1)) & (place < place.unsqueeze(1))
        return AdOffer(index, bid, ~repeated.any(2))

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
        number, summary = torch.arange(len(pages), device=index.device), model.summarise(state)
        view, ads = model.view(state, summary, context), self.offer_ads(len(pages))
        return Sessions(
            number, state, summary, context, view, allowed, ads, depth, torch.ones_like(state.depth)
        )

    def step(
        self, sessions: Sessions, page: Tensor, option: Tensor | None = None
    ) -> tuple[Sessions, Outcome]:
        """Show item indices [B, P], with 0 in empty slots at the end, and the ads of `layout.ad_option`."""
        model, space, context = self.model, self.model.space, sessions.context
        index, slots = page, torch.arange(page.shape[1], device=page.device).expand_as(page)
        ad, bid = torch.zeros_like(page), sessions.weight.new_zeros(len(page), 1)
        if space.ads and option is not None:
            inserted, place, slot = chosen_ad(option, sessions.ads.id, page.shape[1])
            index, slots = insert_ad(page, inserted, slot)
            ad = torch.zeros_like(index).scatter(1, slots[:, -1:], (inserted > 0).long())
            slots, bid = slots[:, :-1], sessions.ads.bid.gather(1, place)

        items, filled = model.items(index), index > 0
        slot = torch.arange(index.shape[1], device=page.device).expand_as(index)
        near = neighbours(items.group * (1 - ad), space.log.page_columns)
        response = model.respond(sessions.view, items, Seats(slot, ad, near))
        probs = response.probs * filled.unsqueeze(2)
        scenario, time = (column.unsqueeze(1).expand_as(index) for column in (context.scenario, context.time))
        responding = filled
        if model.engaging:
            engaged = torch.rand_like(sessions.weight) < sessions.view.engagement.sigmoid()
            responding = filled & engaged.unsqueeze(1)
        rows = Rows(draw(response.if_engaged) * responding, slot, scenario, filled.long() - 1, time, ad)

        state = model.encoder.turn(sessions.state, items, rows)
        summary = model.summarise(state)
        leave = torch.where(filled[:, 0], model.leaving(summary, sessions.depth).sigmoid(), 1)
        stay = (1 - leave) * (sessions.depth + 1 < space.horizon)
        reward = (probs * response.worth).sum(2).gather(1, slots)
        feedback = (probs * model.rewards).sum(2).gather(1, slots).sum(1)
        revenue = (model.revenue(model.click(response), bid) * ad).sum(1)
        parts = torch.stack([feedback, reward.sum(1) - feedback, revenue, leave * space.log.leave_reward], 1)

        allowed = sessions.allowed
        if space.log.repeats != "allow":
            allowed = allowed.scatter(1, self.places[index], False)
        context = context._replace(
            time=context.time + space.pace_ms, scenario=self._move(context.scenario, summary)
        )
        view, ads = (
            model.view(state, summary, context),
            self.offer_ads(len(page)) if space.ads else sessions.ads,
        )
        following = Sessions(
            sessions.number,
            state,
            summary,
            context,
            view,
            allowed,
            ads,
            sessions.depth + 1,
            sessions.weight * stay,
        )
        return following, Outcome(index, rows, probs, slots, reward, parts, stay, leave)

    def _move(self, scenario: Tensor, summary: Summary) -> Tensor:
        if self.model.moves is None:
            return scenario
        return draw(self.model.moves(summary.recent, self.model.encoder.surface(scenario)).softmax(1))

    def absence(self, sessions: Sessions) -> Tensor:
        """[B, 2] if the users left now: the chance that they come back, and the mean days until they do."""
        ever, log_rate = self.model.returning(sessions.summary.recent).unbind(1)
        return torch.stack([ever.sigmoid(), (-log_rate).exp()], 1)

    def imitate(self, sessions: Sessions) -> tuple[Tensor, Tensor | None]:
        """A page drawn as the logging policy would, and its ads."""
        logits = self.model.quick_logits(sessions.view, self.items, 1)
        noisy = logits - torch.rand_like(logits).clamp(min=1e-20).log().neg().log()
        scores, places = noisy.masked_fill(~sessions.allowed, NO).topk(min(self.size, len(self.offered)))
        page = pad(self.offered[places] * (scores > NO), (0, self.size - places.shape[1]))
        return page, self.usual_ads(sessions)

    def usual_ads(self, sessions: Sessions) -> Tensor | None:
        """Ads as often, and in such slots, as the log has them."""
        if not self.log.space.ads:
            return None
        slot = self._logged_ads(len(sessions.weight))[2].clamp(max=self.size)
        return ad_option(0 * slot, slot, self.size) * (
            torch.rand_like(sessions.weight) < float(self.ad_share)
        )


def thin(sessions: Sessions, floor: float) -> tuple[Sessions, Tensor]:
    """Drop sessions lighter than `floor` at random and raise the rest to it; expectations stay the same."""
    kept = (torch.rand_like(sessions.weight) * floor < sessions.weight).nonzero()[:, 0]
    if len(kept) < len(sessions.weight):
        sessions = take(sessions, kept)
    return sessions._replace(weight=sessions.weight.clamp(min=floor)), kept
