"""The validation stage."""

import textwrap
from pathlib import Path

import polars as pl

from slatewise.components.validation.expectations import run_suite
from slatewise.components.validation.health import Measure, measure_health
from slatewise.data_contracts.config.data import DataConfig, Thresholds
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.ingested import VALIDATION_FILE, DataCheck, Ingested, ValidationReport
from slatewise.sql.engine import Engine, open_engine

CONTRACT_ROWS = 50_000  # ingest has checked every row; the suite confirms it on these
SHOWN_ROWS = 5
LOSSES = ("rejected_rows", "future_timestamps")
AMOUNTS = ("enough_rows", "enough_users", "enough_positives")


class ContractError(InputError):
    """The data broke a check that stops the run. Only the indented lines of its message quote rows."""


def validate(
    ingested: Ingested, config: DataConfig, out: Path, previous: Path | None = None
) -> ValidationReport:
    """Write `validation.json`, and raise if a check that stops the run has failed.

    `previous` is the last run's validation folder, or None on a first run.
    """
    limits = config.validation
    with open_engine(out) as engine:
        engine.run("scoped", parts=ingested.parts, scope=ingested.scope)
        positive = [name for name, reward in config.feedback_rewards.items() if reward > 0]
        (counts,) = engine.records("validation/measures", positive=positive, end=ingested.scope.end)
        if previous and not counts["usual_rows"]:  # the export holds one day, and replaces the last one
            counts |= _usual_day(previous / VALIDATION_FILE)
        measures = measure_health(counts, ingested, limits, is_first_run=previous is None)
        row_check, bad_rows = _check_rows(_sample(engine, CONTRACT_ROWS), config)
        checks = [*_check_health(measures, limits), row_check]
        report = ValidationReport(
            checks=checks, day_rows=counts["day_rows"], day_positives=counts["day_positives"]
        )
        (out / VALIDATION_FILE).write_text(report.model_dump_json(indent=2), encoding="utf-8")

        lines = []
        for check in _first_causes(checks):
            samples = (
                bad_rows if check is row_check else _evidence(engine, check.name, ingested, counts["busiest"])
            )
            lines += [f"- {check.detail}", *(textwrap.indent(sample, "    ") for sample in samples)]
    if lines:
        raise ContractError("\n".join(["The data failed validation, so nothing was trained.", *lines]))
    return report


def _usual_day(report: Path) -> dict[str, float]:
    if not report.exists():  # erasing a user deletes earlier stages
        return {}
    last = ValidationReport.model_validate_json(report.read_bytes())
    return {"usual_rows": last.day_rows, "usual_rate": last.day_positives / max(last.day_rows, 1)}


def _check_health(measures: dict[str, Measure], limits: Thresholds) -> list[DataCheck]:
    frame = pl.DataFrame({name: pl.Series([m.value], dtype=pl.Float64) for name, m in measures.items()})
    checks = []
    for outcome in run_suite("health", frame, limits.model_dump()):
        measure = measures[outcome.column]
        detail = measure.finding if outcome.passed else f"{measure.finding} {measure.fix}"
        stops = outcome.check in (*limits.stop_on, *AMOUNTS)
        checks.append(DataCheck(name=outcome.check, passed=outcome.passed, detail=detail, stops=stops))
    return checks


def _first_causes(checks: list[DataCheck]) -> list[DataCheck]:
    """The failures to name. Lost rows explain too little data, and too little data explains the rest."""
    broken = [check for check in checks if check.stops and not check.passed]
    for names in (LOSSES, AMOUNTS):
        if causes := [check for check in broken if check.name in names]:
            return causes
    return broken


def _check_rows(rows: pl.DataFrame, config: DataConfig) -> tuple[DataCheck, list[str]]:
    outcomes = run_suite("rows", rows, {"feedback": list(config.feedback_rewards)})
    failures = [
        f"{outcome.column} breaks {outcome.expectation}." for outcome in outcomes if not outcome.passed
    ]
    bad_rows = [row for outcome in outcomes for row in outcome.bad_rows[:SHOWN_ROWS]]
    detail = " ".join(failures) or f"{rows.height:,} accepted rows meet all {len(outcomes)} expectations."
    return DataCheck(name="rows", passed=not failures, detail=detail, stops=True), _spelt(rows[bad_rows])


def _evidence(engine: Engine, check: str, ingested: Ingested, busiest: int) -> list[str]:
    """Sample rows that show why a check failed."""
    if check in ("rejected_rows", "rejected_file"):
        return [str(sample) for sample in ingested.samples]
    if check == "bot":
        rows = _sample(engine, SHOWN_ROWS, visitor=busiest)
    elif check == "future_timestamps":
        rows = _sample(engine, SHOWN_ROWS, parts=ingested.parts, after=ingested.scope.last)
    else:
        return []
    return _spelt(rows)


def _spelt(rows: pl.DataFrame) -> list[str]:
    return [", ".join(f"{name}={value}" for name, value in row.items() if value) for row in rows.to_dicts()]


def _sample(
    engine: Engine, limit: int, parts: list[Path] | None = None, visitor: int = 0, after: int = 0
) -> pl.DataFrame:
    return engine.frame("validation/sample", limit=limit, parts=parts, visitor=visitor, after=after)
