"""Steps of the batched environment, beside the least that a recurrent user model could do."""

import numpy as np
import torch
from torch import nn

from slatewise.components.model.runtime import take
from slatewise.components.model.store import load_model
from slatewise.components.simulator.environment import Environment
from slatewise.data_contracts.trajectories import Split

from .bench import heading, row

KUAISIM = 985  # user steps/s with pages of 6, measured once on one thread of an AMD EPYC
BARE = 64  # the width of the GRU cell and of the MLP
USERS = 256  # logged sessions, repeated to fill a batch
PAGES = 8


def rate(bench, play, batch):
    play()
    seconds = []
    while sum(seconds) < bench.size(tiny=1e-3, cpu=1):
        seconds.append(bench.seconds(play))
    return len(seconds) * PAGES * batch / sum(seconds)


@torch.inference_mode()
def simulated(bench, world, batch, step):
    starts = np.random.default_rng(0).choice(bench.log.session_starts(Split.TRAIN), min(batch, USERS))
    copies = torch.arange(batch, device=bench.device) % len(starts)
    sessions, pages = world.start(starts), []
    first = take(sessions, copies)
    for _ in range(PAGES):
        page, option = world.imitate(sessions)
        pages.append((page[copies], None if option is None else option[copies]))
        sessions = world.step(sessions, page, option)[0]

    def play():
        sessions = first
        for page, option in pages:
            sessions = step(sessions, page, option)[0]
            world.absence(sessions)

    return rate(bench, play, batch)


@torch.inference_mode()
def bare(bench, batch):
    cell = nn.GRUCell(BARE, BARE).to(bench.device)
    head = nn.Sequential(nn.Linear(BARE, BARE), nn.ReLU(), nn.Linear(BARE, 1)).to(bench.device)
    inputs = torch.randn(batch, BARE, device=bench.device)

    def play():
        state = inputs
        for _ in range(PAGES):
            state = cell(inputs, state)
            head(state)

    return rate(bench, play, batch)


def report(bench):
    world = Environment(load_model(bench.stages["simulator.train"], bench.device), bench.log)
    note = f"{bench.shape}. `step` and `absence`, on pages chosen beforehand. KuaiSim is not rerun."
    columns = f"Bare GRU cell and MLP, width {BARE}", "Share of that", f"Times KuaiSim's {KUAISIM}"
    heading("Environment", note, "Batch", "Steps/s", *columns)
    batches = bench.size(tiny=[8], cpu=[64, 256, 1024, 4096], cuda=[1024, 16_384, 65_536, 262_144])
    trials = [(f"{batch:,}", batch, world.step) for batch in batches]
    if bench.compile:
        trials.append((f"{batches[-1]:,}, compiled", batches[-1], torch.compile(world.step, dynamic=False)))
    for label, batch, step in trials:
        ours, ceiling = simulated(bench, world, batch, step), bare(bench, batch)
        row(label, f"{ours:,.0f}", f"{ceiling:,.0f}", f"{ours / ceiling:.1%}", f"{ours / KUAISIM:,.0f}")
