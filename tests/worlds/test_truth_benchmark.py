"""The benchmark's own arithmetic and protocol. Its pipeline runs stay out of the default suite."""

import polars as pl
import pytest
from benchmarks.truth.cases import CASES
from benchmarks.truth.records import Run, Truth
from benchmarks.truth.tables import all_tables, pairs_of
from toy_bundle import interval, passing_gate

from slatewise.components.worlds import write_log


def gate(*findings):
    """From (name, verdict, lift, versus), against a champion whose version is "old"."""
    report = passing_gate("new", incumbent="old")
    keys = ("name", "verdict", "lift", "versus")
    candidates = [
        report.candidates[0].model_copy(update=dict(zip(keys, one, strict=True))) for one in findings
    ]
    return report.model_copy(update={"candidates": candidates})


@pytest.fixture
def run():
    rewards = {"logging": 5, "champion": 10, "myopic": 9, "pacer": 13, "shuffled": 4}
    own = [
        ("myopic", "pass", interval(0.1), {"logging": interval(0.8)}),
        ("pacer", "inconclusive", interval(0.3), {"champion": interval(0.3), "myopic": interval(0.2)}),
    ]
    return Run(
        world="default",
        seed=0,
        round=1,
        seconds=1,
        gate=gate(*own),
        probe_gate=gate(*own, ("shuffled", "fail", interval(-0.6), {})),
        promoted="myopic",
        champion="bundle",
        truth={name: Truth(reward=reward, error=0, per_page=1) for name, reward in rewards.items()},
    )


def test_each_pair_counts_once_and_only_the_incumbents_has_a_verdict(run):
    assert [(p.kind, p.trained_rival, p.verdict, p.passed, round(p.true_lift, 2)) for p in pairs_of(run)] == [
        ("ordinary", False, False, True, 0.8),
        ("ordinary", True, True, True, -0.1),
        ("ordinary", True, True, False, 0.3),
        ("ordinary", True, False, True, 0.44),
        ("weak", True, True, False, -0.6),
    ]


def test_the_tables_show_a_false_pass_and_what_it_cost(run, tmp_path):
    folder = tmp_path / "runs" / "default" / "0"
    folder.mkdir(parents=True)
    (folder / "round-1.json").write_text(run.model_dump_json())
    text = all_tables(tmp_path)
    assert "| All verdicts | 3 | 1 of 2 (50%) | 0 of 1 (0%) | 2 of 3 (67%) | 0.10 |" in text
    assert "| default | 1 | 9.0 | 13.0 | myopic | 0.69 | 1.00 | 0.90 |" in text
    assert all_tables(tmp_path, seeds=[1]).startswith("No results")


def test_a_run_that_promotes_nothing_scores_the_incumbent(run):
    assert run.model_copy(update={"promoted": None}).serving.reward == 10


def test_a_sardine_log_has_the_opening_page_and_a_hundred_more_without_repeats(tmp_path):
    write_log(CASES["slate"].world, tmp_path / "log.parquet", users=5, seed=0)
    log = pl.read_parquet(tmp_path / "log.parquet")
    assert log.group_by("session_id").len()["len"].to_list() == [1010] * 5
    chosen = log.filter(~pl.col("request_id").str.ends_with("-p0"))
    assert not chosen.select("request_id", "item_id").is_duplicated().any()
