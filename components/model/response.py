"""How a user responds to an item: the network behind both UserSim's discriminator and `myopic`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from slatewise.components.model.features import WIDTH, FeatureEncoder, ItemEncoder, Items, Vocabulary
from slatewise.components.model.heads import MoveHead, ReturnHead, ValueHead
from slatewise.components.model.runtime import add_constants, join, lookup, take
from slatewise.components.model.space import MAX_SLOTS, Space
from slatewise.components.model.state import (
    AD_SIGNALS,
    FILTERS,
    LAGS,
    TRACE_RATES,
    WINDOW,
    Encoder,
    Rows,
    State,
)

HIDDEN = 64
GROUP = 24
PAIR = 32
MAX_RESTLESSNESS = 4.0
COUNTS = 2 * FILTERS
BURST_WIDTHS = range(2, 7)  # pages
BURST_AGES = (1, 3, 5)  # pages
BURST_LEVELS = 8  # clicks
EVEN_ODDS = 1.0  # clicks, real and usual, with which every category starts
MOST_ENCODED = 2**15  # history rows at a time
BID_KNOTS = 4
CROWDING_SCALE = 3  # a lone weight would not get far enough before training stops
NO_ITEM = 1e9  # an index that nothing has
BURSTS = len(BURST_WIDTHS) * len(BURST_AGES) * BURST_LEVELS
BURST_SCALE = 3  # rare features get few steps, so each step goes further
EXCESS_LEVELS = (1.0, 1.5, 2.0, 3.0)  # of a category's fastest-decaying click count
TOTALS = COUNTS + 2 + len(EXCESS_LEVELS) + BURSTS
FATIGUE = AD_SIGNALS * len(TRACE_RATES) + 1


class Context(NamedTuple):
    """What a request says besides the history."""

    scenario: Tensor  # [B]
    text: Tensor  # [B, features]
    numbers: Tensor  # [B, features]
    time: Tensor  # [B]


class Summary(NamedTuple):
    """A state as the network sees it."""

    user: Tensor  # [B, HIDDEN]
    taste: Tensor  # [B, WIDTH]
    groups: Tensor  # [B, groups, GROUP]
    liking: Tensor  # [B, groups] from clicks against those of anyone shown the same
    pooled: Tensor  # [B, 2 * GROUP] over the groups
    counts: Tensor  # [B, groups, COUNTS]
    totals: Tensor  # [B, TOTALS] counts over all categories, the session's depth, excess and bursts
    mood: Tensor  # [B, rates] how satisfying the recent clicks were
    recent: Tensor  # [B, `recent_width`] clicks by category, on the last page and lately; habits; ad fatigue


class View(NamedTuple):
    """A state and a request, ready to meet items. Pairs are (being clicked, being shown)."""

    user: Tensor  # [B, HIDDEN]
    queries: Tensor  # [B, 2, WIDTH]
    group_logits: Tensor  # [B, 2, groups]
    groups: Tensor  # [B, groups, GROUP]
    window: Tensor  # [B, WINDOW]


class Seats(NamedTuple):
    """Where items are shown. Each field broadcasts against the items."""

    slot: Tensor
    ad: Tensor | None = None  # 1 for an ad
    near: Tensor | None = None  # [..., 2] neighbours of the same category


class Logits(NamedTuple):
    classes: Tensor  # [..., 2, kinds] of feedback, real half first
    quick: Tensor  # the click logit that they refine
    hidden: Tensor


class Response(NamedTuple):
    """By kind of feedback, in the last dimension."""

    probs: Tensor
    worth: Tensor  # the feedback's reward, with that of `value` where the objective counts it
    hidden: Tensor

    @property
    def reward(self) -> Tensor:
        return (self.probs * self.worth).sum(-1)


class ResponseModel(nn.Module):
    rewards: Tensor
    recency: Tensor
    boxes: Tensor
    burst_floors: Tensor
    squash: Tensor
    excess_levels: Tensor
    slot_effect: Tensor  # the clicks of each slot, over those of the first
    near_effect: Tensor  # and with a neighbour of the same category beside, and above or below, over none
    payout: Tensor  # an ad's revenue over its bid, when skipped and when clicked
    bid_knots: (
        Tensor  # where revenue bends against the bid: under a second price, high bids pay a lower share
    )
    bid_slopes: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space
        self.items = ItemEncoder(space)
        self.encoder = Encoder(space)
        self.kinds = len(space.log.rewards)
        tastes = len(TRACE_RATES) * 2 * WIDTH
        self.group_in = nn.Linear(COUNTS, GROUP)
        self.group_liking = nn.Linear(4, GROUP, bias=False)
        self.liking_effect = nn.Parameter(torch.tensor([0.0, 0.7, 0.0, 0.0]).unsqueeze(1))
        self.group_totals = nn.Linear(COUNTS + 2, GROUP, bias=False)
        self.burst_effect = nn.Parameter(torch.zeros(BURSTS, 1))
        self.excess_effect = nn.Parameter(torch.zeros(len(EXCESS_LEVELS), 1))
        self.mood_effect = nn.Parameter(torch.full((len(TRACE_RATES), 1), 0.4))
        self.group_out = nn.Linear(GROUP, GROUP)
        self.user_in = nn.Linear(2 * GROUP + TOTALS + tastes + self.encoder.habits, HIDDEN)
        self.taste_mix = nn.Parameter(
            torch.tensor([0.0, 0.0, 0.3, -0.1, 1.0, -1.0]).unsqueeze(1).repeat(1, WIDTH)
        )
        self.scenarios = Vocabulary(space.log.scenarios, HIDDEN)
        self.context = FeatureEncoder(space.log.context_features, HIDDEN)
        self.request = nn.Parameter(torch.zeros(4, HIDDEN))
        self.user_out = nn.Linear(HIDDEN, HIDDEN)
        self.queries = nn.Linear(HIDDEN, 2 * (WIDTH + GROUP + 1))
        self.pair_user = nn.Linear(HIDDEN, PAIR)
        self.pair = nn.Linear(2 * WIDTH + GROUP + 5, PAIR, bias=False)
        self.slots = nn.Parameter(torch.zeros(2 * MAX_SLOTS, PAIR))  # of items, then of ads
        self.crowding = nn.Parameter(torch.zeros(2, 1))
        self.classes = nn.Linear(PAIR, 2 * self.kinds)
        self.leaving = nn.Sequential(
            nn.Linear(2 * GROUP + TOTALS - BURSTS, PAIR), nn.ReLU(), nn.Linear(PAIR, 1)
        )
        self.leaving_by_depth = nn.Parameter(torch.zeros(space.horizon, 1))
        self.recent_width = 2 * space.groups + self.encoder.habits + FATIGUE * space.ads
        self.fatigue_in = nn.Parameter(torch.zeros(FATIGUE, HIDDEN))
        self.fatigue_effect = nn.Parameter(
            torch.tensor([0.01, 0.3, 0.01, 0.01, 0.01, 0.01, 0.05]).unsqueeze(1)
        )
        self.returning = ReturnHead(self.recent_width)
        self.moves = MoveHead(space, self.recent_width) if space.several_scenarios else None
        self.values = ValueHead(space, PAIR) if space.value_scale else None
        lag, age = torch.arange(LAGS), torch.arange(max(BURST_AGES)).unsqueeze(1)
        add_constants(
            self,
            recency=torch.tensor([[1.0], [0.9]]) ** torch.arange(WINDOW - 1, -1, -1),
            boxes=torch.stack([(age <= lag) & (lag < age + width) for width in BURST_WIDTHS], 1)
            .flatten(0, 1)
            .float(),
            burst_floors=torch.arange(1.0, BURST_LEVELS + 1).unsqueeze(1),
            excess_levels=torch.tensor(EXCESS_LEVELS),
            squash=(torch.arange(COUNTS) % FILTERS >= LAGS) * 0.2,
            rewards=torch.tensor(list(space.log.rewards.values())),
        )
        self.register_buffer("slot_effect", torch.ones(space.slots))
        self.register_buffer("near_effect", torch.ones(2))
        self.register_buffer("payout", torch.zeros(2))
        self.register_buffer("bid_knots", torch.zeros(BID_KNOTS))
        self.register_buffer("bid_slopes", torch.zeros(BID_KNOTS))

    def step(self, state: State, index: Tensor, rows: Rows) -> State:
        return self.encoder.advance(state, self.items(index), rows)

    def encode(self, index: Tensor, rows: Rows) -> State:
        """Histories go a few at a time, by length, since time and memory grow with their padded size."""
        ends = (rows.page >= 0) * torch.arange(1, index.shape[1] + 1, device=index.device)
        (lengths, order), states = ends.amax(1).sort(stable=True), []
        count = max(MOST_ENCODED // index.shape[1], 1)
        for part, longest in zip(order.split(count), lengths.split(count), strict=True):
            kept = part, slice(max(int(longest[-1]), 1) if index.is_cpu else None)  # a GPU would have to wait
            states.append(self.step(self.encoder.empty(len(part)), index[kept], take(rows, kept)))
        return take(join(states), order.argsort())

    def _bursts(self, counts: Tensor) -> Tensor:
        """Whether any one category lately got at least so many clicks within so many pages.

        Satiety often sets in at a threshold, which a network learns too slowly from raw counts when the
        log rarely crosses it.
        """
        # With the batch last, each maximum runs over whole rows of memory.
        peaks = (
            (self.boxes @ counts[:, :, :LAGS].permute(2, 1, 0).flatten(1))
            .view(max(BURST_AGES), len(BURST_WIDTHS), self.space.groups, -1)
            .amax(2)
        )
        peaks = torch.cat([peaks[:age].amax(0) for age in BURST_AGES])
        return (peaks.unsqueeze(1) - self.burst_floors).clamp(0, 1).flatten(0, 1).T

    def summarise(self, state: State) -> Summary:
        raw = state.counts.reshape(-1, self.space.groups, COUNTS)
        counts = raw / (1 + self.squash * raw)  # single pages stay linear, so their sums are easy to learn
        depth = state.depth.clamp(max=self.space.horizon).unsqueeze(1)
        totals = torch.cat([raw.sum(1).log1p(), depth.log1p() / 2, depth / self.space.horizon], 1)
        vectors, habits, evidence, felt = state.traces.split(self.encoder.widths, 2)
        clicks, usual = (evidence[:, 1:].transpose(1, 2) + EVEN_ODDS).log().chunk(2, 1)
        liking = torch.cat([clicks - usual, usual], 2)
        groups = self.group_in(counts) + self.group_liking(liking) + self.group_totals(totals).unsqueeze(1)
        groups = self.group_out(groups.relu()).relu()
        excess = (raw[:, :, LAGS : LAGS + 1] - self.excess_levels).relu().sum(1)
        totals = torch.cat([totals, excess, self._bursts(raw)], 1)

        seen = habits[:, :, : -self.kinds].reshape(-1, len(TRACE_RATES), self.space.surfaces, 2).sum(2)
        tastes = vectors.reshape(-1, 2 * len(TRACE_RATES), WIDTH) / (1 + seen).flatten(1).unsqueeze(2)
        peak = groups.max(1)[0] if groups.requires_grad else groups.amax(1)  # each is the faster there
        pooled = torch.cat([peak, groups.mean(1)], 1)
        recent = [counts[:, :, 0], counts[:, :, LAGS + 1], habits[:, -1].log1p()]
        user = self.user_in(torch.cat([pooled, totals, tastes.flatten(1), recent[-1]], 1))
        if self.space.ads:  # the last term lets an ad annoy more after other ads
            ads = (felt[:, :, 1:] * (1 - self.encoder.trace_rates.unsqueeze(1))).flatten(1)
            recent.append(
                torch.cat([ads, ads[:, 1:2] * (ads[:, 2:3] / (1 - TRACE_RATES[1]) - ads[:, :1])], 1)
            )
            user = user + recent[-1] @ self.fatigue_in
        taste = (tastes * self.taste_mix).sum(1)
        return Summary(
            user.relu(),
            taste,
            groups,
            (liking @ self.liking_effect)[..., 0],
            pooled,
            counts,
            totals,
            felt[..., 0],
            torch.cat(recent, 1),
        )

    def view(self, state: State, summary: Summary, context: Context) -> View:
        # Clamping keeps a request's gap, and so its "new session" flag, within what the log showed.
        gap = (context.time - state.time).float().clamp(*self.space.gap_range_ms)
        known = (state.depth > 0).float()
        surface = self.encoder.surface(context.scenario)
        here = state.traces[:, -1, 2 * WIDTH :]
        here = here.gather(1, torch.stack([2 * surface, 2 * surface + 1], 1))
        pause = [((gap + 1) / (self.space.pace_ms + 1)).log() / 4, (gap > self.encoder.session_gap).float()]
        request = torch.cat([torch.stack(pause, 1) * known.unsqueeze(1), here.log1p()], 1) @ self.request
        request = request + self.scenarios(context.scenario) + self.context(context.text, context.numbers)
        user = (self.user_out(summary.user) + request).relu()
        queries, weights, level = (
            self.queries(user).reshape(-1, 2, WIDTH + GROUP + 1).split([WIDTH, GROUP, 1], 2)
        )
        group_logits = (summary.groups @ weights.transpose(1, 2)).transpose(1, 2) + level
        group_logits = (
            group_logits + (summary.totals[:, -BURSTS:] @ self.burst_effect).unsqueeze(1) * BURST_SCALE
        )
        group_logits = group_logits + torch.stack([summary.liking, 0 * summary.liking], 1)
        window = state.window if self.space.skips else state.window.relu()
        return View(user, queries + summary.taste.unsqueeze(1), group_logits, summary.groups, window)

    def look(self, state: State, context: Context) -> View:
        return self.view(state, self.summarise(state), context)

    def quick_logits(self, view: View, items: Items, head: int) -> Tensor:
        """[B, N] for items [B or 1, N]: of a click (head 0), or of being shown by the logging policy (1)."""
        products = torch.einsum("bd,bnd->bn", view.queries[:, head], items.vector)
        by_group = view.group_logits[:, head].gather(1, items.group.expand_as(products))
        return products + by_group + items.bias[..., head]

    def logits(self, view: View, who: Tensor, items: Items, seats: Seats) -> Logits:
        """`who` picks each item's user from the view, and broadcasts against the items."""
        cell = who * self.space.groups + items.group
        match = lookup(view.queries[:, 0], who) * items.vector
        quick = match.sum(-1, keepdim=True) + lookup(view.group_logits[:, 0].reshape(-1, 1), cell)
        quick = quick + items.bias[..., :1]
        window = lookup(view.window, who)
        wanted = torch.where(items.id > 0, items.id.float(), NO_ITEM).unsqueeze(-1)
        # Subtracting is several times faster than comparing and casting.
        others = (linear((window - side).abs_().clamp_(max=1), self.recency) for side in (wanted, -wanted))
        repeats = [(self.recency.sum(1) - count).clamp(max=3) for count in others]
        pair = torch.cat([items.vector, match, lookup(view.groups.flatten(0, 1), cell), quick, *repeats], -1)
        hidden = self.pair(pair) + lookup(self.pair_user(view.user), who)
        slot = seats.slot.clamp(max=MAX_SLOTS - 1)
        hidden = (
            hidden + lookup(self.slots, slot if seats.ad is None else slot + MAX_SLOTS * seats.ad)
        ).relu()
        click = quick if seats.near is None else quick + seats.near @ (CROWDING_SCALE * self.crowding)
        logits = self.classes(hidden) + click * self.encoder.rewarded.repeat(2)
        return Logits(torch.stack(logits.split(self.kinds, -1), -2), quick[..., 0], hidden)

    def respond(self, view: View, items: Items, seats: Seats, who: Tensor | None = None) -> Response:
        """To items [B, ...], given that they are real: looking unfamiliar costs an item no clicks."""
        if who is None:
            who = torch.arange(view.user.shape[0], device=view.user.device)
            who = who.view(-1, *[1] * (items.id.dim() - 1))
        logits, worth = self.logits(view, who, items, seats), self.rewards
        if self.values is not None and self.space.log.objective.value:
            worth = worth + self.space.log.objective.value * self.values(logits.hidden, items.id)
        # A softmax over a short last dimension is ten times slower.
        return Response(
            logits.classes[..., 0, :].transpose(0, -1).softmax(0).transpose(0, -1), worth, logits.hidden
        )

    def click(self, response: Response) -> Tensor:
        """The chance of rewarded feedback."""
        # With a column, since ONNX Runtime multiplies by a vector one row at a time.
        return (response.probs @ self.encoder.rewarded.float().unsqueeze(1)).squeeze(-1)

    def revenue(self, click: Tensor, bid: Tensor) -> Tensor:
        """What an ad is expected to earn, weighted as the objective says."""
        price = (bid + bid.unsqueeze(-1).minimum(self.bid_knots) @ self.bid_slopes).relu()
        return (
            self.space.log.objective.revenue * price * (self.payout[0] * (1 - click) + self.payout[1] * click)
        )

    def restlessness(self, summary: Summary) -> Tensor:
        """How far the state moves the logit of leaving; bounded, since rollouts go beyond the log."""
        # Items reach it through one number each, mood: departures are too few to fit whole vectors to.
        counted = torch.cat([summary.pooled, summary.totals[:, :-BURSTS]], 1)
        shift: Tensor = self.leaving(counted) - summary.mood @ self.mood_effect
        shift = shift + counted[:, -len(EXCESS_LEVELS) :] @ self.excess_effect
        if self.space.ads:  # ads never keep a user: agents would seek out any that seemed to by chance
            shift = shift + summary.recent[:, -FATIGUE:] @ self.fatigue_effect.abs()
        return MAX_RESTLESSNESS * (shift[:, 0] / MAX_RESTLESSNESS).tanh()

    def leave_logits(self, summary: Summary, depth: Tensor) -> Tensor:
        """Of leaving after a session's page number `depth` (from 0), given the summary that follows it."""
        by_depth = lookup(self.leaving_by_depth, depth.clamp(max=self.space.horizon - 1))
        return by_depth[:, 0] + self.restlessness(summary)
