"""What a response model predicts for logged rows."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from slatewise.components.model.batches import READING_COST, Batches
from slatewise.components.model.log import Index
from slatewise.components.model.outcomes import leave_losses
from slatewise.components.model.response import ResponseModel


class Predictions(NamedTuple):
    rows: Index
    probs: NDArray[np.float32]  # of rewarded feedback
    rewarded: NDArray[np.bool_]
    leave_losses: NDArray[np.float32]  # by page


@torch.no_grad()
def predict(model: ResponseModel, batches: Batches, most: int | None = None) -> Predictions:
    parts = []
    for runs in batches.plan(cost=READING_COST)[:most]:
        batch = batches.load(model, runs)
        parts.append(
            (
                batch.rows,
                model.click(model.respond(batch.view, batch.items, batch.seats, batch.who)).cpu(),
                model.encoder.rewarded[batch.feedback].cpu(),
                leave_losses(model, batches.log, batch)[0].cpu(),
            )
        )
    return Predictions(*(np.concatenate(column) for column in zip(*parts, strict=True)))
