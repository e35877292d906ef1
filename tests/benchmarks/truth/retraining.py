"""More candidates, trained on the stages of a finished run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from slatewise.components.workdir import StageStore
from slatewise.data_contracts.config import Config
from slatewise.data_contracts.summary import Summary
from slatewise.flows import jobs


@dataclass(frozen=True)
class Retraining:
    summary: Summary
    config: Config
    folder: Path

    def build(self, name, work, *upstream):
        stage = StageStore(self.folder).stage(name, upstream, self.summary.stages["gate"].name)
        return stage.build(lambda out: work(out, lambda done, total: None))

    def plan(self, agent, overrides):
        """Training as in the run, but for these settings."""
        stages = self.summary.stages
        return jobs.Training(
            agent=agent,
            overrides=self.config.training.get(agent, {}) | overrides,
            trajectories=stages["trajectories"],
            simulators={role: stages[f"simulator.{role}"] for role in ("train", "select")},
            base=stages["train.myopic"],
            parent=None,
            seed=self.config.seed,
            device=self.config.device,
        )

    def bundle(self, name, plan):
        return self.build("export", partial(jobs.export_agent, self.build("train", plan, name)), name)
