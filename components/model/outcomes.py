"""What followed logged rows and pages, besides feedback: the heads' losses, and where they start from."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss
from torch.nn.functional import cross_entropy, logsigmoid

from slatewise.components.model.batches import Batch
from slatewise.components.model.heads import return_losses
from slatewise.components.model.log import Index, Log
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import lookup
from slatewise.data_contracts.trajectories import Ending, Split

IMPOSSIBLE = -1e9  # a log-likelihood


def logged_values(log: Log, rows: Index) -> Tensor:
    return log.tensor(np.nan_to_num(log.data.row_value[rows]))


def logged_moves(model: ResponseModel, log: Log, pages: Index) -> tuple[Tensor, Tensor]:
    """The scenario of each page, and of the one after it."""
    here, there = (log.tensor(log.data.page_scenario[part]) for part in (pages, log.following(pages)[0]))
    return model.encoder.surface(here), model.encoder.surface(there)


def feedback_losses(batch: Batch, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Losses by page, and by row the chance that the user was engaged, given what they did."""
    engagement = batch.view.engagement
    by_row = torch.stack([cross_entropy(logits, batch.feedback, reduction="none"), batch.feedback.float()])
    losses, responses = by_row.new_zeros(2, len(engagement)).index_add(1, batch.who, by_row)
    engaged = logsigmoid(engagement) - losses
    likelihood = torch.logaddexp(engaged, logsigmoid(-engagement) + IMPOSSIBLE * (responses > 0))
    return -likelihood, lookup((engaged - likelihood).detach().exp(), batch.who)


def leave_losses(model: ResponseModel, log: Log, batch: Batch) -> tuple[Tensor, Tensor]:
    """Losses and restlessness by page. A page that the log's end cut off says nothing of leaving."""
    ending = log.tensor(log.data.page_ending[batch.pages])
    restlessness = model.leaving.restlessness(batch.after)
    logits = model.leaving.usual(log.tensor(log.session_depth[batch.pages])) + restlessness
    losses = binary_loss(logits, (ending == Ending.LEFT).float(), reduction="none")
    return losses * (ending != Ending.CENSORED), restlessness


def head_losses(model: ResponseModel, log: Log, batch: Batch, hidden: Tensor) -> dict[str, Tensor]:
    """For each head that the log supports, by page or row; 0 where one does not apply."""
    ending, recent = log.tensor(log.data.page_ending[batch.pages]), batch.after.recent
    losses = {
        "return": return_losses(model.returning(recent), *log.absences(batch.pages)) * (ending == Ending.LEFT)
    }
    scenario, clicked = (
        log.tensor(log.data.page_scenario[batch.pages])[batch.who],
        model.encoder.rewarded[batch.feedback],
    )
    usual = model.encoder.usual_logits(batch.items, batch.seats.slot, model.encoder.surface(scenario))
    losses["usual"] = binary_loss(usual, clicked.float(), reduction="none") * ~batch.ad
    if model.moves is not None:
        here, there = logged_moves(model, log, batch.pages)
        losses["move"] = cross_entropy(model.moves(recent, here), there, reduction="none") * (
            ending == Ending.STAYED
        )
    if model.values is not None:
        values = model.values(hidden, batch.items.id).gather(1, batch.feedback.unsqueeze(1))[:, 0]
        losses["value"] = (
            (values - logged_values(log, batch.rows)) / model.values.scale
        ).square() * ~batch.ad
    return losses


@torch.no_grad()
def start_from_base_rates(model: ResponseModel, log: Log) -> None:
    data, trained = log.data, log.page_split == Split.TRAIN
    known = trained & (data.page_ending != Ending.CENSORED)
    depth = log.session_depth[known].clip(max=log.space.horizon - 1)
    left = data.page_ending[known] == Ending.LEFT
    overall = (left.sum() + 1) / (len(left) + 2)
    leavers, pages = (np.bincount(depth, weights, log.space.horizon) for weights in (left, None))
    model.leaving.by_depth[:] = log.tensor((leavers + overall) / (pages + 1)).logit()

    rows, rewarded = log.training_rows(), model.encoder.rewarded
    feedback = log.tensor(data.row_feedback[rows])
    kinds = feedback.bincount(minlength=model.kinds) + 1.0
    shares = kinds / torch.where(rewarded, kinds[rewarded].sum(), kinds[~rewarded].sum())
    model.classes.bias.copy_(shares.log().repeat(2))
    model.encoder.usual_level.copy_((kinds[rewarded].sum() / kinds.sum()).logit())
    if model.values is not None:
        model.values.level.index_add_(0, feedback, logged_values(log, rows)).div_(kinds * model.values.scale)

    days, returned = log.absences(np.flatnonzero(trained & (data.page_ending == Ending.LEFT)))
    model.returning.level[0] = ((returned.sum() + 1) / (len(returned) + 2)).logit()
    model.returning.level[1] = ((returned.sum() + 1) / (days[returned].sum() + 1)).log()
    if model.moves is not None:
        stayed = np.flatnonzero(trained & (data.page_ending == Ending.STAYED))
        clicks = np.append(0, rewarded.cpu().numpy()[data.row_early_feedback] & ~data.row_is_ad).cumsum()
        clicked = log.tensor(np.diff(clicks[data.page_offsets])[stayed] > 0).long()
        counts = torch.full_like(model.moves.level, 0.01)
        counts.index_put_((clicked, *logged_moves(model, log, stayed)), counts.new_ones(()), accumulate=True)
        model.moves.level.copy_((counts + counts.sum((0, 1)) / counts.sum()).log())
