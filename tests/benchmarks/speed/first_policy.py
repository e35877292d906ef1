"""From a log of SARDINE's single-item world to exported policies, and what they truly earn."""

import time
from dataclasses import replace

import yaml

from slatewise.components.worlds import write_config
from slatewise.components.worlds.policies import BundlePolicy
from slatewise.data_contracts.config.load import load_config
from slatewise.flows.pipeline import run_pipeline
from tests.benchmarks.truth.cases import CASES
from tests.benchmarks.truth.runs import failures_of

from .bench import heading, row

SEED, GOAL, USERS = 0, 30, 100
SETTINGS = {
    "agents": ["pacer"],
    "simulator": {"steps": 5},
    "training": {"myopic": {"steps": 12}, "pacer": {"steps": 4}},
    "device": "cpu",
}


def report(bench):
    case, log = replace(CASES["single"], play_users=USERS), bench.scratch / "single" / "log.parquet"
    rows, path = case.write_log(log, SEED), write_config(case.world, log)
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | SETTINGS))
    start, cpu = time.perf_counter(), time.process_time()
    summary = run_pipeline(load_config(path), log.with_name("work"), until="export")
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    if failed := failures_of(summary):
        raise RuntimeError("; ".join(failed))

    note = (
        f"{rows:,} rows, `{SETTINGS}`, no gate: **{cpu:.1f} CPU seconds**, {seconds:.1f} by the clock, with "
        "all imports but torch's. Compare `python -m tests.benchmarks.truth peer single d3rlpy`, "
        "which counts gradient steps alone."
    )
    heading(
        "First policy", note, "Stage", "Seconds by the clock", f"True return, {USERS} users (goal: {GOAL})"
    )
    bundles = {f"export.{one.name}": one.bundle for one in summary.candidates if one.bundle}
    for stage, spent in summary.seconds.items():
        truth = case.truth(BundlePolicy(bundles[stage]), SEED) if stage in bundles else None
        row(stage, f"{spent:.1f}", f"{truth.reward:.1f} ± {truth.error:.1f}" if truth else "")
