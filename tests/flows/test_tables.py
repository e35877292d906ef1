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
