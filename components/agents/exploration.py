"""Random choices in place of a policy's own, with their propensities."""

import torch
from torch import Tensor

NOTHING = torch.zeros(())


def explore_ads(option: Tensor, allowed: Tensor, share: Tensor, random: Tensor) -> tuple[Tensor, Tensor]:
    """With chance `share`, draw anew: no ad a third of the time, else any of `allowed` [B, A, slots]."""
    weights = allowed.float().flatten(1)
    weights = torch.cat([weights.sum(1, keepdim=True).clamp(min=1) / 2, weights], 1)
    total = weights.sum(1, keepdim=True)
    drawn = (weights.cumsum(1) > random[:, 1:].clamp(max=1 - 1e-6) * total).float().argmax(1)
    taken = torch.where(random[:, 0] < share, drawn, option)
    chance = (weights / total).gather(1, taken.unsqueeze(1))[:, 0]
    return taken, share * chance + (1 - share) * (taken == option).float()


@torch.jit.script_if_tracing  # type: ignore[untyped-decorator]
def explore(
    ranked: Tensor, allowed: Tensor, share: Tensor, random: Tensor, unlisted: Tensor = NOTHING
) -> tuple[Tensor, Tensor]:
    """Give each slot, with chance `share`, to a uniformly drawn item; returns places and their propensities.

    A slot that is not explored takes the best ranked item not yet on the page. Where nothing is left, the
    propensity is 0. TorchScript compiles this function, so that the exported loop fits any page size.
    `unlisted` [B, 1] counts eligible items beyond `allowed`, where the caller has drawn among all of them.
    """
    free = allowed.float()
    places = ranked.clone()
    propensities = free.gather(1, ranked)
    share = share.unsqueeze(1)
    for slot in range(ranked.shape[1] * int(share.max() > 0)):
        left = free.sum(1, keepdim=True) + unlisted
        greedy = ranked.gather(1, free.gather(1, ranked).argmax(1, keepdim=True))
        drawn = (
            (free.cumsum(1) > (random[:, slot, 1:] * left).floor().minimum(left - 1)).float().argmax(1, True)
        )
        place = torch.where(random[:, slot, :1] < share, drawn, greedy)
        chance = (share / left.clamp(min=1) + (1 - share) * (place == greedy).float()) * (left > 0).float()
        column = torch.full_like(place, slot)
        places, propensities = places.scatter(1, column, place), propensities.scatter(1, column, chance)
        free = free.scatter(1, place, torch.zeros_like(left))
    return places, propensities
