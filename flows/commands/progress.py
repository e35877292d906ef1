"""Progress on standard error: live bars in a terminal, occasional lines in a log."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from slatewise.flows.runner import Watcher

LINE_SECONDS = 20


class TerminalWatcher(Watcher):
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("  {task.description:<17}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._running: dict[str, TaskID] = {}
        self._last_line: dict[str, float] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bars.stop()

    def say(self, message: str) -> None:
        self._console.print(message)

    def started(self, stage: str) -> None:
        self._running[stage] = self._bars.add_task(stage, total=None)

    def advanced(self, stage: str, done: int, total: int) -> None:
        self._bars.update(self._running[stage], completed=done, total=total)
        now = time.monotonic()
        if self._bars.disable and now - self._last_line.setdefault(stage, now) > LINE_SECONDS:
            self._last_line[stage] = now
            self.say(f"  {stage:<17} {done / max(total, 1):.0%}")

    def ended(self, stage: str, outcome: str) -> None:
        self._bars.remove_task(self._running.pop(stage))
        self.say(f"  {stage:<17} {outcome}")
