"""From the stages' findings to one HTML file."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined

from slatewise.components.registry import Registry
from slatewise.components.report.charts import Axis, LineChart
from slatewise.components.report.examples import Example, example_pages
from slatewise.components.workdir import write_atomic
from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.ingested import VALIDATION_FILE, RejectedRow, ValidationReport
from slatewise.data_contracts.results import (
    GATE_FILE,
    SIMULATOR_FILE,
    TRAINING_FILE,
    GateReport,
    SimulatorReport,
    TrainingReport,
)
from slatewise.data_contracts.summary import Candidate, Summary

Findings = TypeVar("Findings", bound=Schema)


def write_report(summary: Summary, workdir: Path, path: Path, rejected: Sequence[RejectedRow] = ()) -> None:
    """Write a page that needs no other file, runs no script and leaves out the stages not reached."""

    def read(schema: type[Findings], stage: str, file: str) -> Findings | None:
        folder = summary.stages.get(stage)
        return schema.model_validate_json((folder / file).read_bytes()) if folder else None

    registry = Registry(workdir)
    entrants = [candidate for candidate in summary.candidates or [] if candidate.status != "skipped"]
    candidates = sorted(entrants, key=_standing, reverse=True)
    gate = read(GateReport, "gate", GATE_FILE)
    simulator = read(SimulatorReport, "simulator.train", SIMULATOR_FILE)
    training = [read(TrainingReport, f"train.{candidate.name}", TRAINING_FILE) for candidate in candidates]
    assessments = (
        {entry.name: entry for entry in gate.candidates} if gate and not summary.fidelity_failed else {}
    )
    lifts = [end for entry in assessments.values() for end in (entry.lift.low, entry.lift.high)]
    html = _TEMPLATES.get_template("report.html").render(
        summary=summary,
        candidates=candidates,
        gate=gate,
        assessments=assessments,
        lift_axis=Axis.spanning([0, *lifts]),
        part_names=_part_names(gate) if gate and assessments else [],
        validation=read(ValidationReport, "validate", VALIDATION_FILE),
        rejected=rejected,
        simulator=simulator,
        simulator_charts=list(filter(None, _simulator_charts(simulator, gate))),
        curves=list(filter(None, _learning_curves(simulator, list(filter(None, training))))),
        examples=_examples(summary, candidates, registry),
        status=registry.status(),
        release=version("slatewise"),
    )
    write_atomic(path, html)


def _standing(candidate: Candidate) -> tuple[bool, bool, float]:
    return candidate.verdict == "pass", candidate.lift is not None, candidate.lift or 0.0


def _part_names(gate: GateReport) -> list[str]:
    splits = [gate.incumbent_parts, *(entry.parts for entry in gate.candidates)]
    return list(dict.fromkeys(name for split in splits for name in split))


def _simulator_charts(simulator: SimulatorReport | None, gate: GateReport | None) -> list[LineChart | None]:
    charts = []
    if simulator:
        perfect = [(predicted, predicted) for predicted, _ in simulator.calibration]
        lines = {"observed rate": simulator.calibration, "perfect": perfect}
        charts.append(LineChart.of("Calibration", "predicted rate of positive feedback", lines))
    if gate and gate.real_sessions and gate.simulated_sessions:
        profiles = {"simulated": gate.simulated_sessions, "real": gate.real_sessions}
        by_page = {name: list(enumerate(profile.reward_by_page, 1)) for name, profile in profiles.items()}
        charts.append(LineChart.of("Reward along a session", "page", by_page))
    return charts


def _learning_curves(
    simulator: SimulatorReport | None, agents: list[TrainingReport]
) -> list[LineChart | None]:
    curves = []
    if simulator:
        curves.append(LineChart.of("simulator", "step", {"log loss on held-out users": simulator.curve}))
    return curves + [
        LineChart.of(agent.name, "step", {agent.metric: agent.curve}, marked=agent.chosen_step)
        for agent in agents
    ]


def _examples(summary: Summary, candidates: list[Candidate], registry: Registry) -> list[Example]:
    """The two leading candidates, and the champion that they faced."""
    bundles = {candidate.name: candidate.bundle for candidate in candidates[:2] if candidate.bundle}
    if summary.incumbent in registry.status().releases:
        bundles["incumbent"] = registry.bundle(summary.incumbent)
    return example_pages(summary.stages["trajectories"], bundles) if bundles else []


def _number(value: float) -> str:
    """Three significant digits, with no exponent for large values."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


_TEMPLATES = Environment(
    loader=PackageLoader("slatewise.components.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    number=_number,
    tick="{:,g}".format,
    count="{:,}".format,
    lift="{:+.1%}".format,
    share="{:.1%}".format,
)
