"""The benchmark's own arithmetic. Its pipeline runs stay out of the default suite."""

import pytest
from benchmarks.agents.plot import plot_sweep
from benchmarks.agents.tables import all_tables, difference, load_runs
from benchmarks.agents.variants import VariantRun
from benchmarks.truth import tables as truth_tables
from benchmarks.truth.records import Run, Truth
from toy_bundle import passing_gate

from slatewise.components.workdir import write_atomic


def truth(reward, per_user=50):
    parts = {"feedback": reward - 3, "value": 2, "revenue": 1}
    return Truth(
        reward=reward, error=0, per_page=1, per_user=per_user, sessions=2, pages=reward / 2, parts=parts
    )


@pytest.fixture
def results(tmp_path):
    """Three seeds. Per session `drn` gains 1, 2 and 3 on `myopic`, and -1, 0 and 1 on its ablation."""
    for seed in range(3):
        gate, folder = passing_gate("new"), tmp_path / "runs" / "marketplace" / str(seed)
        names = ["myopic", "drn", "ram"]
        candidates = [gate.candidates[0].model_copy(update={"name": name}) for name in names]
        run = Run(
            world="marketplace",
            seed=seed,
            round=0,
            seconds=1,
            probe_gate=None,
            promoted="myopic",
            champion=None,
            gate=gate.model_copy(update={"candidates": candidates}),
            truth={"logging": truth(10), "myopic": truth(20), "drn": truth(21 + seed, 60), "ram": truth(15)},
        )
        write_atomic(folder / "round-0.json", run.model_dump_json())
        for name in ["drn beta=0", "ram alpha=8"][: 1 if seed else 2]:
            record = VariantRun(name=name, truth=truth(22))
            write_atomic(folder / "variants" / name / "truth.json", record.model_dump_json())
    return tmp_path


def test_differences_have_t_intervals_over_seeds_and_a_tie_is_a_tie(results):
    runs = load_runs(results)
    assert difference(runs, "drn", "myopic") == "+2.0 (+0.3 to +3.7), +10%, better"
    assert difference(runs, "drn", "drn beta=0") == "+0.0 (-1.7 to +1.7), +0%, tie"
    assert difference(runs, "ram", "myopic").endswith("worse")
    assert difference(runs, "ram", "ram slot=0") == "-"
    assert difference(load_runs(results, [2]), "drn", "myopic") == "+3.0, +15%, one seed"


def test_drn_meets_its_ablation_per_user_and_the_gates_choice_stands_beside_the_best(results):
    text = all_tables(load_runs(results))
    assert "| `beta=0`, per user | +10.0 (+10.0 to +10.0), +20%, better |" in text
    assert "| drn | 3 | 22.0 | 19.0 | 2.0 | 1.0 | 11.0 | 2.00 | 60.0 |" in text
    assert "| 2 | myopic | 20.0 | drn | 23.0 |" in text


def test_the_truth_benchmark_reads_the_same_runs(results):
    assert "| All verdicts | 9 |" in truth_tables.all_tables(results)


def test_the_plot_labels_the_policies_that_were_played(results):
    plot_sweep(load_runs(results)[0], results / "ads.svg")
    picture = (results / "ads.svg").read_text()
    assert all(f">{label}<" in picture for label in ("ram", "default", "alpha=8", "logging", "myopic"))
    assert ">dear<" not in picture
