"""The supervised ranker for the next page alone. Every other agent builds on its model."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from slatewise.components.agents.agent import Agent, Choice
from slatewise.components.model.batches import Batches
from slatewise.components.model.fit import Fit
from slatewise.components.model.log import Log
from slatewise.components.model.response import Seats
from slatewise.components.model.tempering import temper
from slatewise.data_contracts.config.learning import SimulatorSettings
from slatewise.data_contracts.results import Progress
from slatewise.data_contracts.trajectories import Split


class Myopic(Agent):
    Settings = SimulatorSettings
    farsighted = False

    def act(self, choice: Choice) -> Tensor:
        return self.top(choice.reward / self.unit, choice)


def fit_ranker(log: Log, steps: int, parent: Path | None, progress: Progress | None) -> Fit:
    """Fit the response model, then measure how much of the clicks each slot, and each neighbour, leaves."""
    fit = Fit(log, parent)
    fit.run(np.ones_like(log.shown), steps, progress)
    temper(fit.model, log)
    model, batches = fit.model, Batches(log, log.shown & (log.page_split == Split.TRAIN))
    with torch.no_grad():
        batch = batches.load(model, batches.plan()[0])

        def clicks(slot: int, near: Tensor | None = None) -> Tensor:
            seats = Seats(torch.full_like(batch.who, slot), near=near)
            return model.click(model.respond(batch.view, batch.items, seats, batch.who))[~batch.ad].sum()

        first = clicks(0).clamp(min=1e-9)
        model.slot_effect.copy_(torch.stack([clicks(slot) for slot in range(log.space.slots)]) / first)
        model.near_effect.copy_(torch.stack([clicks(0, near) for near in torch.eye(2).to(first)]) / first)
    return fit
