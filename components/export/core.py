"""The numeric part of the exported graph, from coded requests to coded pages.

An item's *code* is its index where the policy knows it, a number past the last index where it does not,
and 0 in padding. So unknown items share one vector but stay distinct from each other.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from slatewise.components.agents.agent import Agent
from slatewise.components.agents.exploration import explore, explore_ads
from slatewise.components.agents.policy import Offer, candidate_count, rank
from slatewise.components.export.scan import Scan, explore_catalogue
from slatewise.components.model.layout import ad_option, chosen_ad
from slatewise.components.model.response import Context
from slatewise.components.model.state import Rows, State
from slatewise.components.simulator.environment import AdOffer

TIME_BASE = 2**22  # a time is stored as two digits in this base, each exact in a float32

Filled = tuple[Tensor, Tensor, Tensor, AdOffer]  # codes, their propensities, the ad option, the ads on offer


class Coded(NamedTuple):
    """The bundle's inputs with numbers in place of text."""

    history_item: Tensor
    history_category: Tensor
    history_feedback: Tensor
    history_scenario: Tensor
    history_page: Tensor
    history_slot: Tensor
    history_time: Tensor
    history_is_ad: Tensor
    memory: Tensor
    candidate_item: Tensor
    candidate_category: Tensor
    exclude: Tensor
    ad_item: Tensor
    ad_bid: Tensor
    scenario: Tensor
    context_text: Tensor
    context_numbers: Tensor
    time: Tensor
    explore: Tensor
    random: Tensor
    ad_random: Tensor
    strangers: Tensor  # [S] one entry per unknown item; only its length counts


def _widen(values: Tensor, by: int) -> Tensor:
    if isinstance(by, Tensor):  # a traced size, for which `pad` would take more nodes
        return torch.cat([values, values.new_zeros(values.shape[0], by)], 1)
    return nn.functional.pad(values, (0, by))


class Core(nn.Module):
    def __init__(self, agent: Agent, *, shortlist: bool | None = None) -> None:
        """`shortlist` overrides the choice that the catalogue's size makes."""
        super().__init__()
        self.agent, self.base, self.space = agent, agent.base, agent.base.space
        self.known = len(self.space.item_ids)
        self.catalogue = (self.base.items.available[:, 1] >= self.space.end_ms).nonzero()[:, 0]
        self.shapes = [field.shape[1:] for field in self.base.encoder.empty(1)[:-1]]
        large = self.space.large if shortlist is None else shortlist
        self.scan = Scan(agent, self.catalogue) if large else None

    def _index(self, code: Tensor) -> Tensor:
        return code * (code < self.known)

    def _unpack(self, memory: Tensor) -> State:
        sizes = [math.prod(shape) for shape in self.shapes] + [1, 1]
        *fields, high, low = _widen(memory, sum(sizes))[:, : sum(sizes)].split(sizes, 1)
        time = (high.long() * TIME_BASE + low.long())[:, 0]
        shaped = (field.reshape(-1, *shape) for field, shape in zip(fields, self.shapes, strict=True))
        return State._make([*shaped, time])

    @staticmethod
    def _pack(state: State) -> Tensor:
        rest = torch.stack(
            [state.depth, (state.time // TIME_BASE).float(), (state.time % TIME_BASE).float()], 1
        )
        return torch.cat([*(field.flatten(1) for field in state[:-2]), rest], 1)

    def remember(self, given: Coded) -> tuple[State, Tensor]:
        """The state, and the codes that the repeat rule bars."""
        code, category, feedback, scenario, page, slot, time, ad = (_widen(column, 1) for column in given[:8])
        rows = Rows(feedback, slot, scenario, torch.where(code > 0, page, -1), time, (ad != 0).long())
        items = self.base.items(self._index(code), category)
        state = self.base.encoder.advance(self._unpack(given.memory), items, rows)
        if self.space.log.repeats == "not_in_session":
            depth = state.depth.long() * (given.time - state.time <= self.space.log.session_gap_ms)
            code = code * (rows.page > rows.page.amax(1, keepdim=True) - depth.unsqueeze(1))
        return state, code[:, :1] * 0 if self.space.log.repeats == "allow" else code

    def _open(self, code: Tensor, barred: Tensor, strangers: Tensor) -> Tensor:
        """[B, N]: whether each of the codes [B or 1, N] is not barred, and stands for its repeats."""
        codes = self.known + strangers.shape[0]
        if self.scan is not None:  # renumbered, so that no table is as long as the catalogue
            distinct, numbers = torch.cat([code.flatten(), barred.flatten()]).unique(return_inverse=True)
            codes, cut = distinct.shape[0], code.shape[0] * code.shape[1]
            code, barred = numbers[:cut].view_as(code), numbers[cut:].view_as(barred)
        place = torch.arange(code.shape[1], dtype=torch.int32).expand_as(code)
        once = place.new_zeros(code.shape[0], codes).scatter(1, code, place).gather(1, code) == place
        free = torch.ones(barred.shape[0], codes, dtype=torch.bool).scatter(1, barred, barred < 0)
        return free.gather(1, code.expand(barred.shape[0], -1)) & once

    def _offer(self, given: Coded, stock: Tensor, barred: Tensor) -> tuple[Offer, Tensor]:
        """The requests' candidates, and `stock` [B or 1, N] from the catalogue; one of them is empty."""
        spare = candidate_count(self.agent.size) + given.random.shape[1]
        named, category = (
            column[: stock.shape[0]].expand(stock.shape[0], -1)
            for column in (given.candidate_item, given.candidate_category)
        )
        code = _widen(torch.cat([named, stock], 1), spare)
        items = self.base.items(self._index(code), _widen(category, stock.shape[1] + spare))
        ad = _widen(given.ad_item, 1)
        wanted = ~(ad.unsqueeze(2) == _widen(given.exclude, 1).unsqueeze(1)).any(2)
        ads = AdOffer(self._index(ad), _widen(given.ad_bid, 1), wanted)
        allowed = self._open(code, barred, given.strangers)
        return Offer(items, allowed, ads), code.expand(given.time.shape[0], -1)

    def _from_catalogue(self, given: Coded, state: State, context: Context, barred: Tensor) -> Filled:
        """With no candidates, the whole catalogue is on offer, as one row that all requests share."""
        lists, width = given.candidate_item.shape
        named = torch.as_tensor(width).clamp(max=1)
        rows = given.candidate_item[: 1 + (lists - 1) * named].shape[0]
        stock = self.catalogue[None, : len(self.catalogue) * (1 - named)].expand(rows, -1)
        offer, code = self._offer(given, stock, barred)
        live = self.base.items.eligible(offer.items.id[0], given.time.clamp(min=self.space.end_ms))
        offer = offer._replace(allowed=offer.allowed & (live | (named > 0)))
        ranked, option = rank(self.agent, state, context, offer, given.random.shape[1])
        places, propensities = explore(ranked, offer.allowed, given.explore, given.random)
        return code.gather(1, places), propensities, option, offer.ads

    def _from_shortlist(self, given: Coded, state: State, context: Context, barred: Tensor) -> Filled:
        """With no candidates, each request's shortlist is on offer. Exploration still reaches every item."""
        assert self.scan is not None
        lists, width = given.candidate_item.shape
        named = torch.as_tensor(width).clamp(max=1)
        view, time = self.base.look(state, context), given.time.clamp(min=self.space.end_ms)
        found = self.scan(view, self._index(barred), time, given.explore, given.random, 1 - named)
        offer, code = self._offer(given, found.items[: lists * named + time.shape[0] * (1 - named)], barred)
        offer = offer._replace(favour=found.favour)
        ranked, option = rank(self.agent, state, context, offer, given.random.shape[1])
        places, own = explore(ranked, offer.allowed, given.explore * named, given.random)
        best = (code * offer.allowed).gather(1, ranked)
        page, chances = explore_catalogue(best, found, given.explore * (1 - named), given.random)
        page = torch.where(named > 0, code.gather(1, places), page)
        return page, torch.where(named > 0, own, chances), option, offer.ads

    def _ad(
        self, given: Coded, offer: AdOffer, option: Tensor, page: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The ad's code, slot and propensity. A page with no items, or with that item already, gets none."""
        if not self.agent.places_ads:
            return option, option + 0, torch.ones_like(given.explore)
        codes, size = _widen(given.ad_item, 1), self.agent.size
        length = (page > 0).long().sum(1, keepdim=True)
        allowed = offer.allowed & (length > 0) & ~(codes.unsqueeze(2) == page.unsqueeze(1)).any(2)
        wanted, place, slot = chosen_ad(option, allowed.long(), size)
        option = (wanted * ad_option(place, slot.minimum(length), size))[:, 0]
        allowed = allowed.unsqueeze(2) & (torch.arange(size + 1) <= length).unsqueeze(1)
        option, propensity = explore_ads(option, allowed, given.explore, given.ad_random)
        ad, _, slot = chosen_ad(option, codes, size)
        return ad[:, 0], slot[:, 0], propensity

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """The manifest's outputs, in order, with codes for text."""
        given = Coded(*inputs)
        state, barred = self.remember(given)
        barred = _widen(torch.cat([barred, given.exclude], 1), 1)
        context = Context(given.scenario, given.context_text, given.context_numbers, given.time)
        fill = self._from_catalogue if self.scan is None else self._from_shortlist
        page, propensities, option, ads = fill(given, state, context, barred)
        page = page * (propensities > 0)
        return page, propensities, *self._ad(given, ads, option, page), self._pack(state)
