"""The network that reads a state. It works on [features, ..., users], which is how a state lies in memory."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from slatewise.components.model.features import WIDTH
from slatewise.components.model.runtime import add_constants, flip, side_by_side
from slatewise.components.model.space import Space
from slatewise.components.model.state import AD_SIGNALS, COUNTS, FILTERS, LAGS, TRACE_RATES, State

HIDDEN = 64
GROUP = 16
LIKING = 4  # a category's clicks over the usual ones, and the usual ones, at two rates
EVEN_ODDS = 1.0  # clicks, real and usual, with which every category starts
BURST_WIDTHS = range(2, 7)  # pages
BURST_AGES = (1, 3, 5)  # pages
BURST_LEVELS = 8  # clicks
BURSTS = len(BURST_WIDTHS) * len(BURST_AGES) * BURST_LEVELS
BURST_SCALE = 3  # of their weights: rare features get few steps, so each step goes further
EXCESS_LEVELS = (1.0, 1.5, 2.0, 3.0)  # of a category's fastest-decaying click count
TOTALS = COUNTS + 2 + len(EXCESS_LEVELS) + BURSTS
FATIGUE = AD_SIGNALS * len(TRACE_RATES) + 1


class Summary(NamedTuple):
    """A state as the network sees it."""

    user: Tensor  # [B, HIDDEN]
    taste: Tensor  # [B, WIDTH]
    groups: Tensor  # [B, groups, GROUP]
    liking: Tensor  # [B, groups] from clicks against those of anyone shown the same
    counts: Tensor  # [B, groups, COUNTS]
    totals: Tensor  # [B, TOTALS] counts over all categories, the session's depth, excess and bursts
    mood: Tensor  # [B, rates] how satisfying the latest clicks were, and the earlier ones on average
    recent: Tensor  # [B, `recent_width`] clicks by category, on the last page and lately; habits; ad fatigue
    habits: Tensor  # [B, 2 * surfaces] rewarded and other rows in each scenario


class Summariser(nn.Module):
    boxes: Tensor
    burst_floors: Tensor
    excess_levels: Tensor
    squash: Tensor
    trace_shares: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.groups, self.surfaces = space.groups, space.surfaces
        self.horizon, self.ads = space.horizon, space.ads
        self.habits, tastes = 2 * space.surfaces + len(space.log.rewards), 2 * len(TRACE_RATES)
        self.recent_width = 2 * space.groups + self.habits + FATIGUE * space.ads
        self.group_in = nn.Linear(COUNTS + LIKING, GROUP, bias=False)
        self.group_totals = nn.Linear(COUNTS + 2, GROUP)
        self.group_out = nn.Linear(GROUP, GROUP)
        self.liking_effect = nn.Parameter(torch.tensor([[0.0, 0.7, 0.0, 0.0]]))
        self.user_in = nn.Linear(2 * GROUP + tastes * WIDTH + TOTALS + self.habits, HIDDEN)
        self.taste_mix = nn.Parameter(
            torch.tensor([0.0, 0.0, 0.3, -0.1, 1.0, -1.0]).view(-1, 1, 1).repeat(1, WIDTH, 1)
        )
        self.fatigue_in = nn.Parameter(torch.zeros(FATIGUE, HIDDEN))
        lag, age = torch.arange(LAGS), torch.arange(max(BURST_AGES)).unsqueeze(1)
        boxes = torch.stack([(age <= lag) & (lag < age + width) for width in BURST_WIDTHS], 1)
        add_constants(
            self,
            boxes=boxes.flatten(0, 1).float(),
            burst_floors=torch.arange(1.0, BURST_LEVELS + 1).unsqueeze(1),
            excess_levels=torch.tensor(EXCESS_LEVELS).view(-1, 1, 1),
            squash=((torch.arange(COUNTS) % FILTERS >= LAGS) * 0.2).view(-1, 1, 1),
            trace_shares=1 - torch.tensor(TRACE_RATES).view(-1, 1, 1),
        )

    def _bursts(self, counts: Tensor) -> Tensor:
        """Whether any one category lately got at least so many clicks within so many pages.

        Satiety often sets in at a threshold, which a network learns too slowly from raw counts when the
        log rarely crosses it.
        """
        sums = self.boxes @ counts[:LAGS].flatten(1)
        peaks = sums.view(max(BURST_AGES), len(BURST_WIDTHS), self.groups, -1).amax(2)
        peaks = torch.cat([peaks[:age].amax(0) for age in BURST_AGES])
        return (peaks.unsqueeze(1) - self.burst_floors).clamp_(0, 1).flatten(0, 1)

    def _groups(self, counts: Tensor, liking: Tensor, totals: Tensor) -> Tensor:
        """[groups, B, GROUP] from one small network that all categories share."""
        hidden = self.group_in(torch.cat([counts, liking]).flatten(1).T).view(self.groups, -1, GROUP)
        hidden = (hidden + self.group_totals(totals.T)).relu_()
        groups: Tensor = self.group_out(hidden.view(-1, GROUP)).relu_()
        return groups.view(self.groups, -1, GROUP)

    def _fatigue(self, felt: Tensor) -> Tensor:
        """[FATIGUE, B]. The last term lets an ad annoy more after other ads."""
        ads = (felt[:, 1:] * self.trace_shares).flatten(0, 1)
        return torch.cat([ads, ads[1:2] * (ads[2:3] / (1 - TRACE_RATES[1]) - ads[:1])])

    def forward(self, state: State) -> Summary:
        raw, rates = flip(state.counts), len(TRACE_RATES)
        # Single pages stay linear, so their sums are easy to learn.
        counts = raw / torch.addcmul(raw.new_ones(()), self.squash, raw)
        depth = state.depth.clamp(max=self.horizon).unsqueeze(0)
        totals = torch.cat([raw.sum(1).log1p(), depth.log1p() / 2, depth / self.horizon])
        habits, evidence = flip(state.tallies).split([self.habits, 2 * self.groups], 1)
        usual, clicks = (evidence[1:] + EVEN_ODDS).log().split(self.groups, 1)
        liking = torch.cat([clicks - usual, usual])
        groups = self._groups(counts, liking, totals)
        peak = groups.max(0)[0] if groups.requires_grad else groups.amax(0)  # each is the faster there
        pooled = torch.cat([peak, groups.sum(0) / self.groups], 1)
        excess = (raw[LAGS] - self.excess_levels).relu_().sum(1)
        totals = torch.cat([totals, excess, self._bursts(raw)])

        vectors, felt = flip(state.traces).split([2 * WIDTH, 1 + AD_SIGNALS * self.ads], 1)
        seen = habits[:, : 2 * self.surfaces].reshape(rates, self.surfaces, 2, 1, -1).sum(1)
        tastes = (vectors.reshape(rates, 2, WIDTH, -1) / (1 + seen)).flatten(0, 1)
        settled = habits[-1].log1p()
        recent = [counts[0], counts[LAGS + 1], settled]
        parts = pooled, tastes.flatten(0, 1).T, totals.T, settled.T
        user = side_by_side(self.user_in.weight, self.user_in.bias, *parts)
        if self.ads:
            recent.append(self._fatigue(felt))
            user = user + recent[-1].T @ self.fatigue_in
        return Summary(
            user.relu(),
            (tastes * self.taste_mix).sum(0).T,
            groups.transpose(0, 1),
            (self.liking_effect @ liking.flatten(1)).view(self.groups, -1).T,
            counts.permute(2, 1, 0),
            totals.T,
            torch.cat([felt[:-1, 0], felt[-1:, 0] / (1 + seen[-1, 0])]).T,
            torch.cat(recent).T,
            settled[: 2 * self.surfaces].T,
        )
