"""The user's state: counts and taste traces that decay page by page, and the latest rows.

The state is linear in the history, so it has three equal forms: `advance` reads any number of pages at
once, `turn` is its short cut for one page, and `scan` gives the state after every page of a batch.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from slatewise.components.model.decay import RunningSums
from slatewise.components.model.features import BIASES, WIDTH, Items
from slatewise.components.model.runtime import add_constants, flip, lookup
from slatewise.components.model.space import MAX_SLOTS, Space

LAGS = 10  # pages counted one by one
COUNT_RATES = (0.7, 0.9, 0.97, 0.995)
TRACE_RATES = (0.0, 0.7, 0.98)
FILTERS = LAGS + len(COUNT_RATES)
COUNTS = 2 * FILTERS
AD_SIGNALS = 2  # ads shown, and how much they annoyed
WINDOW = 128  # rows remembered one by one


class Rows(NamedTuple):
    """Log rows, [B, H] or flat. `page` counts from 0, and is -1 in padding."""

    feedback: Tensor
    slot: Tensor
    scenario: Tensor
    page: Tensor
    time: Tensor
    ad: Tensor  # 1 or 0


class State(NamedTuple):
    """The first three lie in memory with the users last, so that every sum runs over whole rows."""

    counts: Tensor  # [B, groups, COUNTS] rewarded rows by filter, then the other rows
    tallies: Tensor  # [B, habits + 2 * groups, rates] scenarios and feedback kinds; usual and real clicks
    traces: Tensor  # [B, D, rates] vectors of rewarded items and of the others; mood; ads
    window: Tensor  # [B, WINDOW] item indices, oldest first: positive if rewarded, else negative; 0 if none
    depth: Tensor  # [B] pages since the last pause longer than the session gap
    time: Tensor  # [B] of the last page


class Signals(NamedTuple):
    """What each row adds to the state. The channels are the tallies, then each category's skips."""

    channels: Tensor  # [4, ...]
    amounts: Tensor  # [4, ...] for those channels
    traces: list[Tensor]  # [..., any] side by side


def _users_first(counts: Tensor, tallies: Tensor, traces: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return counts.permute(2, 1, 0), tallies.permute(2, 1, 0), traces.permute(2, 1, 0)


class Encoder(nn.Module):
    rewarded: Tensor
    count_rates: Tensor
    trace_rates: Tensor
    filter_rates: Tensor
    shifts: Tensor  # [FILTERS, FILTERS] the pages that move one lag's count to another, or -1
    decaying: Tensor  # [FILTERS, FILTERS] the identity on the decayed counts

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.groups, self.surfaces, self.kinds = space.groups, space.surfaces, len(space.log.rewards)
        self.session_gap, self.ads, self.skips = space.log.session_gap_ms, space.ads, space.skips
        self.habits = 2 * self.surfaces + self.kinds
        self.channels = self.habits + 3 * self.groups
        self.noticed = nn.Parameter(torch.zeros(MAX_SLOTS))  # how much a skip says, by slot
        self.annoyance = nn.Parameter(torch.zeros(MAX_SLOTS))  # the log of an ad's, by slot
        self.usual_vector = nn.Parameter(torch.zeros(WIDTH, 1))
        self.usual_bias = nn.Parameter(torch.eye(BIASES, 1))
        self.usual_place = nn.Parameter(torch.zeros(MAX_SLOTS + self.surfaces))
        self.usual_level = nn.Parameter(torch.zeros(()))
        place = torch.arange(FILTERS)
        lagged = place < LAGS
        add_constants(
            self,
            rewarded=torch.tensor([reward > 0 for reward in space.log.rewards.values()]),
            count_rates=torch.tensor(COUNT_RATES),
            trace_rates=torch.tensor(TRACE_RATES),
            filter_rates=torch.tensor((1.0,) * LAGS + COUNT_RATES),
            shifts=torch.where(lagged & lagged.unsqueeze(1), place - place.unsqueeze(1), -1).float(),
            decaying=torch.diag(~lagged).float(),
        )

    def empty(self, size: int) -> State:
        zeros, rates = self.count_rates.new_zeros, len(TRACE_RATES)
        return State(
            zeros(size, self.groups, COUNTS),
            zeros(size, self.channels - self.groups, rates),
            zeros(size, 2 * WIDTH + 1 + AD_SIGNALS * self.ads, rates),
            zeros(size, WINDOW),
            zeros(size),
            zeros(size).long(),
        )

    def surface(self, scenario: Tensor) -> Tensor:
        return scenario * (scenario < self.surfaces)

    def usual_logits(self, items: Items, slot: Tensor, surface: Tensor) -> Tensor:
        """Of anyone clicking these items in these places. A click says more where few would."""
        places = lookup(self.usual_place, slot.clamp(max=MAX_SLOTS - 1))
        places = places + lookup(self.usual_place, MAX_SLOTS + surface)
        own = items.vector.detach() @ self.usual_vector + items.bias.detach() @ self.usual_bias
        return own.squeeze(-1) + places + self.usual_level

    def _signals(self, items: Items, rows: Rows) -> Signals:
        """An ad says nothing of taste."""
        miss, ad = 1 - lookup(self.rewarded.float(), rows.feedback), rows.ad.float()
        slot, surface, missed = rows.slot.clamp(0, MAX_SLOTS - 1), self.surface(rows.scenario), miss.long()
        real = (1 - ad) * (rows.page >= 0)
        hit = real * (1 - miss)
        heeded = real if self.skips else hit
        usual = self.usual_logits(items, slot, surface).detach().sigmoid()
        group, satisfaction = items.group + self.habits, items.bias[..., 2]
        channels = 2 * surface + missed, rows.feedback + 2 * self.surfaces, group
        felt = [satisfaction * hit]
        if self.ads:
            felt += [ad, ad * (lookup(self.annoyance, slot) - 2 * satisfaction).clamp(max=3).exp()]
        skipped = (heeded - hit) * lookup(self.noticed.exp(), slot)
        return Signals(
            torch.stack([*channels, group + self.groups * (1 + missed)]),
            torch.stack([heeded, heeded, heeded * usual, heeded]),
            [items.vector * hit.unsqueeze(-1), items.vector * skipped.unsqueeze(-1), torch.stack(felt, -1)],
        )

    def _by_page(self, signals: Signals, page: Tensor, pages: int) -> tuple[Tensor, Tensor]:
        """What each of so many pages adds to the counts [2 * groups, pages] and to the tallies."""
        cells = (signals.channels * pages + page).flatten()
        sums = signals.amounts.new_zeros(self.channels * pages).index_add_(
            0, cells, signals.amounts.flatten()
        )
        sums = sums.view(self.channels, pages)
        return sums[-2 * self.groups :], sums[: -self.groups]

    def _latest(self, state: State, items: Items, rows: Rows, pages: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The window, depth and time after rows that fill so many pages [B]."""
        valid = rows.page >= 0
        length = valid.long().sum(1, keepdim=True)
        signed = items.id.float() * lookup(2 * self.rewarded.float() - 1, rows.feedback)
        window = torch.cat([state.window, signed], 1)
        window = window.gather(1, length + torch.arange(WINDOW, device=length.device))
        times = torch.cat([state.time.unsqueeze(1), rows.time], 1)
        paused = valid & (rows.time - times[:, :-1] > self.session_gap)
        resumed = torch.where(paused, rows.page.float(), -state.depth.unsqueeze(1)).amax(1)
        return window, pages - resumed, times.gather(1, length)[:, 0]

    def advance(self, state: State, items: Items, rows: Rows) -> State:
        """The state after further rows, [B, H] with H >= 1, oldest first and padded at the end."""
        pages = (rows.page.amax(1, keepdim=True) + 1).float().unsqueeze(1)  # [B, 1, 1]
        age, present = pages - 1 - rows.page.float().unsqueeze(1), (rows.page >= 0).unsqueeze(1)  # [B, 1, H]
        count_rates, trace_rates = self.count_rates.unsqueeze(1), self.trace_rates.unsqueeze(1)
        signals = self._signals(items, rows)
        channels = age.new_zeros(*rows.page.shape, self.channels).scatter(
            2, signals.channels.permute(1, 2, 0), signals.amounts.permute(1, 2, 0)
        )

        ageing = (self.shifts == pages).float() + self.decaying * self.filter_rates**pages
        arrival = torch.cat([(age == self.shifts[0, :LAGS, None]).float(), count_rates**age], 1)
        aged = state.counts.reshape(-1, 2 * self.groups, FILTERS) @ ageing
        new = (arrival @ channels[..., -2 * self.groups :]).reshape(-1, FILTERS, 2, self.groups)
        counts = aged.reshape(-1, self.groups, COUNTS) + new.permute(0, 3, 2, 1).flatten(2)

        kept, arrival = self.trace_rates**pages, trace_rates**age * present
        tallies = kept * state.tallies + (arrival @ channels[..., : -self.groups]).transpose(1, 2)
        traces = kept * state.traces + (arrival @ torch.cat(signals.traces, 2)).transpose(1, 2)
        return State(counts, tallies, traces, *self._latest(state, items, rows, pages[:, 0, 0]))

    def turn(self, state: State, items: Items, rows: Rows) -> State:
        """The state after one page [B, P]."""
        signals, users = self._signals(items, rows), len(rows.page)
        owner = torch.arange(users, device=rows.page.device).unsqueeze(1)
        new_counts, new_tallies = self._by_page(signals, owner, users)
        new_traces = torch.cat([part.sum(1) for part in signals.traces], 1).T.contiguous()
        before, new = flip(state.counts).view(2, FILTERS, -1), new_counts.view(2, 1, -1)
        decayed = torch.addcmul(new, before[:, LAGS:], self.count_rates.unsqueeze(1))
        counts = torch.cat([new, before[:, : LAGS - 1], decayed], 1).view(COUNTS, self.groups, users)
        rates = self.trace_rates.view(-1, 1, 1)
        tallies = torch.addcmul(new_tallies, flip(state.tallies), rates)
        traces = torch.addcmul(new_traces, flip(state.traces), rates)
        return State(
            *_users_first(counts, tallies, traces),
            *self._latest(state, items, rows, torch.ones_like(state.depth)),
        )

    def scan(self, items: Items, rows: Rows, rank: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Counts, tallies and traces after each page. Rows are flat; `rank` counts a user's pages from 0."""
        signals, pages = self._signals(items, rows), len(rank)
        new_counts, new_tallies = self._by_page(signals, rows.page, pages)
        new_traces = torch.cat(signals.traces, 1)
        new_traces = new_traces.new_zeros(pages, new_traces.shape[1]).index_add(0, rows.page, new_traces)

        lags = torch.arange(LAGS, device=rank.device).unsqueeze(1)
        earlier = pad(new_counts, (LAGS - 1, 0)).view(2, self.groups, -1)
        decayed = RunningSums(self.count_rates, rank)(new_counts).unflatten(1, (2, -1)).transpose(0, 1)
        counts = decayed.new_empty(2, FILTERS, self.groups, pages)
        for lag, known in enumerate((rank >= lags).float()):
            torch.mul(earlier.narrow(2, LAGS - 1 - lag, pages), known, out=counts[:, lag])
        counts[:, LAGS:] = decayed
        sums = RunningSums(self.trace_rates, rank)
        return _users_first(counts.flatten(0, 1), sums(new_tallies), sums(new_traces.T))
