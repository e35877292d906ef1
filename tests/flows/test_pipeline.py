import errno
import os
import threading
from dataclasses import replace

import duckdb
import polars as pl
import pytest
from projects import SETTINGS, WORLD, result, run, write_project

from slatewise.components import agents, simulator
from slatewise.components.registry import Registry
from slatewise.components.serving import Recommender
from slatewise.components.workdir.runs import latest_runs
from slatewise.components.worlds import write_log
from slatewise.flows.cli import main
from slatewise.flows.pipeline import InvalidDataError, exclusive
from slatewise.flows.runner import Watcher

OTHER_DEERS = SETTINGS["training"] | {"deers": {"steps": 4}}


def rebuilt(summary):
    return set(summary.stages) - set(summary.reused)


def spy(monkeypatch, module, function):
    """Collect the keyword arguments of each call."""
    calls, original = [], getattr(module, function)
    monkeypatch.setattr(
        module, function, lambda *args, **named: calls.append(named) or original(*args, **named)
    )
    return calls


def break_training(monkeypatch, error):
    def train(*_, **__):
        raise error

    monkeypatch.setattr(agents, "train_agent", train)


def test_a_run_goes_from_logs_to_a_served_champion(first_run):
    winner = next(entry for entry in first_run.candidates if entry.name == first_run.promoted)
    assert winner.verdict == "pass" and 0 < winner.lift_low < winner.lift < winner.lift_high
    (page,) = Recommender.load(first_run.champion).recommend([{"history": []}])
    assert page.version == winner.version
    assert f"i{WORLD.stock.appeal.argmax()}" in page.items
    assert duckdb.sql(f"SELECT count(*) FROM '{first_run.events}'").fetchall() == [(first_run.rows.accepted,)]
    assert first_run.report.is_file() and first_run.seconds["train.deers"] > 0
    assert latest_runs(first_run.champion.parents[2], 1) == [first_run]


def test_a_repeated_run_reuses_every_stage(project, first_run):
    again = run(project)
    assert rebuilt(again) == set() and again.changes == []
    assert result(again) == result(first_run)


def test_one_agents_setting_retrains_it_alone_and_it_faces_the_champion(project, first_run):
    changed = run(project, training=OTHER_DEERS, retention={"runs": 1})
    assert rebuilt(changed) == {"train.deers", "export.deers", "gate"}
    assert changed.incumbent == first_run.champion.name
    assert (
        len(list(project.glob("artifacts/runs/*"))) == len(list(project.glob("artifacts/stages/gate/*"))) == 1
    )
    assert Recommender.load(project / "artifacts/registry/versions" / first_run.champion.name)


def test_until_leaves_later_keys_null(project):
    summary = run(project, until="trajectories")
    assert list(summary.seconds) == ["ingest", "validate", "trajectories"]
    assert summary.simulator is summary.candidates is summary.report is summary.champion is None


def test_new_data_warm_starts_although_the_catalogue_grew(project, first_run, monkeypatch):
    calls = spy(monkeypatch, agents, "train_agent"), spy(monkeypatch, simulator, "train_simulator")
    write_log(
        replace(WORLD, items=20), project / "logs/1.parquet", 600, seed=1, period=1, bundle=first_run.champion
    )
    write_log(replace(WORLD, items=20), project / "logs/2.parquet", 600, seed=1, period=2)
    summary = run(project, gate={"pages": 200})
    parents = {call["parent"].name for call in (*calls[0], *calls[1])}
    assert parents == {
        path.name for name, path in first_run.stages.items() if name.startswith(("train", "sim"))
    }
    assert "i19" in Recommender.load(summary.candidates[1].bundle).bundle.manifest.item_ids

    served = next(row for row in summary.observed if row.version == first_run.champion.name)
    assert served.predicted == next(
        entry.estimate for entry in first_run.candidates if entry.version == served.version
    )
    assert rebuilt(run(project)) == set()


def test_a_failing_agent_leaves_the_others_standing(project, monkeypatch):
    break_training(monkeypatch, ValueError("the loss diverged"))
    myopic, deers = run(project, training=OTHER_DEERS).candidates
    assert (myopic.status, deers.status) == ("trained", "failed")
    assert myopic.verdict and "the loss diverged" in deers.reason


def test_a_full_disk_ends_the_run_and_spares_the_champion(project, first_run, monkeypatch):
    break_training(monkeypatch, RuntimeError(f"Error while serializing: {os.strerror(errno.ENOSPC)}"))
    with pytest.raises(RuntimeError, match="No space"):
        run(project, training=OTHER_DEERS)
    assert Recommender.load(project / "artifacts").recommend([{}])[0].version == first_run.champion.name


def test_a_broken_contract_stops_before_training_and_is_reported(project):
    with pytest.raises(InvalidDataError, match=r"report\.html"):
        run(project, validation={"min_rows": 10**9})
    (summary,) = latest_runs(project / "artifacts", 1)
    assert list(summary.stages) == ["ingest", "validate"] and "1,000,000,000" in summary.report.read_text()


def test_a_log_of_positives_claims_no_click_rates(tmp_path):
    log = write_project(tmp_path).parent / "logs/0.parquet"
    pl.read_parquet(log).filter(pl.col("feedback") != "skip").drop("feedback").write_parquet(log)
    summary = run(tmp_path, until="simulator", simulator={"steps": 2})
    assert summary.positives_only and any("click rate" in note for note in summary.notes)
    assert summary.simulator.model_dump() == {"auc": None, "log_loss": None, "calibration_error": None}


def test_an_erased_user_stays_out_and_the_next_run_starts_cold(project, first_run, monkeypatch):
    assert main(["erase", "u0-5", "--workdir", str(project / "artifacts")]) == 0
    assert not list(project.glob("artifacts/runs/*"))
    assert Registry(project / "artifacts").status().champion == first_run.champion.name
    parents = []

    def stop(*_, parent, **__):
        parents.append(parent)
        raise KeyboardInterrupt

    monkeypatch.setattr(simulator, "train_simulator", stop)
    with pytest.raises(KeyboardInterrupt):
        run(project)
    assert parents == [None]
    events = run(project, until="ingest").events
    assert duckdb.sql(f"SELECT count(*) FROM '{events}' WHERE user_id = 'u0-5'").fetchall() == [(0,)]


def test_runs_on_one_folder_take_turns(project):
    order = []
    second = threading.Thread(target=lambda: order.append(run(project, until="ingest").decision))
    with exclusive(project / "artifacts", Watcher()):
        second.start()
        second.join(1.5)
        order.append("first")
    second.join()
    assert order == ["first", "Stopped after ingest, as asked."]
