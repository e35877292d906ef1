"""Outcomes besides feedback and leaving: `value`, the next scenario, and the time to return.

Each reads the response model's features without changing them, so none can harm the click predictions.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from slatewise.components.model.features import Vocabulary
from slatewise.components.model.space import Space


class ValueHead(nn.Module):
    """The mean of `value` for each kind of feedback that an item may get."""

    def __init__(self, space: Space, width: int) -> None:
        super().__init__()
        self.scale, kinds = space.value_scale, len(space.log.rewards)
        self.items = Vocabulary(space.item_ids, kinds)
        self.by_user = nn.Parameter(torch.zeros(width, kinds))
        self.level = nn.Parameter(torch.zeros(kinds))

    def forward(self, hidden: Tensor, index: Tensor) -> Tensor:
        values: Tensor = self.level + hidden.detach() @ self.by_user / 4 + self.items(index)
        return self.scale * values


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
