"""Keep only as much of the items' effects on leaving as other users bear out.

Departures are few, so much of what a model learns about single items is chance. All models of one log learn
the same chance effects: an agent would seek those items out, and every judge would agree with it.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss

from slatewise.components.model.batches import READING_COST, Batches
from slatewise.components.model.features import BIAS_SCALE
from slatewise.components.model.log import Log
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.space import LARGE
from slatewise.data_contracts.trajectories import Ending, Split

BATCHES = 8
DOUBT = 0.5  # the log-likelihood that keeping all of the effects must gain


def _deviations(model: ResponseModel, log: Log) -> Tensor:
    """How much more each item satisfies than the average clicked one; 0 for ads."""
    index, rows = torch.arange(len(log.space.item_ids), device=log.device), log.training_rows()
    satisfaction = torch.cat([model.items(part).bias[:, 2].clone() for part in index.split(LARGE)])
    shown, feedback = log.tensor(log.data.row_item[rows]), log.tensor(log.data.row_feedback[rows])
    known = (index > 0) & ~model.items.is_ad
    clicked = shown[model.encoder.rewarded[feedback] & known[shown]]
    return (satisfaction - satisfaction[clicked].mean().nan_to_num()) * known


@torch.no_grad()
def temper(model: ResponseModel, log: Log) -> float:
    """Shrink the items' differences in satisfaction, and return the share that was kept."""
    batches = Batches(log, log.shown & (log.page_split == Split.SELECT))
    plan = batches.plan(np.random.default_rng(0), READING_COST)[:BATCHES]

    def leaving() -> tuple[Tensor, Tensor]:
        """Logits and endings of the held-out pages."""
        logits, endings = [], []
        for batch in (batches.load(model, runs) for runs in plan):
            logits.append(model.leaving(batch.after, log.tensor(log.session_depth[batch.pages])))
            endings.append(log.tensor(log.data.page_ending[batch.pages]))
        return torch.cat(logits), torch.cat(endings)

    if not plan:
        return 1.0
    own, deviations = model.items.ids.weight[:, -1], _deviations(model, log) / BIAS_SCALE
    learned, ending = leaving()
    own -= deviations
    shares = torch.linspace(0, 1, 21, device=log.device)
    logits = leaving()[0].lerp(learned, shares.unsqueeze(1))
    losses = binary_loss(logits, (ending == Ending.LEFT).float().expand_as(logits), reduction="none")
    kept = shares[(losses @ (ending != Ending.CENSORED).float() + DOUBT * shares).argmin()]
    own += kept * deviations
    return float(kept)
