"""Running the JSON suites through Great Expectations."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import polars as pl

from slatewise.data_contracts import suites


@dataclass(frozen=True)
class Outcome:
    check: str
    column: str
    expectation: str
    passed: bool
    bad_rows: list[int]


def run_suite(name: str, frame: pl.DataFrame, parameters: dict[str, Any]) -> list[Outcome]:
    """One outcome per expectation, in the suite's order."""
    import great_expectations as gx  # takes seconds, which a run that reuses this stage need not pay
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("log").add_dataframe_asset(name)
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame.to_pandas()})
    definition = json.loads((files(suites) / f"{name}.json").read_bytes())
    order = [(entry["kwargs"]["column"], entry["type"]) for entry in definition["expectations"]]
    results = batch.validate(gx.ExpectationSuite(**definition), expectation_parameters=parameters).results
    outcomes = [
        Outcome(
            check=expectation.meta["check"],
            column=expectation.kwargs["column"],
            expectation=expectation.type,
            passed=bool(result.success),
            bad_rows=result.result.get("partial_unexpected_index_list") or [],
        )
        for result in results
        if (expectation := result.expectation_config) and expectation.meta
    ]
    return sorted(outcomes, key=lambda outcome: order.index((outcome.column, outcome.expectation)))
