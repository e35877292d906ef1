"""How a user responds to an item: the network behind both UserSim's discriminator and `myopic`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from slatewise.components.model.features import WIDTH, FeatureEncoder, ItemEncoder, Items, Vocabulary
from slatewise.components.model.heads import EngagementHead, LeaveHead, MoveHead, ReturnHead, ValueHead
from slatewise.components.model.runtime import (
    add_constants,
    join,
    lookup,
    narrow_product,
    side_by_side,
    take,
    to_back,
    to_front,
    tracing,
)
from slatewise.components.model.space import MAX_SLOTS, Space
from slatewise.components.model.state import WINDOW, Encoder, Rows, State
from slatewise.components.model.summary import BURST_SCALE, BURSTS, GROUP, HIDDEN, Summariser, Summary

PAIR = 32
MOST_ENCODED = 2**15  # history rows at a time
BID_KNOTS = 4
CROWDING_SCALE = 3  # a lone weight would not get far enough before training stops
CERTAIN = 30.0  # a logit
NO_ITEM = 1e9  # an index that nothing has


class Context(NamedTuple):
    """What a request says besides the history."""

    scenario: Tensor  # [B]
    text: Tensor  # [B, features]
    numbers: Tensor  # [B, features]
    time: Tensor  # [B]


class View(NamedTuple):
    """A state and a request, ready to meet items. Pairs are (being clicked, being shown)."""

    user: Tensor  # [B, HIDDEN]
    queries: Tensor  # [B, 2, WIDTH]
    group_logits: Tensor  # [B, 2, groups]
    groups: Tensor  # [B, groups, GROUP]
    window: Tensor  # [B, WINDOW]
    engagement: Tensor  # [B] the logit that the user takes up the page at all, rather than skip all of it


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
    if_engaged: Tensor  # the same chances, given that the user takes up the page
    worth: Tensor  # the feedback's reward, with that of `value` where the objective counts it
    hidden: Tensor

    @property
    def reward(self) -> Tensor:
        return (self.probs * self.worth).sum(-1)


def _equal(left: Tensor, right: Tensor) -> Tensor:
    """1 or 0. Torch compares into floats several times faster than into booleans."""
    if tracing():
        return (left == right).float()
    return torch.eq(left, right, out=left.new_empty(0))


class ResponseModel(nn.Module):
    rewards: Tensor
    recency: Tensor
    slot_effect: Tensor  # the clicks of each slot, over those of the first
    near_effect: Tensor  # and with a neighbour of the same category beside, and above or below, over none
    payout: Tensor  # an ad's revenue over its bid, when skipped and when clicked
    bid_knots: Tensor  # where revenue bends: under a second price, high bids pay a lower share
    bid_slopes: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space, self.kinds = space, len(space.log.rewards)
        self.items, self.encoder, self.summarise = ItemEncoder(space), Encoder(space), Summariser(space)
        self.recent_width = self.summarise.recent_width
        self.scenarios = Vocabulary(space.log.scenarios, HIDDEN)
        self.context = FeatureEncoder(space.log.context_features, HIDDEN)
        self.request = nn.Parameter(torch.zeros(4, HIDDEN))
        self.user_out = nn.Linear(HIDDEN, HIDDEN)
        self.queries = nn.Linear(HIDDEN, 2 * (WIDTH + GROUP + 1))
        self.burst_effect = nn.Parameter(torch.zeros(BURSTS, 1))
        self.pair_user = nn.Linear(HIDDEN, PAIR)
        self.pair = nn.Linear(2 * WIDTH + GROUP + 5, PAIR, bias=False)
        self.slots = nn.Parameter(torch.zeros(2 * MAX_SLOTS, PAIR))  # of items, then of ads
        self.crowding = nn.Parameter(torch.zeros(2, 1))
        self.classes = nn.Linear(PAIR, 2 * self.kinds)
        self.leaving, self.returning = LeaveHead(space), ReturnHead(self.recent_width)
        self.moves = MoveHead(space, self.recent_width) if space.several_scenarios else None
        self.values = ValueHead(space, PAIR) if space.value_scale else None
        self.engaging = EngagementHead() if space.log.page_size > 1 else None
        add_constants(
            self,
            recency=torch.tensor([[1.0], [0.9]]) ** torch.arange(WINDOW - 1, -1, -1),
            rewards=torch.tensor(list(space.log.rewards.values())),
        )
        self.register_buffer("slot_effect", torch.ones(space.slots))
        self.register_buffer("near_effect", torch.ones(2))
        self.register_buffer("payout", torch.zeros(2))
        self.register_buffer("bid_knots", torch.zeros(BID_KNOTS))
        self.register_buffer("bid_slopes", torch.zeros(BID_KNOTS))

    def step(self, state: State, index: Tensor, rows: Rows) -> State:
        """The state after one more page."""
        return self.encoder.turn(state, self.items(index), rows)

    def encode(self, index: Tensor, rows: Rows) -> State:
        """Histories go a few at a time, by length, since time and memory grow with their padded size."""
        ends = (rows.page >= 0) * torch.arange(1, index.shape[1] + 1, device=index.device)
        (lengths, order), states = ends.amax(1).sort(stable=True), []
        count = max(MOST_ENCODED // index.shape[1], 1)
        for part, longest in zip(order.split(count), lengths.split(count), strict=True):
            kept = part, slice(max(int(longest[-1]), 1) if index.is_cpu else None)  # a GPU would have to wait
            empty = self.encoder.empty(len(part))
            states.append(self.encoder.advance(empty, self.items(index[kept]), take(rows, kept)))
        return take(join(states), order.argsort())

    def view(self, state: State, summary: Summary, context: Context) -> View:
        # Clamping keeps a request's gap, and so its "new session" flag, within what the log showed.
        gap = (context.time - state.time).float().clamp(*self.space.gap_range_ms)
        known = (state.depth > 0).float()
        surface = self.encoder.surface(context.scenario)
        here = summary.habits.gather(1, torch.stack([2 * surface, 2 * surface + 1], 1))
        pause = [((gap + 1) / (self.space.pace_ms + 1)).log() / 4, (gap > self.encoder.session_gap).float()]
        request = torch.cat([torch.stack(pause, 1) * known.unsqueeze(1), here], 1) @ self.request
        request = request + self.scenarios(context.scenario) + self.context(context.text, context.numbers)
        user = (self.user_out(summary.user) + request).relu()
        queries, weights, level = (
            self.queries(user).reshape(-1, 2, WIDTH + GROUP + 1).split([WIDTH, GROUP, 1], 2)
        )
        groups, bursts = summary.groups.contiguous(), summary.totals[:, -BURSTS:] @ self.burst_effect
        group_logits = weights @ groups.transpose(1, 2) + (level + BURST_SCALE * bursts.unsqueeze(1))
        group_logits = group_logits + torch.stack([summary.liking, 0 * summary.liking], 1)
        window = state.window if self.space.skips else state.window.relu()
        engagement = self.engaging(user, summary) if self.engaging else known + CERTAIN
        return View(user, queries + summary.taste.unsqueeze(1), group_logits, groups, window, engagement)

    def look(self, state: State, context: Context) -> View:
        return self.view(state, self.summarise(state), context)

    def quick_logits(self, view: View, items: Items, head: int) -> Tensor:
        """[B, N] for items [B or 1, N]: of a click (head 0), or of being shown by the logging policy (1)."""
        products = torch.einsum("bd,bnd->bn", view.queries[:, head], items.vector)
        by_group = view.group_logits[:, head].gather(1, items.group.expand_as(products))
        return products + by_group + items.bias[..., head]

    def _repeats(self, window: Tensor, index: Tensor) -> Tensor:
        """[4, ...] how often each item was rewarded, and how often not, in the window and lately."""
        wanted = torch.where(index > 0, index.float(), NO_ITEM).unsqueeze(-1)
        counts = [narrow_product(_equal(window, side), self.recency) for side in (wanted, -wanted)]
        return torch.cat(counts).clamp(max=3)

    def logits(self, view: View, who: Tensor, items: Items, seats: Seats) -> Logits:
        """`who` picks each item's user from the view, and broadcasts against the items."""
        cell = who * self.space.groups + items.group
        match = lookup(view.queries[:, 0], who) * items.vector
        quick = match.sum(-1) + lookup(view.group_logits[:, 0].flatten(), cell) + items.bias[..., 0]
        few = torch.cat([quick.unsqueeze(0), self._repeats(lookup(view.window, who), items.id)])
        parts = items.vector, match, lookup(view.groups.flatten(0, 1), cell), to_back(few)
        user = lookup(self.pair_user(view.user), who.expand_as(cell))
        pair = side_by_side(self.pair.weight, *(part.flatten(0, -2) for part in (user, *parts)))
        slot = seats.slot.clamp(max=MAX_SLOTS - 1)
        seat = lookup(self.slots, slot if seats.ad is None else slot + MAX_SLOTS * seats.ad)
        hidden = (pair.view_as(user) + seat).relu_()
        click = (
            quick if seats.near is None else quick + (seats.near @ (CROWDING_SCALE * self.crowding))[..., 0]
        )
        by_class = (-1, *[1] * click.dim())
        logits = narrow_product(hidden, self.classes.weight) + self.classes.bias.view(by_class)
        logits = logits + click * self.encoder.rewarded.float().repeat(2).view(by_class)
        return Logits(to_back(to_back(torch.stack(logits.split(self.kinds)))), quick, hidden)

    def respond(self, view: View, items: Items, seats: Seats, who: Tensor | None = None) -> Response:
        """To items [B, ...], given that they are real: looking unfamiliar costs an item no clicks."""
        if who is None:
            who = torch.arange(view.user.shape[0], device=view.user.device)
            who = who.view(-1, *[1] * (items.id.dim() - 1))
        logits, worth = self.logits(view, who, items, seats), self.rewards
        if self.values is not None and self.space.log.objective.value:
            worth = self.space.log.objective.value * self.values(logits.hidden, items.id) + worth
        # A softmax over a short last dimension is ten times slower.
        probs = if_engaged = to_front(logits.classes[..., 0, :]).softmax(0)
        if self.engaging:
            chance = lookup(view.engagement.sigmoid(), who)
            probs = torch.cat([probs[:1] * chance + (1 - chance), probs[1:] * chance])
        return Response(to_back(probs), to_back(if_engaged), worth, logits.hidden)

    def click(self, response: Response) -> Tensor:
        """The chance of rewarded feedback."""
        return (response.probs * self.encoder.rewarded.float()).sum(-1)

    def revenue(self, click: Tensor, bid: Tensor) -> Tensor:
        """What an ad is expected to earn, weighted as the objective says."""
        price = (bid + bid.unsqueeze(-1).minimum(self.bid_knots) @ self.bid_slopes).relu()
        return (
            self.space.log.objective.revenue * price * (self.payout[0] * (1 - click) + self.payout[1] * click)
        )
