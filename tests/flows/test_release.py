import json

import pytest
from projects import SETTINGS
from toy_bundle import interval, passing_gate, toy_bundle

from slatewise.components.registry import Registry
from slatewise.data_contracts.config import Config
from slatewise.data_contracts.results import ObservedReturn
from slatewise.data_contracts.summary import Candidate, Summary
from slatewise.flows.cli import main
from slatewise.flows.pipeline import exclusive
from slatewise.flows.project import Order
from slatewise.flows.release import deliver_champion, publish
from slatewise.flows.runner import Watcher


@pytest.fixture
def win(tmp_path, monkeypatch):
    """The end of a run that `version` won."""
    monkeypatch.chdir(tmp_path)
    workdir = tmp_path / "artifacts"

    def finish(version, observed=None, **release):
        config = Config.model_validate(SETTINGS | {"release": {"export": str(tmp_path / "out"), **release}})
        Order(config, workdir).remember()
        gate = passing_gate(version, Registry(workdir).status().champion or "logging")
        returns = [
            ObservedReturn(version=name, users=500, sessions=900, reward=interval(reward))
            for name, reward in (observed or {}).items()
        ]
        winner = Candidate(
            name="myopic", status="trained", bundle=toy_bundle(tmp_path, version), version=version
        )
        summary = Summary(run_id="run", candidates=[winner])
        fields = publish(gate.model_copy(update={"observed": returns}), summary, config.release, workdir)
        deliver_champion(workdir)
        return Summary(**dict(summary) | fields)

    return finish


def exported(folder):
    return json.loads((folder / "manifest.json").read_text())["version"]


def test_a_rollback_during_a_run_is_delivered_and_holds_until_promote(win, tmp_path, capsys):
    win("a"), win("b")
    assert exported(tmp_path / "out") == "b"
    with exclusive(tmp_path / "artifacts", Watcher()):
        assert main(["rollback"]) == 0
    assert exported(tmp_path / "out") == "a"
    assert win("b").promoted is None
    later = win("c")
    assert (later.promoted, later.pending, later.champion.name) == (None, "c", "a")
    assert main(["status"]) == 0
    assert "paused" in capsys.readouterr().out
    assert main(["promote"]) == 0
    assert exported(tmp_path / "out") == "c"


def test_manual_approval_waits_for_promote(win, tmp_path):
    summary = win("a", approval="manual")
    assert (summary.champion, summary.pending) == (None, "a") and not (tmp_path / "out").exists()
    assert main(["promote", "a"]) == main(["export", "copy"]) == 0
    assert exported(tmp_path / "out") == exported(tmp_path / "copy") == "a"


@pytest.mark.parametrize(
    ("reward", "change", "champion"), [(3.0, "promoted", "b"), (1.0, "rolled-back", "a")]
)
def test_the_next_run_settles_a_canary(win, tmp_path, reward, change, champion):
    win("a")
    started = win("b", canary=0.1)
    assert (started.promoted, started.changes[0].kind, exported(tmp_path / "out")) == (None, "canary", "a")
    settled = win("b", observed={"a": 2.0, "b": reward}, canary=0.1)
    assert [(entry.kind, entry.version) for entry in settled.changes] == [(change, "b")]
    assert settled.champion.name == exported(tmp_path / "out") == champion
