"""Correct a simulated return by the judge's errors on the held-out rows most like the policy's own.

A small classifier tells the policy's simulated slots from logged ones. Its odds weight the logged rows
toward the policy, as in marginalised importance sampling, and also show where the log has nothing alike.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from slatewise.components.evaluation.estimators import Estimate, clustered_ratio
from slatewise.components.evaluation.judge import RARE, HeldOut, Played, Slots

STEPS = 120
MAX_WEIGHT = 100.0
MAX_ODDS = 1000.0  # a kind of slot this much commoner under the policy than in the log is not covered


class Correction(NamedTuple):
    reward: Estimate  # what errors in predicted feedback add to the return per session
    leaving: Estimate  # and errors in predicted leaving
    unsupported: float  # the share of the policy's slots that the log does not cover
    effective_rows: float
    distance: float  # total variation between the policy's slots and the log's, from 0 to 1


def _log_odds(ours: Tensor, weight: Tensor, logged: Tensor) -> tuple[Tensor, Tensor]:
    both = torch.cat([ours, logged])
    ours, logged = ((part - both.mean(0)) / both.std(0).clamp(min=1e-3) for part in (ours, logged))
    with torch.enable_grad():
        network = nn.Sequential(nn.Linear(ours.shape[1], 24), nn.Tanh(), nn.Linear(24, 1))
        optimizer = torch.optim.Adam(network.parameters(), fused=True)
        draws = weight.multinomial(STEPS * 256, replacement=True).view(STEPS, -1)
        for step, drawn in enumerate(draws):
            optimizer.param_groups[0]["lr"] = 0.04 * (1 - step / STEPS)
            others = logged[torch.randint(len(logged), (512,))]
            loss = softplus(-network(ours[drawn])).mean() + softplus(network(others)).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return network(ours)[:, 0], network(logged)[:, 0]


def correct(played: Played, held_out: HeldOut, logged_share: Tensor, leave_reward: float) -> Correction:
    """`logged_share` is each item's share of all logged rows."""
    ours, logged = played.slots, held_out.slots
    if not len(ours.weight):
        nothing = clustered_ratio(0.0, 0.0, held_out.user)
        return Correction(nothing, nothing, 1.0, 0.0, 1.0)
    share = torch.from_numpy(played.exposure / played.exposure.sum()).float()
    favour = (share / logged_share.clamp(min=1e-9) + 0.1).log()

    def describe(slots: Slots) -> Tensor:
        return torch.cat([slots.features, favour[slots.item].unsqueeze(1)], 1)

    torch.manual_seed(0)
    our_odds, logged_odds = _log_odds(describe(ours), ours.weight, describe(logged))
    weight = logged_odds.exp().clamp(max=MAX_WEIGHT)
    at_stake = float(played.returns.mean()) - leave_reward
    reward, leaving = (
        clustered_ratio(weight * errors * float(played.exposure.sum()), weight, held_out.user)
        for errors in (held_out.reward_error, held_out.stay_error * at_stake)
    )
    outside = (our_odds > np.log(MAX_ODDS)) | (ours.features[:, 0] < RARE)
    portion = ours.weight / ours.weight.sum()
    return Correction(
        reward,
        leaving,
        float(portion @ outside.float()),
        float(weight.sum() ** 2 / weight.square().sum()),
        float(portion @ (1 - (-our_odds).exp()).relu()),
    )
