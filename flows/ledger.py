"""A run's bookkeeping: it builds or reuses each stage, and gathers the summary."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from slatewise.components.workdir import Stage, write_atomic
from slatewise.components.workdir.runs import new_run_id, run_folder
from slatewise.data_contracts.summary import SUMMARY_FILE, Summary
from slatewise.flows import STAGES
from slatewise.flows.jobs import Job, Work
from slatewise.flows.runner import Runner
from slatewise.flows.workers import StoppedError

T = TypeVar("T")


class Ledger:
    def __init__(self, workdir: Path, runner: Runner) -> None:
        self.summary = Summary(run_id=new_run_id())
        self.folder = run_folder(workdir, self.summary.run_id)
        self.folders: dict[str, Path] = {}  # of the finished stages
        self.keys: list[str] = []  # of every stage begun
        self.reused: list[str] = []
        self._seconds: dict[str, float] = {}
        self._runner = runner

    def note(self, **fields: Any) -> None:
        self.summary = Summary(**dict(self.summary) | fields)

    def step(self, name: str, action: Callable[[], T]) -> T:
        """Run `action` as a task, timed and watched."""
        watcher, started = self._runner.watcher, time.monotonic()
        watcher.started(name)
        try:
            result = self._runner.task(name, action)
        except BaseException as error:
            watcher.ended(
                name, "stopped" if isinstance(error, StoppedError | KeyboardInterrupt) else "failed"
            )
            raise
        seconds = self._seconds.setdefault(name, time.monotonic() - started)
        watcher.ended(name, "reused" if name in self.reused else f"{seconds:.1f} s")
        return result

    def build(self, stage: Stage, work: Work, *, resume: bool = False) -> Stage:
        self.keys.append(stage.key)
        if stage.done:
            self.reused.append(stage.name)

        def action() -> None:  # the job's own clock leaves out the wait for a free worker
            self._seconds[stage.name] = 0.0 if stage.done else self._runner.build(Job(stage, work, resume))

        self.step(stage.name, action)
        self.folders[stage.name] = stage.path
        return stage

    def tally(self) -> None:
        """Bring the summary's account of the stages up to date, in the pipeline's order."""
        self.note(
            stages={name: self.folders[name] for name in sorted(self.folders, key=_position)},
            reused=sorted(self.reused, key=_position),
            seconds={name: round(self._seconds[name], 2) for name in sorted(self._seconds, key=_position)},
        )

    def save(self) -> None:
        self.tally()
        write_atomic(self.folder / SUMMARY_FILE, self.summary.model_dump_json(indent=1))


def _position(name: str) -> tuple[int, str]:
    stage = name.partition(".")[0]
    return STAGES.index(stage) if stage in STAGES else len(STAGES), name
