"""The stages' own reports, turned into fields of the run's summary."""

from pathlib import Path
from typing import Any

from slatewise.components.registry import Status
from slatewise.data_contracts.ingested import VALIDATION_FILE, DataCheck, Ingested, ValidationReport
from slatewise.data_contracts.manifest import MANIFEST_FILE, Manifest
from slatewise.data_contracts.results import (
    GATE_FILE,
    SIMULATOR_FILE,
    TRAINING_FILE,
    Assessment,
    GateReport,
    SimulatorReport,
    TrainingReport,
)
from slatewise.data_contracts.summary import Candidate, Outcome, SimulatorAccuracy


def from_ingest(ingested: Ingested, notes: list[str]) -> dict[str, Any]:
    return {
        "data_version": ingested.key,
        "events": ingested.events,
        "rows": ingested.rows,
        "positives_only": ingested.positives_only,
        "notes": [*notes, *ingested.notes],
    }


def data_checks(folder: Path) -> list[DataCheck]:
    return ValidationReport.model_validate_json((folder / VALIDATION_FILE).read_bytes()).checks


def accuracy(simulator: Path, positives_only: bool | None) -> SimulatorAccuracy:
    if positives_only:
        return SimulatorAccuracy()
    report = SimulatorReport.model_validate_json((simulator / SIMULATOR_FILE).read_bytes())
    return SimulatorAccuracy(
        auc=report.auc, log_loss=report.log_loss, calibration_error=report.calibration_error
    )


def version(bundle: Path) -> str:
    return Manifest.model_validate_json((bundle / MANIFEST_FILE).read_bytes()).version


def training(agent: Path) -> TrainingReport:
    return TrainingReport.model_validate_json((agent / TRAINING_FILE).read_bytes())


def gate_report(folder: Path) -> GateReport:
    return GateReport.model_validate_json((folder / GATE_FILE).read_bytes())


def winning_version(folder: Path) -> str | None:
    gate = gate_report(folder)
    return next((entry.version for entry in gate.candidates if entry.name == gate.winner), None)


def from_gate(gate: GateReport, candidates: list[Candidate], status: Status) -> dict[str, Any]:
    assessments = {assessment.name: assessment for assessment in gate.candidates}
    # A ranking metric says nothing about reward, so it is no prediction of one.
    predicted = {
        release.version: release.assessment.estimate
        for release in status.releases.values()
        if release.unit == "reward per session"
    }
    return {
        "candidates": [_assessed(candidate, assessments.get(candidate.name)) for candidate in candidates],
        "fidelity_failed": _fidelity_failed(gate),
        "unit": gate.unit,
        "incumbent": gate.incumbent,
        "incumbent_estimate": gate.incumbent_estimate,
        "incumbent_parts": gate.incumbent_parts,
        "incumbent_pages": gate.incumbent_pages,
        "observed": [Outcome(**dict(row), predicted=predicted.get(row.version)) for row in gate.observed],
        "decision": verdict(gate),
    }


def verdict(gate: GateReport) -> str:
    """What the gate found, in plain words."""
    incumbent = {"logging": "the policy that wrote the log", "popularity": "ranking by popularity"}.get(
        gate.incumbent, f"the champion {gate.incumbent}"
    )
    best = max(gate.candidates, key=lambda entry: (entry.name == gate.winner, entry.lift.low))
    if _fidelity_failed(gate):
        return f"No candidate could be compared with {incumbent}. {best.reason}"
    if gate.winner is None:
        return f"No candidate clearly beat {incumbent}. The closest was {best.name}. {best.reason}"
    return (
        f"{best.name} beat {incumbent} by an estimated {best.lift.value:.1%} "
        f"(90% interval {best.lift.low:.1%} to {best.lift.high:.1%})."
    )


def _fidelity_failed(gate: GateReport) -> bool:
    return not all(check.passed for check in gate.fidelity)


def _assessed(candidate: Candidate, assessment: Assessment | None) -> Candidate:
    if assessment is None:
        return candidate
    lift = assessment.lift
    return candidate.model_copy(
        update=assessment.model_dump(include={"verdict", "reason", "parts", "pages"})
        | {"lift": lift.value, "lift_low": lift.low, "lift_high": lift.high, "estimate": assessment.estimate}
    )
