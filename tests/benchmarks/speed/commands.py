"""Commands that have next to nothing to do, each in a new process, on a copy of the working folder."""

import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

from slatewise.data_contracts.errors import InputError
from slatewise.flows import jobs
from slatewise.flows.pipeline import Run
from slatewise.flows.project import Order, Project
from slatewise.flows.runner import Runner

from .bench import heading, row

FROM_PYTHON = """
import pathlib, sys
from slatewise.components.ingest import resolve_config
from slatewise.flows.pipeline import run_pipeline
run_pipeline(resolve_config(sys.argv[1])[0], pathlib.Path(sys.argv[2]))
"""


class CachedOnly(Runner):
    def build(self, job):
        if job.stage.name != "validate":  # which is due again every day
            sys.exit(
                f"`{job.stage.name}` is not cached: the code, config or logs have changed since the run."
            )
        return job()


def cached_copy(bench):
    """The order of a run on a copy of the folder, known to have nothing left to build."""
    source = (
        bench.config
        or Project.load(bench.workdir).source
        or bench.workdir.resolve().parent / "slatewise.yaml"
    )
    order = Order.read(str(source), shutil.copytree(bench.workdir, bench.scratch / "work"))
    if order.config.release.export:
        raise InputError("A rerun would deliver to `release.export`. Give a --config without it.")
    Run(order, CachedOnly()).execute(jobs.plan_agents(order.config))
    return order


def report(bench):
    order, slatewise = cached_copy(bench), Path(sys.executable).with_name("slatewise")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    environment["PREFECT_HOME"] = str(bench.scratch / "prefect")

    def children_cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def once(command):
        start, cpu = time.perf_counter(), children_cpu()
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return time.perf_counter() - start, children_cpu() - cpu

    def show(label, *command, repeats=1):
        median = sorted(once(command) for _ in range(repeats))[repeats // 2]
        row(label, *(f"{seconds:.2f}" for seconds in median))

    repeats, run = bench.size(tiny=1, cpu=5), (slatewise, "run", order.source, "--workdir", order.workdir)
    note = f"Imports included. The first three are medians of {repeats}. Prefect starts a temporary server."
    heading("Commands", note, "Command", "Seconds", "CPU seconds")
    show("Python doing nothing", sys.executable, "-c", "", repeats=repeats)
    show("`slatewise --help`", slatewise, "--help", repeats=repeats)
    show("`slatewise status`", slatewise, "status", "--workdir", order.workdir, repeats=repeats)
    show("`run_pipeline`, cached", sys.executable, "-c", FROM_PYTHON, order.source, order.workdir)
    show("`slatewise run`, cached, creating Prefect's database", *run)
    show("`slatewise run`, cached", *run)
