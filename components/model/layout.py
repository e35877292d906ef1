"""Where things stand on a page: neighbours in the grid, and the slots that an ad can take."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def neighbours(group: Tensor, columns: int) -> Tensor:
    """[B, cells, 2]: how many items beside, and above or below, share each cell's category (0 is none)."""
    cells, padded = group.shape[1], pad(group, (columns, columns))
    column = torch.arange(cells, device=group.device) % columns

    def alike(step: int) -> Tensor:
        return (padded[:, columns + step : columns + step + cells] == group).float()

    beside = alike(-1) * (column > 0) + alike(1) * (column < columns - 1)
    return torch.stack([beside, alike(-columns) + alike(columns)], 2) * (group > 0).unsqueeze(2)


def ad_option(place: Tensor, slot: Tensor, size: int) -> Tensor:
    """Option 0 is no ad. Then come the `size + 1` slots of each ad on offer in turn."""
    return 1 + place * (size + 1) + slot


def chosen_ad(option: Tensor, ads: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each [B, 1]: the entry of `ads` [B, A] or 0 for none, its place there, and its slot."""
    rest = (option.unsqueeze(1) - 1).clamp(min=0)
    place = rest // (size + 1)
    return ads.gather(1, place) * (option > 0).unsqueeze(1), place, rest % (size + 1)


def insert_ad(page: Tensor, ad: Tensor, slot: Tensor) -> tuple[Tensor, Tensor]:
    """The page [B, P + 1] as displayed, and the slot of each of its items and, last, of the ad.

    An ad beyond the end of a short page follows its last item.
    """
    size, own = page.shape[1], torch.arange(page.shape[1], device=page.device)
    slot = torch.where(ad > 0, slot.minimum((page > 0).sum(1, keepdim=True)), size)
    slots = torch.cat([own + (own >= slot), slot], 1)
    return torch.empty_like(slots).scatter(1, slots, torch.cat([page, ad], 1)), slots
