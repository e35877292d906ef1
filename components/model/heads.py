"""The smaller heads: engagement, leaving, `value`, the next scenario, and the time to return.

The last three read the response model's features without changing them, so they cannot harm its clicks.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from slatewise.components.model.features import Items, Vocabulary
from slatewise.components.model.runtime import add_constants, lookup, narrow_product, to_back
from slatewise.components.model.space import Space
from slatewise.components.model.state import COUNTS, FILTERS, LAGS, TRACE_RATES
from slatewise.components.model.summary import (
    BURST_SCALE,
    BURSTS,
    EXCESS_LEVELS,
    FATIGUE,
    HIDDEN,
    TOTALS,
    Summary,
)

USUAL_ENGAGEMENT = 2.0  # a logit
MAX_RESTLESSNESS = 4.0
LEAVE_HIDDEN = 32
RECENT = LAGS + 2  # filters: single pages, and the two fastest decays


class EngagementHead(nn.Module):
    """The logit that a user takes up a page at all.

    Without it, a user who may have had enough is simulated as one who clicks half as much, and the lasting
    cost of wearing users out is lost.
    """

    def __init__(self) -> None:
        super().__init__()
        self.by_user = nn.Parameter(torch.zeros(HIDDEN, 1))
        self.by_burst = nn.Parameter(torch.zeros(BURSTS, 1))
        self.level = nn.Parameter(torch.tensor(USUAL_ENGAGEMENT))

    def forward(self, user: Tensor, summary: Summary) -> Tensor:
        shift = user @ self.by_user + summary.totals[:, -BURSTS:] @ (BURST_SCALE * self.by_burst)
        return self.level + shift[:, 0]


class LeaveHead(nn.Module):
    """The logit of leaving after a page.

    It reads nothing that piles up from session to session. Such counts mark users who stay anyway, and a
    policy that raised them would get the credit.
    """

    heeded: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.ads = space.ads
        self.network = nn.Sequential(
            nn.Linear(TOTALS - BURSTS, LEAVE_HIDDEN), nn.ReLU(), nn.Linear(LEAVE_HIDDEN, 1)
        )
        self.by_depth = nn.Parameter(torch.zeros(space.horizon))
        self.mood_effect = nn.Parameter(torch.full((len(TRACE_RATES), 1), 0.4))
        self.excess_effect = nn.Parameter(torch.zeros(len(EXCESS_LEVELS), 1))
        self.fatigue_effect = nn.Parameter(
            torch.tensor([0.01, 0.3, 0.01, 0.01, 0.01, 0.01, 0.05]).unsqueeze(1)
        )
        place = torch.arange(TOTALS - BURSTS)
        add_constants(self, heeded=((place % FILTERS < RECENT) | (place >= COUNTS)).float())

    def restlessness(self, summary: Summary) -> Tensor:
        """How far the state moves the logit; bounded, since rollouts go beyond the log."""
        # Items reach it through one number each, mood: departures are too few to fit whole vectors to.
        counted = summary.totals[:, :-BURSTS] * self.heeded
        shift: Tensor = self.network(counted) - summary.mood @ self.mood_effect
        shift = shift + counted[:, -len(EXCESS_LEVELS) :] @ self.excess_effect
        if self.ads:  # ads never keep a user: agents would seek out any that seemed to by chance
            shift = shift + summary.recent[:, -FATIGUE:] @ self.fatigue_effect.abs()
        return MAX_RESTLESSNESS * (shift[:, 0] / MAX_RESTLESSNESS).tanh()

    def hold(self, items: Items) -> Tensor:
        """How far a click on each item lowers the logit."""
        return items.bias[..., 2] * self.mood_effect.sum()

    def usual(self, depth: Tensor) -> Tensor:
        """After a session's page number `depth`, from 0."""
        return lookup(self.by_depth, depth.clamp(max=len(self.by_depth) - 1))

    def forward(self, summary: Summary, depth: Tensor) -> Tensor:
        """`summary` is the one that follows the page."""
        return self.usual(depth) + self.restlessness(summary)


class ValueHead(nn.Module):
    """The mean of `value` for each kind of feedback that an item may get."""

    def __init__(self, space: Space, width: int) -> None:
        super().__init__()
        self.scale, kinds = space.value_scale, len(space.log.rewards)
        self.items = Vocabulary(space.item_ids, kinds)
        self.by_user = nn.Parameter(torch.zeros(kinds, width))
        self.level = nn.Parameter(torch.zeros(kinds))

    def forward(self, hidden: Tensor, index: Tensor) -> Tensor:
        values = to_back(narrow_product(hidden.detach(), self.by_user / 4))
        return self.scale * (torch.add(values, self.items(index)) + self.level)


class MoveHead(nn.Module):
    """Logits of the next page's scenario, from this one's and from what was just clicked."""

    def __init__(self, space: Space, width: int) -> None:
        super().__init__()
        self.groups, self.surfaces = space.groups, space.surfaces
        self.effects = nn.Parameter(torch.zeros(width, self.surfaces**2))
        self.level = nn.Parameter(torch.zeros(2, self.surfaces, self.surfaces))  # with no click, and with one

    def forward(self, recent: Tensor, surface: Tensor) -> Tensor:
        clicked = (recent[:, : self.groups].sum(1) > 0).long()
        effects = (recent.detach() @ self.effects).view(-1, self.surfaces, self.surfaces)
        return (
            effects[torch.arange(len(surface), device=surface.device), surface] + self.level[clicked, surface]
        )

    def pull(self) -> Tensor:
        """[from, group, to]: how much more than others a click on a category leads to a scenario."""
        effects = self.effects[: self.groups].view(self.groups, self.surfaces, -1).transpose(0, 1)
        effects = effects - effects.mean(2, keepdim=True)
        return effects - effects.mean(1, keepdim=True)


class ReturnHead(nn.Module):
    """After a session: the logit of ever coming back, and the log of the daily rate of doing so."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.effects = nn.Parameter(torch.zeros(width, 2))
        self.level = nn.Parameter(torch.zeros(2))

    def forward(self, recent: Tensor) -> Tensor:
        return self.level + 3 * (recent.detach() @ self.effects / 3).tanh()


def return_losses(logits: Tensor, days: Tensor, returned: Tensor) -> Tensor:
    """Negative log-likelihoods. Someone not back when the log ends may be gone, or may still come."""
    ever, log_rate = logits.unbind(-1)
    waiting = logsigmoid(ever) - log_rate.exp() * days
    return -torch.where(returned, waiting + log_rate, torch.logaddexp(waiting, logsigmoid(-ever)))
