"""Runs of the ordinary pipeline on a world's logs, stored with what their policies truly earn."""

import multiprocessing
import os
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from slatewise.components.workdir import write_atomic
from slatewise.components.worlds import write_config
from slatewise.components.worlds.policies import BundlePolicy
from slatewise.data_contracts.config.load import load_config
from slatewise.data_contracts.results import GATE_FILE, GateReport
from slatewise.data_contracts.summary import Summary
from slatewise.flows.pipeline import run_pipeline

from .cases import CASES
from .probes import gate_probes
from .records import Run


@dataclass(frozen=True)
class Series:
    """The run on a world's first log, then one after each round of traffic. Each is stored when it ends."""

    folder: Path
    world: str
    seed: int
    rounds: int
    probes: bool
    settings: dict  # on top of the defaults
    sizes: dict = field(default_factory=dict)  # other numbers of users than the case's
    strict: bool = True  # whether an agent's failure ends the series

    @property
    def case(self):
        return replace(CASES[self.world], **self.sizes)

    def summary(self, round_):
        return Summary.model_validate_json((self.folder / f"summary-{round_}.json").read_bytes())

    def __call__(self):
        champion = None
        for round_ in range(self.rounds + 1):
            path = self.folder / f"round-{round_}.json"
            if not path.exists():
                write_atomic(path, self._run(round_, champion).model_dump_json(indent=1))
            run = Run.model_validate_json(path.read_bytes())
            champion = run.champion and self.folder / run.champion
            print(
                f"{self.world}, seed {self.seed}, round {round_}: promoted {run.promoted or 'nothing'}; "
                f"true return {run.incumbent.reward:.1f} before, {run.serving.reward:.1f} after",
                flush=True,
            )

    def _run(self, round_, champion):
        case, log = self.case, self.folder / f"log-{round_}.parquet"
        if not log.exists():
            draft = log.with_suffix(".partial")
            case.write_log(draft, self.seed, round_, champion)
            draft.rename(log)
        config = self._write_config()
        start = time.monotonic()
        summary = run_pipeline(config, self.folder / "work")
        seconds = None if summary.reused else time.monotonic() - start
        write_atomic(self.folder / f"summary-{round_}.json", summary.model_dump_json())
        if self.strict and (failed := failures_of(summary)):
            raise RuntimeError("; ".join(failed))
        if summary.incumbent != (champion.name if champion else "logging"):
            raise RuntimeError(f"This round was begun with other code or settings. Delete {self.folder}.")

        bundles = {one.name: one.bundle for one in summary.candidates if one.bundle}
        probe_gate = None
        if self.probes:
            probe_gate, probes = gate_probes(summary, config, champion, self.folder / "probes")
            bundles |= probes
        if champion:
            bundles["champion"] = champion
        references = {"logging": case.world.logging_policy()} if round_ else case.references()
        policies = references | {name: BundlePolicy(bundle) for name, bundle in bundles.items()}
        return Run(
            world=self.world,
            seed=self.seed,
            round=round_,
            seconds=seconds,
            gate=GateReport.model_validate_json((summary.stages["gate"] / GATE_FILE).read_bytes()),
            probe_gate=probe_gate,
            promoted=summary.promoted,
            champion=summary.champion and str(summary.champion.relative_to(self.folder)),
            truth={name: case.truth(policy, self.seed, round_) for name, policy in policies.items()},
        )

    def _write_config(self):
        path = write_config(CASES[self.world].world, self.folder / "log-*.parquet")
        path.write_text(
            yaml.safe_dump(yaml.safe_load(path.read_text()) | {"seed": self.seed} | self.settings)
        )
        return load_config(path)


def failures_of(summary):
    return [f"{one.name}: {one.reason}" for one in summary.candidates if one.status == "failed"]


def run_all(series, jobs):
    """Give each series a fresh process and one core. A failure ends that series alone; return their count."""
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1"))
    failures = 0
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        futures = {pool.submit(one): one for one in series}
        for future in as_completed(futures):
            if error := future.exception():
                failures += 1
                traceback.print_exception(error)
                print(f"Failed: {futures[future].folder}", flush=True)
    return failures
