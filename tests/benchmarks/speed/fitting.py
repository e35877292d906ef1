"""Events per second in the simulator's training."""

from itertools import count, islice

from slatewise.components.model.batches import BATCH_COST, Batches
from slatewise.components.model.fit import Fit
from slatewise.components.simulator.usersim import Adversary
from slatewise.data_contracts.trajectories import Split

from .bench import heading, row

KUAISIM = 1270  # events/s at its fastest, a history of 20, measured once on one thread of an AMD EPYC
WARM_UP = 3  # steps


def measure(bench, cost, steps):
    """Events and seconds."""
    log = bench.log
    fit = Fit(log, None, Adversary(bench.device))
    batches = Batches(log, log.shown & (log.page_split == Split.TRAIN))
    plan = (runs for _ in count() for runs in batches.plan(fit.rng, cost))

    def train(steps):
        events = 0
        for runs in islice(plan, steps):
            batch = batches.load(fit.learner, runs)
            fit._update(batch, batches.rows, done=1.0, memory=steps)
            events += len(batch.rows)
        return events

    train(WARM_UP)
    start = bench.clock()
    return train(steps), bench.clock() - start


def report(bench):
    steps = bench.size(tiny=2, cpu=100)
    note = f"{bench.shape}. {steps} adversarial steps, without held-out checks. KuaiSim is not rerun."
    heading("Fitting", note, "Batch", "Events a step", "Events/s", f"Times KuaiSim's {KUAISIM:,}")
    for scale in bench.size(tiny=[1], cpu=[1], cuda=[1, 16, 64]):
        events, seconds = measure(bench, scale * BATCH_COST, steps)
        label, rate = "default" if scale == 1 else f"{scale} times", events / seconds
        row(label, f"{events / steps:,.0f}", f"{rate:,.0f}", f"{rate / KUAISIM:,.0f}")
