"""The user's state: counts and taste traces that decay page by page, and the latest rows.

The state is linear in the history. So one function, `advance`, both encodes a whole history and
steps a rollout, and a scan gives the state before every page of a batch for training.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from slatewise.components.model.features import BIASES, WIDTH, Items
from slatewise.components.model.runtime import add_constants, lookup, one_hot
from slatewise.components.model.space import MAX_SLOTS, Space

LAGS = 10  # pages counted one by one
COUNT_RATES = (0.7, 0.9, 0.97, 0.995)
TRACE_RATES = (0.0, 0.7, 0.98)
FILTERS = LAGS + len(COUNT_RATES)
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
    counts: Tensor  # [B, 2 * groups, FILTERS] rewarded and other rows, by category
    traces: Tensor  # [B, rates, D] item vectors, scenarios, feedback kinds, mood and ads
    window: Tensor  # [B, WINDOW] item indices, oldest first: positive if rewarded, else negative; 0 if none
    depth: Tensor  # [B] pages since the last pause longer than the session gap
    time: Tensor  # [B] of the last page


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
        self.session_gap = space.log.session_gap_ms
        self.habits = 2 * self.surfaces + self.kinds
        self.noticed = nn.Parameter(torch.zeros(MAX_SLOTS, 1))  # how much a skip says, by slot
        self.annoyance = nn.Parameter(torch.zeros(MAX_SLOTS, 1))  # the log of an ad's, by slot
        self.usual_item = nn.Parameter(torch.zeros(WIDTH + BIASES, 1))
        self.usual_place = nn.Parameter(torch.zeros(MAX_SLOTS + self.surfaces, 1))
        self.usual_level = nn.Parameter(torch.zeros(1))
        self.ads, self.skips = space.ads, space.skips
        self.widths = [2 * WIDTH, self.habits, 2 * self.groups, 1 + AD_SIGNALS * self.ads]  # of the traces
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
        zeros = self.count_rates.new_zeros
        return State(
            zeros(size, 2 * self.groups, FILTERS),
            zeros(size, len(TRACE_RATES), sum(self.widths)),
            zeros(size, WINDOW),
            zeros(size),
            zeros(size).long(),
        )

    def surface(self, scenario: Tensor) -> Tensor:
        return scenario * (scenario < self.surfaces)

    def usual_logits(self, items: Items, slot: Tensor, scenario: Tensor) -> Tensor:
        """[..., 1] of anyone clicking these items in these places. A click says more where few would."""
        place = lookup(self.usual_place, slot.clamp(max=MAX_SLOTS - 1))
        place = place + lookup(self.usual_place, MAX_SLOTS + self.surface(scenario))
        bias = items.bias.detach()
        own = torch.cat([items.vector.detach(), bias], -1) @ self.usual_item + bias[..., :1]
        return own + place + self.usual_level

    def _signals(self, items: Items, rows: Rows) -> tuple[Tensor, Tensor]:
        """What each row adds to the counts and to the traces. An ad says nothing of taste."""
        missed = (~self.rewarded[rows.feedback]).long()
        miss = missed.float().unsqueeze(-1)
        ad, slot = rows.ad.float().unsqueeze(-1), rows.slot.clamp(0, MAX_SLOTS - 1)
        heeded = 1 - ad if self.skips else (1 - ad) * (1 - miss)
        hit = heeded * (1 - miss)
        category = one_hot(items.group, self.groups)
        usual = self.usual_logits(items, slot, rows.scenario).detach().sigmoid()
        traces = [
            items.vector * hit,
            items.vector * (heeded * miss * lookup(self.noticed.exp(), slot)),
            one_hot(2 * self.surface(rows.scenario) + missed, 2 * self.surfaces) * heeded,
            one_hot(rows.feedback, self.kinds) * heeded,
            category * hit,
            category * (heeded * usual),
            items.bias[..., 2:] * hit,
        ]
        if self.ads:
            traces += [ad, ad * (lookup(self.annoyance, slot) - 2 * items.bias[..., 2:]).clamp(max=3).exp()]
        return one_hot(2 * items.group + missed, 2 * self.groups) * heeded, torch.cat(traces, -1)

    def signed(self, index: Tensor, feedback: Tensor) -> Tensor:
        return torch.where(self.rewarded[feedback], index, -index).float()

    def advance(self, state: State, items: Items, rows: Rows) -> State:
        """The state after further rows, [B, H] with H >= 1, oldest first and padded at the end."""
        valid = rows.page >= 0
        pages = rows.page.amax(1, keepdim=True) + 1  # [B, 1]
        age = (pages - 1 - rows.page).float().unsqueeze(1)  # [B, 1, H]
        elapsed, present = pages.float().unsqueeze(1), valid.float().unsqueeze(1)
        count_rates, trace_rates = self.count_rates.unsqueeze(1), self.trace_rates.unsqueeze(1)
        new_counts, new_traces = self._signals(items, rows)

        ageing = (self.shifts == elapsed).float() + self.decaying * self.filter_rates**elapsed
        arrival = torch.cat([(age == self.shifts[0, :LAGS, None]).float(), count_rates**age], 1) * present
        counts = state.counts @ ageing + new_counts.transpose(1, 2) @ arrival.transpose(1, 2)
        traces = trace_rates**elapsed * state.traces + (trace_rates**age * present) @ new_traces

        length = valid.long().sum(1, keepdim=True)
        window = torch.cat([state.window, self.signed(items.id, rows.feedback)], 1)
        window = window.gather(1, length + torch.arange(WINDOW, device=age.device))
        times = torch.cat([state.time.unsqueeze(1), rows.time], 1)
        paused = valid & (rows.time - times[:, :-1] > self.session_gap)
        resumed = torch.where(paused, rows.page.float(), -state.depth.unsqueeze(1)).amax(1)
        return State(counts, traces, window, pages[:, 0].float() - resumed, times.gather(1, length)[:, 0])

    def scan(self, items: Items, rows: Rows, rank: Tensor) -> tuple[Tensor, Tensor]:
        """Counts and traces after each page. Rows are flat; `rank` counts each user's pages from 0."""

        def decayed(values: Tensor, rates: Tensor) -> Tensor:
            total = values.unsqueeze(1).expand(-1, len(rates), -1)
            for reach in (2**power for power in range(longest.bit_length())):
                share = rates.unsqueeze(1) ** reach * (rank >= reach).view(-1, 1, 1)
                total = torch.addcmul(total, share, total.roll(reach, 0))
            return total

        longest, lags = int(rank.max()), torch.arange(LAGS, device=rank.device)
        counts, traces = (
            signal.new_zeros(len(rank) + 1, signal.shape[1]).index_add(0, rows.page + 1, signal)
            for signal in self._signals(items, rows)
        )
        own = torch.arange(1, len(rank) + 1, device=rank.device).unsqueeze(1)
        lagged = lookup(counts, (own - lags) * (rank.unsqueeze(1) >= lags))
        counts = torch.cat([lagged, decayed(counts[1:], self.count_rates)], 1).transpose(1, 2).contiguous()
        return counts, decayed(traces[1:], self.trace_rates)
