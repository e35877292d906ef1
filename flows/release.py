"""Changes of champion, and its delivery."""

from pathlib import Path
from typing import Any

from slatewise.components.registry import Registry, Status
from slatewise.components.registry.delivery import deliver
from slatewise.components.workdir import lock
from slatewise.data_contracts.config.operations import ReleaseSettings
from slatewise.data_contracts.results import GateReport
from slatewise.data_contracts.summary import Change, Summary
from slatewise.flows.project import Project


def publish(gate: GateReport, summary: Summary, settings: ReleaseSettings, workdir: Path) -> dict[str, Any]:
    """Judge the canary, release the gate's winner, and return the summary's fields that tell of it."""
    registry = Registry(workdir)
    changes = []
    review = registry.review_canary(gate.observed)
    if review and review.decision == "confirmed":
        changes.append(Change(kind="promoted", version=review.version))
    elif review and review.decision == "rolled back":
        changes.append(Change(kind="rolled-back", version=review.version))

    standing = "Nothing was promoted."
    winner = next((entry for entry in summary.candidates or [] if entry.name == gate.winner), None)
    if winner and winner.bundle and winner.version:
        manual = settings.approval == "manual"
        outcome = registry.publish(
            winner.bundle, gate, run_id=summary.run_id, manual=manual, canary=settings.canary
        )
        if outcome != "unchanged":
            changes.append(Change(kind=outcome, version=winner.version))
        standing = _standing(winner.version, registry.status(), new=outcome != "unchanged")
    sentences = [summary.decision or "", standing]
    if review:
        sentences.append(f"The canary {review.version} is {review.decision}. {review.reason}")

    # A rerun reports the same promotion as the run that made it, which may have been killed before it could.
    status = registry.status()
    released = [change.version for change in changes] + [winner and winner.version]
    promoted = status.releases[status.champion] if status.champion and status.champion in released else None
    return {
        "decision": " ".join(sentences),
        "changes": changes,
        "promoted": promoted and promoted.assessment.name,
        "pending": status.pending,
        "champion": registry.champion(),
    }


def _standing(version: str, status: Status, *, new: bool) -> str:
    if version == status.champion:
        return f"{version} is {'now' if new else 'already'} the champion."
    if status.canary and version == status.canary.version:
        return f"{version} serves {status.canary.share:.0%} of users as a canary; a later run judges it."
    if version == status.pending:
        cause = "Promotion is paused after a rollback, so " if status.paused else ""
        return f"{cause}{version} waits for `slatewise promote`."
    return f"{version} has since been {'rolled back' if version in status.withdrawn else 'replaced'}."


def deliver_champion(workdir: Path) -> str | None:
    """Bring `release.export` up to date, if it is set, and return where the champion's files are."""
    settings = Project.load(workdir).release
    with lock(workdir, "delivery"):  # or a run could overwrite what a rollback has just delivered
        champion = Registry(workdir).champion()
        return deliver(champion, settings.export, settings.layout) if champion and settings.export else None
