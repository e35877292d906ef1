"""Supervised training of a response model on the log."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss

from slatewise.components.model import metrics
from slatewise.components.model.batches import BATCH_COST, Batch, Batches
from slatewise.components.model.exposure import exposure_loss
from slatewise.components.model.features import BIASES, WIDTH, Vocabulary
from slatewise.components.model.log import Log
from slatewise.components.model.outcomes import (
    feedback_losses,
    head_losses,
    leave_losses,
    start_from_base_rates,
)
from slatewise.components.model.prediction import predict
from slatewise.components.model.response import ResponseModel
from slatewise.components.model.sparse import RowOptimizer
from slatewise.components.model.store import build_model, inherit, load_model
from slatewise.data_contracts.results import Progress
from slatewise.data_contracts.trajectories import Split

LEARNING_RATE = 1.2e-2
PRIOR = 10  # the precision of a Gaussian prior on every id's and feature value's vector
# An item's own vector starts under a far tighter prior, which eases off. Early stopping then finds how
# much of it the log supports: much where tastes are fine-grained, none where they are noise.
# A warm start takes up the easing a little before the point where its parent stopped.
FIRST_PRIOR, EASING_STEPS = 500, 400
WEIGHT_DECAY = 0.05
QUICK_WEIGHT, EXPOSURE_WEIGHT = 0.2, 0.1
CHECKS = 14  # of held-out loss, per fit
MIN_CHECK_STEPS = 10  # between two; a check costs as much as several steps
PATIENCE = 3  # checks without a new best; training also goes on to twice the best step
MAX_PASSES = 24
# On a GPU, batches grow by up to this factor, until the steps make so many passes over the log.
GPU_GROWTH, GPU_PASSES = 32, 4
RESTLESSNESS_PENALTY = 2e-3  # without it, counts that merely grow with depth take the blame for leaving

# What an adversary adds to the loss, from the model, the batch and the share of training done.
Game = Callable[[ResponseModel, Batch, float], Tensor]


class Fit:
    """A model in training. `model` is a running average of `learner`, and predicts better."""

    def __init__(self, log: Log, parent: Path | None, game: Game | None = None) -> None:
        self.log, self.game = log, game
        self.rng = np.random.default_rng(int(torch.randint(2**31, ())))
        self.learner = build_model(log)
        start_from_base_rates(self.learner, log)
        if parent is not None:
            earlier = load_model(parent, log.device)
            inherit(self.learner, earlier)
            self.learner.items.eased += (earlier.items.eased - EASING_STEPS / 4).clamp(0, EASING_STEPS)
        vocabularies = [part for part in self.learner.modules() if isinstance(part, Vocabulary)]
        self.large = [RowOptimizer(part.weight) for part in vocabularies if part.large]
        # Large tables take small steps, and are shared rather than averaged.
        shared = [log.space, log.space.item_ids, *(part.table for part in self.large)]
        self.model = copy.deepcopy(self.learner, {id(part): part for part in shared})
        pairs = zip(self.model.parameters(), self.learner.parameters(), strict=True)
        self.averages: list[Tensor] = [average for average, weight in pairs if average is not weight]
        sparse = {id(part.table) for part in self.large}
        self.weights: list[Tensor] = [part for part in self.learner.parameters() if id(part) not in sparse]
        self.curve: list[tuple[int, float]] = []
        self.step = 0
        self.tables = [part.weight for part in vocabularies if not part.large]
        self.tables += [
            head.effects for head in (self.learner.returning, self.learner.moves) if head is not None
        ]
        matrices = [part.weight for part in self.learner.modules() if isinstance(part, nn.Linear)]
        special = {id(weight) for weight in matrices}
        groups: list[dict[str, Any]] = [
            {"params": matrices, "weight_decay": WEIGHT_DECAY},
            {"params": [weight for weight in self.weights if id(weight) not in special]},
        ]
        self.optimizer = torch.optim.AdamW(groups, LEARNING_RATE, (0.9, 0.99), weight_decay=0, fused=True)

    def _loss(self, batch: Batch, done: float) -> Tensor:
        model, log = self.learner, self.log
        logits, quick, hidden = model.logits(batch.view, batch.who, batch.items, batch.seats)
        rewarded = model.encoder.rewarded[batch.feedback]
        # Weighting by reward makes the quick logit, which retrieval uses, rank by reward and not by clicks.
        unit = min(reward for reward in log.space.log.rewards.values() if reward > 0)
        earned = (log.tensor(log.data.reward(batch.rows)) / unit).clamp(0, 10)
        weights = torch.where(rewarded & ~batch.ad, earned, 1)
        leaving, restlessness = leave_losses(model, log, batch)
        feedback, engaged = feedback_losses(batch, logits[:, 0])
        losses = [feedback, leaving, RESTLESSNESS_PENALTY * restlessness.square()]
        losses += head_losses(model, log, batch, hidden).values()
        loss = torch.cat(losses).sum() / len(logits)
        loss = loss + QUICK_WEIGHT * binary_loss(quick, rewarded.float(), weights * engaged)
        # The two costly side losses take turns, at twice their weight.
        if self.step % 2 == 0:
            return loss + 2 * EXPOSURE_WEIGHT * exposure_loss(model, log, batch, self.rng)
        return loss + 2 * self.game(model, batch, done) if self.game else loss

    def _update(self, batch: Batch, rows: int, done: float, memory: float) -> None:
        self.optimizer.zero_grad()
        self._loss(batch, done).backward()
        with torch.no_grad():
            for table in self.tables:
                if table.grad is not None:
                    table.grad.add_(table, alpha=PRIOR / rows)
            ids, eased = self.learner.items.ids.weight, self.learner.items.eased
            tightness = PRIOR * (FIRST_PRIOR / PRIOR) ** (1 - eased / EASING_STEPS).relu() - PRIOR
            extra = nn.functional.pad(tightness.expand(WIDTH), (0, BIASES))
            for part in self.large:
                prior = PRIOR + extra if part.table is ids else PRIOR
                part.step(self.optimizer.param_groups[0]["lr"], prior, len(batch.rows), rows)
            if ids.grad is not None:
                ids.grad.addcmul_(ids, extra / rows)
            self.model.items.eased.copy_(eased.add_(1))
            nn.utils.clip_grad_norm_(self.weights, 2.0, foreach=True)
            self.optimizer.step()
            self.step += 1
            torch._foreach_lerp_(self.averages, self.weights, max(1 / memory, 4 / (self.step + 3)))

    def run(self, pages: NDArray[np.bool_], steps: int, progress: Progress | None = None) -> None:
        """Learn from the training users' `pages`, and keep the weights that best predict other users'."""
        log = self.log
        train, check = (
            Batches(log, pages & log.shown & (log.page_split == s)) for s in (Split.TRAIN, Split.SELECT)
        )
        if not train.rows:
            return
        check = check if check.rows else train
        steps = min(steps, max(MAX_PASSES * len(train.plan()), 200))
        growth = np.clip(GPU_PASSES * len(train.plan()) / steps, 1, GPU_GROWTH)
        cost = BATCH_COST * (growth if log.device.type == "cuda" else 1)
        every = max(steps // CHECKS, MIN_CHECK_STEPS)
        best, best_weights, misses = np.inf, None, 0
        for step, runs in zip(range(1, steps + 1), train.forever(self.rng, cost), strict=False):
            for group in self.optimizer.param_groups:
                group["lr"] = LEARNING_RATE * min(self.step / 20 + 0.05, 1, 2.2 - 2 * step / steps)
            self._update(train.load(self.learner, runs), train.rows, step / steps, memory=every)
            if progress:
                progress(step, steps)
            if step % every == 0 or step == steps:
                _, probs, rewarded, leaving = predict(self.model, check, most=8)
                loss = float(metrics.log_losses(probs, rewarded).sum() + leaving.sum()) / len(probs)
                self.curve.append((self.step, loss))
                misses = 0 if loss < best else misses + 1
                if not misses:
                    best, best_weights = loss, None  # freed first: it may be large
                    best_weights = copy.deepcopy(self.model.state_dict())
                if misses >= PATIENCE and 2 * misses * every >= step:
                    break
        if best_weights is not None:
            self.model.load_state_dict(best_weights)
            self.learner.load_state_dict(best_weights)

    def catch_up(self, steps: int, newest: NDArray[np.bool_]) -> None:
        """Go on learning at a low rate, from the newest pages and as many older ones."""
        log = self.log
        known = log.shown & (log.page_split == Split.TRAIN)
        late, whole = Batches(log, known & newest), Batches(log, known)
        if not late.rows:
            return
        for group in self.optimizer.param_groups:
            group["lr"] = LEARNING_RATE / 4
        sources = [(batches, batches.forever(self.rng)) for batches in (late, whole)]
        steps = min(steps, 4 * len(late.plan()))
        for step in range(steps):
            batches, runs = sources[step % 2]
            self._update(batches.load(self.learner, next(runs)), whole.rows, 1.0, memory=max(steps / 2, 1))
