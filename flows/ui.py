"""What a run shows and announces in Prefect: artifacts, logs and events."""

import math
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast
from uuid import UUID

import httpx
from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.events import emit_event

from slatewise.data_contracts.summary import Summary
from slatewise.flows import findings, tables
from slatewise.flows.runner import Watcher

PROGRESS_SECONDS = 3


def emit(kind: str, name: str, **payload: Any) -> None:
    """Emit `slatewise.<kind>` about the resource `slatewise.<name>`."""
    emit_event(f"slatewise.{kind}", {"prefect.resource.id": f"slatewise.{name}"}, payload=payload)


def announce(summary: Summary, name: str) -> None:
    """Show whatever the run got as far as, and emit what it decided."""
    if "validate" in summary.stages:
        rows = [
            [check.name, "passed" if check.passed else "failed" if check.stops else "warning", check.detail]
            for check in findings.data_checks(summary.stages["validate"])
        ]
        create_markdown_artifact(markdown_table([["check", "result", "detail"], *rows]), key="data-checks")
    if summary.candidates:
        parts = [as_text(summary.decision or ""), markdown_table(tables.candidates(summary, reasons=True))]
        if shares := tables.parts(summary):
            parts.append(markdown_table(shares))
        if summary.observed:
            parts.append(markdown_table(tables.observed(summary)))
        create_markdown_artifact("\n\n".join(parts), key="gate")
    details = {"run_id": summary.run_id, "report": summary.report and str(summary.report)}
    for change in summary.changes:
        emit(change.kind, name, version=change.version, **details)
    judged_now = "gate" in summary.stages and "gate" not in summary.reused
    if judged_now and not any(candidate.verdict == "pass" for candidate in summary.candidates or []):
        emit("rejected", name, reason=summary.decision, **details)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = [f"| {' | '.join(map(as_text, row))} |" for row in rows]
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body])


def as_text(text: str) -> str:
    """Spell punctuation as character references, in which neither Markdown nor HTML sees markup."""
    return re.sub(r"[^\w ,.%+-]|_|(?<=www)\.", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


class PrefectWatcher(Watcher):
    """Passes everything on to another watcher, and keeps a progress bar on each long task."""

    def __init__(self, other: Watcher) -> None:
        self._other = other
        self._bars: dict[str, UUID] = {}
        self._drawn: dict[str, float] = {}

    def say(self, message: str) -> None:
        get_run_logger().info(message)
        self._other.say(message)

    def started(self, stage: str) -> None:
        self._other.started(stage)

    def advanced(self, stage: str, done: int, total: int) -> None:
        self._other.advanced(stage, done, total)
        if time.monotonic() - self._drawn.get(stage, -math.inf) > PROGRESS_SECONDS:
            self._draw(stage, min(100 * done / max(total, 1), 100))

    def ended(self, stage: str, outcome: str) -> None:
        self._other.ended(stage, outcome)
        if stage in self._bars and outcome not in ("failed", "stopped"):
            self._draw(stage, 100)

    def _draw(self, stage: str, percent: float) -> None:
        self._drawn[stage] = time.monotonic()
        with suppress(httpx.HTTPError):  # a bar is not worth failing a stage for
            if stage in self._bars:
                update_progress_artifact(self._bars[stage], percent)
            else:
                self._bars[stage] = cast(UUID, create_progress_artifact(percent, description=stage))
