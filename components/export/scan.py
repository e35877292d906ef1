"""The first stage of retrieval from a large catalogue: one pass over it leaves about a thousand items.

The catalogue is laid out in blocks, each within one category. The shortlist holds the best item of every
block, and the best items overall, which can only lie in the blocks with the best winners.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from slatewise.components.agents.agent import Agent
from slatewise.components.agents.exploration import explore
from slatewise.components.agents.policy import BARRED, candidate_count, support
from slatewise.components.model.response import View
from slatewise.data_contracts.trajectories import NO_END

BLOCKS = 1024  # and up to one more for each category


class Shortlist(NamedTuple):
    items: Tensor  # [B, N] eligible and distinct, with 0 in any place
    favour: Tensor  # [B, 1] as in `Offer`
    eligible: Tensor  # [B, 1] in the whole catalogue
    draws: Tensor  # [B, size] of those, uniformly and without replacement; 0 where none was needed or left


class Scan:
    def __init__(self, agent: Agent, catalogue: Tensor) -> None:
        base, self.agent = agent.base, agent
        width = max(-(-len(catalogue) // BLOCKS), 2)
        # Shuffled, since neighbouring ids are often alike, and a block has only one winner.
        catalogue = catalogue[torch.randperm(len(catalogue), generator=torch.Generator().manual_seed(0))]
        group = torch.cat([base.items(part).group for part in catalogue.split(2**16)])
        members = (catalogue[group == number] for number in range(base.space.groups))
        padded = [pad(part, (0, -len(part) % width)) for part in members]
        self.order = pad(torch.cat(padded), (0, width))  # so the last place is always empty
        self.group = base.items(self.order[::width]).group
        self.floor = (self.order == 0) * BARRED
        self.place = torch.full((len(base.items.available),), len(self.order) - 1, dtype=torch.int32)
        self.place[self.order] = torch.arange(len(self.order), dtype=torch.int32)
        self.place[0] = len(self.order) - 1

        def columns(index: Tensor) -> Tensor:
            items = base.items(index)
            click, shown, _ = items.bias.unbind(1)
            click = click + base.leaving.hold(items) * agent.farsighted
            return torch.cat([items.vector.T, click[None], shown[None]])

        self.table = torch.cat([columns(part) for part in self.order.split(2**16)], 1)
        start, end = base.items.available[catalogue].unbind(1)
        dated = pad(catalogue[(start > base.space.end_ms) | (end < NO_END)], (0, 1))
        self.dated = self.place[dated].long()
        self.start, self.end = base.items.available[dated].T.contiguous()

    def __call__(
        self, view: View, barred: Tensor, time: Tensor, share: Tensor, random: Tensor, wanted: Tensor
    ) -> Shortlist:
        """`barred` [B, X] holds item indices. Where `wanted` is 0, nothing is scanned and all is empty."""
        heads = torch.eye(2).expand(time.shape[0], -1, -1)
        leaders = torch.as_tensor(random.shape[1]) + candidate_count(self.agent.size)
        return Shortlist(
            *_scan(
                (self.order, self.table, self.floor, self.dated, self.start, self.end),
                torch.cat([view.queries, heads], 2),
                view.group_logits.index_select(2, self.group).unsqueeze(3),
                self.place[barred].long(),
                time,
                random[:, :, 1],
                (share > 0).long(),
                leaders.clamp(max=len(self.group)),
                wanted,
                torch.tensor([self.agent.caution, BARRED]),
            )
        )


def _draw(free: Tensor, order: Tensor, random: Tensor, count: int) -> Tensor:
    """The first `count` items of a random order of those with a 1 in `free` [blocks, width]."""
    counts, width = free.sum(1), free.shape[1]
    draws, taken = torch.zeros_like(random).long(), torch.zeros_like(random).long() + (order.shape[0] - 1)
    for slot in range(count):
        ends = counts.cumsum(0)
        rank = (random[slot].double() * ends[-1].double()).floor().float().minimum(ends[-1] - 1)
        block = (ends > rank).float().argmax(0, True)
        places = block * width + torch.arange(width)
        row = free.index_select(0, block)[0] * (1 - (places.unsqueeze(1) == taken).float().amax(1))
        place = places.index_select(
            0, (row.cumsum(0) > rank - (ends - counts)[block]).float().argmax(0, True)
        )
        turn = torch.full_like(place, slot)
        draws = draws.scatter(0, turn, order[place] * (ends[-1] > 0).long())
        taken, counts = taken.scatter(0, turn, place), counts.scatter(0, block, (counts[block] - 1).relu())
    return draws


@torch.jit.script_if_tracing  # type: ignore[untyped-decorator]
def _scan(
    layout: tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor],
    queries: Tensor,
    levels: Tensor,
    barred: Tensor,
    time: Tensor,
    random: Tensor,
    exploring: Tensor,
    leaders: Tensor,
    wanted: Tensor,
    constants: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Scores as `policy.consider` does, one request at a time, so memory does not grow with the batch."""
    order, table, padding, dated, start, end = layout
    caution, lowest = constants[0], constants[1]
    batch, blocks, count = time.shape[0], levels.shape[2], int(leaders)
    width = order.shape[0] // blocks
    # The exporter names tensors after variables, so none may share a name with an output of the graph.
    lists = torch.zeros([batch, (count + blocks) * int(wanted)], dtype=torch.long)
    favour, eligible, draws = torch.ones([batch, 1]), torch.zeros([batch, 1]), torch.zeros_like(random).long()
    for row in range(batch * int(wanted)):
        live = (start <= time[row]) & (time[row] <= end)
        closed = torch.cat([barred[row], torch.where(live, dated[-1], dated)])
        floor = padding.scatter(0, closed, lowest.expand_as(closed))
        free = (floor > -1).float().reshape(blocks, -1)
        total = free.sum().reshape(1, 1)
        click, shown = ((queries[row] @ table).reshape(2, blocks, -1) + levels[row]).reshape(2, -1).unbind(0)
        shown = (shown + floor).log_softmax(0)
        scores = (click + support(shown, total[0].clamp(min=1.0)) * caution + floor).reshape(blocks, -1)

        best = scores.amax(1).topk(count)[1]
        inner = scores.index_select(0, best).flatten().topk(count)[1]
        first = (best.unsqueeze(1) * width + torch.arange(width)).flatten().index_select(0, inner)
        winners = torch.arange(blocks) * width + scores.argmax(1)
        places = torch.cat([first, winners])
        new = torch.cat([torch.ones_like(first).float(), 1 - (winners.unsqueeze(1) == first).float().amax(1)])
        kept = new * free.flatten().index_select(0, places)
        mass = (shown.index_select(0, places).exp() * kept).sum() / kept.sum().clamp(min=1.0)

        here = torch.full([1, 1], row, dtype=torch.long)
        listed = (order.index_select(0, places) * kept.long()).unsqueeze(0)
        drawn = _draw(free, order, random[row], random.shape[1] * int(exploring[row])).unsqueeze(0)
        lists = lists.scatter(0, here.expand_as(listed), listed)
        draws = draws.scatter(0, here.expand_as(drawn), drawn)
        favour = favour.scatter(0, here, (mass * total).clamp(min=1e-20))
        eligible = eligible.scatter(0, here, total)
    return lists, favour, eligible, draws


def explore_catalogue(
    ranked: Tensor, found: Shortlist, share: Tensor, random: Tensor
) -> tuple[Tensor, Tensor]:
    """As `explore`, but on item indices and over the whole catalogue.

    An explored slot takes the first draw not yet on the page, which is uniform among all that is left.
    """
    items = torch.cat([found.draws, ranked], 1)
    first = (items.unsqueeze(2) == items.unsqueeze(1)).float().argmax(2)
    listed = (items > 0) & (first == torch.arange(items.shape[1]))
    unlisted = (found.eligible - listed.float().sum(1, keepdim=True)).relu()
    coins = random * torch.tensor([1.0, 0.0])
    places, propensities = explore(first[:, ranked.shape[1] :], listed, share, coins, unlisted)
    return items.gather(1, places), propensities
