"""Each of the simulator's predictions against the best constant, on users whom it has never seen."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy as binary_loss

from slatewise.components.model.batches import READING_COST, Batch, Batches
from slatewise.components.model.heads import return_losses
from slatewise.components.model.log import Log
from slatewise.components.model.outcomes import head_losses, leave_losses, logged_moves, logged_values
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.runtime import take
from slatewise.data_contracts.results import HeadReport
from slatewise.data_contracts.trajectories import Ending, Split

BATCHES = 12
LOG_LOSS, SQUARED, SURVIVAL = "log loss", "squared error", "censored log loss"
Measures = dict[tuple[str, str], tuple[Tensor, Tensor]]  # (name, metric) -> losses, outcomes


def _best_constant(metric: str, outcomes: Tensor) -> float:
    """Its loss. It is fitted on the held-out outcomes themselves, which flatters it."""
    if metric == SQUARED:
        return float(outcomes.var(correction=0))
    if metric == LOG_LOSS:
        return float(torch.special.entr(outcomes.long().bincount() / len(outcomes)).sum())
    days, returned = outcomes.unbind(1)
    steps = torch.linspace(-7, 7, 57, device=days.device)
    grid = torch.cartesian_prod(steps, steps).unsqueeze(1)
    return min(float(return_losses(part, days, returned > 0).mean(1).min()) for part in grid.split(57))


def _measure(model: ResponseModel, log: Log, batch: Batch) -> Measures:
    response, ad = model.respond(batch.view, batch.items, batch.seats, batch.who), batch.ad
    losses = head_losses(model, log, batch, response.hidden)
    ending, leaving = log.tensor(log.data.page_ending[batch.pages]), leave_losses(model, log, batch)[0]
    known, left, stayed = ending != Ending.CENSORED, ending == Ending.LEFT, ending == Ending.STAYED

    def binary(probs: Tensor, outcomes: Tensor) -> tuple[Tensor, Tensor]:
        return binary_loss(probs.clamp(1e-7, 1 - 1e-7), outcomes.float(), reduction="none"), outcomes

    measures: Measures = {
        (f"feedback: {name}", LOG_LOSS): binary(response.probs[~ad, kind], batch.feedback[~ad] == kind)
        for kind, name in enumerate(log.space.log.rewards)
        if kind
    }
    click, clicked = model.click(response), model.encoder.rewarded[batch.feedback]
    if batch.seats.near is not None:  # the constant here is one effect for all seats
        seats = take(batch.seats, torch.randperm(len(ad), device=ad.device))._replace(ad=batch.seats.ad)
        blind = model.click(model.respond(batch.view, batch.items, seats, batch.who))
        measures["slots and neighbours", ""] = binary(click, clicked)[0][~ad], binary(blind, clicked)[0][~ad]
    if model.values is not None:
        values = logged_values(log, batch.rows)[~ad]
        expected = (response.probs * model.values(response.hidden, batch.items.id)).sum(1)[~ad]
        measures["value", SQUARED] = (expected - values).square(), values
    measures["leaving", LOG_LOSS] = leaving[known], left[known]
    measures["time to return", SURVIVAL] = (
        losses["return"][left],
        torch.stack(log.absences(batch.pages), 1)[left],
    )
    if model.moves is not None:
        measures["next scenario", LOG_LOSS] = (
            losses["move"][stayed],
            logged_moves(model, log, batch.pages)[1][stayed],
        )
    if log.space.ads:
        rows = batch.rows[ad.cpu().numpy()]
        after_ad = known & (batch.who[ad].bincount(minlength=len(known)) > 0)
        earned = log.tensor(log.data.reward(rows))
        measures["ad clicks", LOG_LOSS] = binary(click[ad], clicked[ad])
        measures["ad revenue", SQUARED] = (model.revenue(click[ad], log.bids(rows)) - earned).square(), earned
        measures["leaving after an ad", LOG_LOSS] = leaving[after_ad], left[after_ad]
    return measures


@torch.no_grad()
def head_reports(model: ResponseModel, log: Log) -> list[HeadReport]:
    """Heads whose outcome never varies are left out."""
    batches = Batches(log, log.shown & (log.page_split == Split.GATE))
    gathered = defaultdict(list)
    for runs in batches.plan(np.random.default_rng(0), READING_COST)[:BATCHES]:
        for key, pair in _measure(model, log, batches.load(model, runs)).items():
            gathered[key].append(pair)
    reports = []
    for (name, metric), pairs in gathered.items():
        losses, outcomes = (torch.cat(column) for column in zip(*pairs, strict=True))
        if len(losses) and (outcomes != outcomes[0]).any():
            constant = _best_constant(metric, outcomes) if metric else float(outcomes.mean())
            reports.append(
                HeadReport(
                    name=name,
                    metric=metric or LOG_LOSS,
                    loss=float(losses.mean()),
                    constant=constant,
                    count=len(losses),
                )
            )
    return reports
