"""The supervised ranker for the next page alone. Every other agent builds on its model."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from slatewise.components.agents.agent import Agent, Choice
from slatewise.components.model.batches import Batches
from slatewise.components.model.fit import Fit
from slatewise.components.model.log import Log
from slatewise.data_contracts.config.learning import SimulatorSettings
from slatewise.data_contracts.results import Progress
from slatewise.data_contracts.trajectories import Split


class Myopic(Agent):
    Settings = SimulatorSettings
    farsighted = False

    def act(self, choice: Choice) -> Tensor:
        return self.top(choice.reward, choice)


def fit_ranker(log: Log, steps: int, parent: Path | None, progress: Progress | None) -> Fit:
    """Fit the response model, then measure how much of the first slot's clicks each other slot gets."""
    fit = Fit(log, parent)
    fit.run(np.ones_like(log.shown), steps, progress)
    model, batches = fit.model, Batches(log, log.shown & (log.page_split == Split.TRAIN))
    with torch.no_grad():
        batch = batches.load(model, batches.plan()[0])
        for slot in range(len(model.slot_effect)):
            logits, _ = model.logits(batch.view, batch.who, batch.items, torch.full_like(batch.slot, slot))
            model.slot_effect[slot] = logits[:, 0].softmax(1)[:, model.encoder.rewarded].sum()
        model.slot_effect /= model.slot_effect[0].clone()
    return fit
