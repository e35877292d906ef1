"""`slatewise run`."""

import os
import shlex
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from slatewise.data_contracts.summary import Summary
from slatewise.flows import jobs, tables
from slatewise.flows.commands.console import command_line, print_table, short
from slatewise.flows.commands.progress import TerminalWatcher
from slatewise.flows.project import Order
from slatewise.flows.workers import Workers


def run(source: str, workdir: Path, until: str | None, as_json: bool) -> None:
    order = Order.read(source, workdir, until)
    summary = execute(order)
    if as_json:
        print(summary.model_dump_json(indent=1))
    else:
        show(summary, order)


def execute(order: Order) -> Summary:
    # A failure is reported once, by the command. Prefect's own account goes to its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with (
        redirect_stdout(sys.stderr),
        TerminalWatcher() as watcher,
        Workers(order.config.orchestration.processes) as workers,
    ):
        watcher.say(f"Running {short(Path(order.source))} in {short(order.workdir)}")
        planned = workers.submit(partial(jobs.plan_agents, order.config))  # it loads torch, and this Prefect
        from slatewise.flows.flow import run_here

        def planning() -> jobs.Plan:
            plan = planned.result()
            if "validate" in order.stages and not (order.workdir / "stages" / "validate").exists():
                workers.submit(jobs.warm_up).result()
            return plan

        return run_here(order, workers, planning, watcher)


def show(summary: Summary, order: Order) -> None:
    """The data in a line, one table, the verdict and the next command."""
    print()
    if rows := summary.rows:
        print(
            f"Read {rows.read:,} rows: {rows.accepted:,} accepted, {rows.duplicate:,} duplicate, "
            f"{rows.rejected:,} rejected."
        )
    for label, lines in (("Note", summary.notes), ("Warning", summary.warnings)):
        for line in lines:
            print(f"{label}: {line}")
    if (accuracy := summary.simulator) and accuracy.auc is not None:
        print(f"Simulator: AUC {accuracy.auc:.3f}, calibration error {accuracy.calibration_error:.3f}.")
    print()
    if summary.candidates:
        print_table(tables.candidates(summary))
    if parts := tables.parts(summary):
        print_table(parts)
    if any(row.version for row in summary.observed):
        print_table(tables.observed(summary))
    for reason, names in summary.skipped.items():
        print(f"{', '.join(names)} skipped: {reason}")
    for candidate in summary.candidates or []:
        if candidate.status == "failed":
            print(f"{candidate.name} failed: {candidate.reason}")
    print(summary.decision)
    if summary.report:
        print(f"Report: {short(summary.report)}")
    print(f"Next: {_next_command(summary, order)}")


def _next_command(summary: Summary, order: Order) -> str:
    again = command_line(f"run {shlex.quote(short(Path(order.source)))}", order.workdir)
    if "publish" not in order.stages:
        return again
    if summary.pending:
        return command_line(f"promote {summary.pending}", order.workdir)
    return (
        command_line("serve", order.workdir) if summary.champion else f"{again}  # once there are more logs"
    )
