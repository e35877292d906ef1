"""Each stage's work as a value that another process or machine can run.

Components are imported inside the functions, so the process that steers a run never loads torch.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from pydantic import JsonValue

from slatewise.components.workdir import Stage
from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.config import Config
from slatewise.data_contracts.config.learning import Device
from slatewise.data_contracts.ingested import Ingested, RejectedRow
from slatewise.data_contracts.results import Progress, Role
from slatewise.data_contracts.summary import Summary

BASE_AGENT = "myopic"
Plan = dict[str, dict[str, JsonValue]]  # agent -> all that shapes it
Work = Callable[[Path, Progress], object]  # given the partial folder


@dataclass(frozen=True)
class Job:
    """A stage and its work. Progress goes through a file, which other machines can read too."""

    stage: Stage
    work: Work
    resume: bool = False

    def __call__(self) -> float:
        """Build the stage, and return the seconds that it took."""
        started, reported = time.monotonic(), 0.0

        def report(done: int, total: int) -> None:
            nonlocal reported
            if time.monotonic() - reported > 0.25:
                reported = time.monotonic()
                self._progress_file.write_text(f"{done} {total} steps")

        try:
            self.stage.build(lambda out: self.work(out, report), resume=self.resume)
        finally:
            self._progress_file.unlink(missing_ok=True)
        return time.monotonic() - started

    def progress(self) -> tuple[int, int] | None:
        with suppress(OSError, ValueError):  # not begun, or being written
            done, total, _ = self._progress_file.read_text().split()
            return int(done), int(total)
        return None

    @property
    def _progress_file(self) -> Path:
        return self.stage.path.with_suffix(".progress")


def plan_agents(config: Config) -> Plan:
    """The agents to train, `myopic` first, with their full settings. A wrong name or key is an InputError."""
    from slatewise.components.agents import plan

    return {recipe.name: recipe.fingerprint() for recipe in plan(config)}


def warm_up() -> None:
    """Load the slowest library that the first stages need."""
    import_module("great_expectations")


def ingest_logs(config: Config, workdir: Path) -> Ingested:
    from slatewise.components.ingest import ingest

    return ingest(config, workdir)


def validate_logs(ingested: Ingested, config: Config, previous: Path | None, out: Path, _: Progress) -> None:
    from slatewise.components.validation import validate

    validate(ingested, config, out, previous)


def make_trajectories(ingested: Ingested, config: Config, out: Path, _: Progress) -> None:
    from slatewise.components.trajectories import build_trajectories

    build_trajectories(ingested, config, out)


def fit_simulator(
    trajectories: Path, role: Role, config: Config, parent: Path | None, out: Path, progress: Progress
) -> None:
    from slatewise.components.simulator import train_simulator

    train_simulator(
        trajectories,
        role,
        config.simulator,
        seed=config.seed,
        device=config.device,
        out=out,
        parent=parent,
        progress=progress,
    )


class Training(Schema):
    """One agent's work. It is plain data, so it can be the parameter of a flow run on another machine."""

    agent: str
    overrides: dict[str, JsonValue]
    plugin: str | None = None
    trajectories: Path
    simulators: dict[Role, Path]
    base: Path | None
    parent: Path | None
    seed: int
    device: Device

    def __call__(self, out: Path, progress: Progress) -> None:
        from slatewise.components.agents import Recipe, train_agent

        train_agent(
            Recipe(name=self.agent, settings=self.overrides, plugin=self.plugin),
            self.trajectories,
            simulators=self.simulators,
            base=self.base,
            seed=self.seed,
            device=self.device,
            out=out,
            parent=self.parent,
            progress=progress,
        )


def export_agent(agent: Path, out: Path, _: Progress) -> None:
    from slatewise.components.export import export_bundle

    export_bundle(agent, out)


def judge(
    trajectories: Path,
    simulators: dict[Role, Path],
    bundles: dict[str, Path],
    champion: Path | None,
    config: Config,
    out: Path,
    progress: Progress,
) -> None:
    from slatewise.components.evaluation import run_gate

    run_gate(
        trajectories, simulators, bundles, champion, config.gate, seed=config.seed, out=out, progress=progress
    )


def report(summary: Summary, workdir: Path, rejected: list[RejectedRow]) -> None:
    from slatewise.components.report import write_report

    assert summary.report
    write_report(summary, workdir, summary.report, rejected=rejected)
