import pytest
from toy_bundle import interval, passing_gate

from slatewise.components.registry import Registry
from slatewise.data_contracts.results import Check
from slatewise.data_contracts.summary import Candidate, Summary
from slatewise.flows import findings, tables


@pytest.mark.parametrize("faithful", [True, False])
def test_estimates_are_always_kept_but_shown_only_from_a_faithful_simulator(tmp_path, faithful):
    checks = [Check(name="reward", passed=True, detail=""), Check(name="pages", passed=faithful, detail="")]
    gate = passing_gate("toy").model_copy(update={"fidelity": checks, "winner": None})
    trained = Candidate(name="myopic", status="trained", true_return=interval(3.0))
    summary = Summary(run_id="r1", **findings.from_gate(gate, [trained], Registry(tmp_path).status()))
    assert (summary.candidates[0].lift, summary.incumbent_estimate.value) == (0.1, 2.0)
    estimates = ["lift (90% interval)", "estimated reward per session"] if faithful else []
    assert tables.candidates(summary)[0] == ["candidate", "verdict", *estimates, "true"]
    assert ("closest" in summary.decision) == faithful
    assert gate.candidates[0].reason in summary.decision


@pytest.mark.parametrize("revenue", [{}, {"revenue": 0.25}])
def test_parts_are_shown_when_there_are_several_and_skipped_agents_take_no_row(tmp_path, revenue):
    gate = passing_gate("toy")
    assessment = gate.candidates[0].model_copy(update={"parts": {"feedback": 1.95} | revenue, "pages": 4.0})
    gate = gate.model_copy(
        update={"candidates": [assessment], "incumbent_parts": {"feedback": 2.0}, "incumbent_pages": 4.5}
    )
    candidates = [Candidate(name=name, status="skipped", reason="No ads.") for name in ("ram", "dear")]
    candidates.append(Candidate(name="myopic", status="trained"))
    summary = Summary(run_id="r1", **findings.from_gate(gate, candidates, Registry(tmp_path).status()))
    expected = [
        ["per session", "feedback", "revenue", "pages"],
        ["myopic", "1.95", "0.250", "4.00"],
        ["logging", "2.00", "0.00", "4.50"],
    ]
    assert tables.parts(summary) == (expected if revenue else [])
    assert [row[0] for row in tables.candidates(summary)] == ["candidate", "myopic", "logging"]
    assert summary.skipped == {"No ads.": ["ram", "dear"]}
