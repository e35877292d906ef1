from datetime import timedelta

from slatewise.components.workdir import StageStore, lineage
from slatewise.components.workdir.lineage import Lineage
from slatewise.components.workdir.runs import latest_runs, new_run_id, prune, run_folder
from slatewise.data_contracts.summary import SUMMARY_FILE, Summary


def train(workdir, data, recipe="recipe"):
    """A run with one stage. Returns the stage and its parent."""
    record = Lineage(workdir, data)
    parent = record.parent("train.a", recipe)
    stage = StageStore(workdir).stage("train.a", data, recipe, parent and parent.key)
    stage.build(lambda out: None)
    record.offer(stage, recipe)
    record.save()
    summary = Summary(run_id=new_run_id(), data_version=data, stages={stage.name: stage.path})
    run_folder(workdir, summary.run_id).mkdir(parents=True)
    (run_folder(workdir, summary.run_id) / SUMMARY_FILE).write_text(summary.model_dump_json())
    return stage, parent


def test_a_rerun_keeps_the_parent_of_the_first_run_on_its_data(tmp_path):
    monday, _ = train(tmp_path, "monday")
    assert train(tmp_path, "monday") == (monday, None)
    tuesday, parent = train(tmp_path, "tuesday")
    assert parent == monday
    assert train(tmp_path, "tuesday") == (tuesday, monday)


def test_another_recipe_starts_cold(tmp_path):
    train(tmp_path, "monday")
    assert train(tmp_path, "tuesday", "wider layers")[1] is None


def test_unchanged_data_has_a_predecessor_from_the_next_day_on(tmp_path, monkeypatch):
    stage, _ = train(tmp_path, "monday")
    assert Lineage(tmp_path, "monday").predecessor("train.a") is None
    tomorrow = lineage.today() + timedelta(days=1)
    monkeypatch.setattr(lineage, "today", lambda: tomorrow)
    assert Lineage(tmp_path, "monday").predecessor("train.a") == stage


def test_pruning_keeps_what_a_rerun_needs(tmp_path):
    stages = [train(tmp_path, day)[0] for day in ("monday", "tuesday", "wednesday")]
    unfinished, abandoned = (StageStore(tmp_path).stage("train.b", name) for name in ("now", "long ago"))
    unfinished.partial.mkdir(parents=True)
    abandoned.partial.mkdir()
    prune(tmp_path, keep=1, spare=[unfinished.key])
    assert [stage.done for stage in stages] == [False, True, True]
    assert (unfinished.partial.exists(), abandoned.partial.exists()) == (True, False)
    assert [run.data_version for run in latest_runs(tmp_path, 9)] == ["wednesday"]
    assert train(tmp_path, "wednesday") == (stages[2], stages[1])
