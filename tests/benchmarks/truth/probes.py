"""Candidates made to test the gate: some exploit the simulator, and some are weak on purpose."""

from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

from slatewise.data_contracts.results import GATE_FILE, GateReport, Role
from slatewise.data_contracts.trajectories import Trajectories
from slatewise.flows import jobs

from .retraining import Retraining

EXPLOITING = {"reckless pacer": "pacer", "reckless deers": "deers"}  # trained with no caution
WEAK = {  # `myopic`, briefly trained on spoilt feedback
    "shuffled": lambda feedback, rng: rng.permutation(feedback),
    "inverted": lambda feedback, rng: (feedback == 0).astype(feedback.dtype),
    "noisy": lambda feedback, rng: np.where(
        rng.random(len(feedback)) < 0.8, rng.permutation(feedback), feedback
    ),
}
WEAK_STEPS = 100


def gate_probes(summary, config, champion, folder):
    """Train the probes on a finished run's stages and gate them beside its candidates.

    Return the gate's report and the probes' bundles.
    """
    retraining, trajectories = Retraining(summary, config, folder), summary.stages["trajectories"]
    simulators = {role: summary.stages[f"simulator.{role}"] for role in get_args(Role)}

    def spoil(name, out, progress):
        log = Trajectories.load(trajectories)
        spoilt = WEAK[name](log.row_feedback, np.random.default_rng(config.seed))
        replace(log, row_feedback=spoilt, row_early_feedback=spoilt).save(out)

    def weak(name):
        spoilt = retraining.build("spoil", partial(spoil, name), name)
        plan = retraining.plan("myopic", {"steps": WEAK_STEPS})
        return plan.model_copy(update={"trajectories": spoilt, "simulators": {}, "base": None})

    plans = {name: retraining.plan(agent, {"caution": 0}) for name, agent in EXPLOITING.items()}
    plans |= {name: weak(name) for name in WEAK}
    probes = {name: retraining.bundle(name, plan) for name, plan in plans.items()}
    own = {candidate.name: candidate.bundle for candidate in summary.candidates if candidate.bundle}
    gate = retraining.build(
        "gate", partial(jobs.judge, trajectories, simulators, own | probes, champion, config)
    )
    return GateReport.model_validate_json((gate / GATE_FILE).read_bytes()), probes
