"""docs/extending.md, run as written."""

import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from projects import SETTINGS, run

from slatewise.components.serving import Recommender
from slatewise.data_contracts.errors import InputError

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
AGENT, GYMNASIUM = re.findall(r"```python\n(.*?)```", PAGE, re.S)
[CONFIG] = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.S))
CRASHING = """
from my_shop.patient import Patient

class Crashing(Patient):
    def loss(self, segment, target):
        raise ValueError("no such luck")

class Unsettled(Patient):
    Settings = dict
"""


def forget_imports():
    for name in [name for name in sys.modules if name.startswith("my_shop")]:
        del sys.modules[name]


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "site" / "my_shop"
    folder.mkdir(parents=True)
    for name, source in {"patient": AGENT, "other": CRASHING, "broken": "import no_such_library"}.items():
        (folder / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(folder.parent)
    yield folder
    forget_imports()


def run_with(project, *others, until=None, **plugins):
    training = SETTINGS["training"] | {"patient": CONFIG["training"]["patient"] | {"steps": 4}}
    plugins, agents = CONFIG["plugins"] | plugins, ["patient", *plugins, *others]
    return run(project, until, plugins=plugins, agents=agents, training=training, gate={"pages": 200})


def test_a_plugin_is_trained_gated_and_served_while_others_fail_or_are_skipped(project, package):
    summary = run_with(project, "ram", "deepchain", crashing="my_shop.other:Crashing")
    found = {candidate.name: candidate for candidate in summary.candidates}
    assert {name: candidate.status for name, candidate in found.items()} == {
        "myopic": "trained",
        "patient": "trained",
        "crashing": "failed",
        "ram": "skipped",
        "deepchain": "skipped",
    }
    assert "ValueError: no such luck" in found["crashing"].reason
    assert "ads" in found["ram"].reason
    assert "scenarios" in found["deepchain"].reason
    assert found["patient"].verdict and found["myopic"].verdict
    assert found["patient"].estimate.value == pytest.approx(found["myopic"].estimate.value, rel=0.2)

    shutil.rmtree(package)  # serving needs the bundle alone
    forget_imports()
    [page] = Recommender.load(found["patient"].bundle).recommend([{"history": []}])
    assert (len(set(page.items)), page.version) == (2, found["patient"].version)


def test_a_changed_file_retrains_that_agent_alone(project, package):
    first = run_with(project, until="train")
    assert "train.patient" in run_with(project, until="train").reused
    (package / "patient.py").write_text(AGENT.replace("future = on_show + ", "future = "))
    forget_imports()
    changed = run_with(project, until="train")
    assert [name for name in changed.stages if changed.stages[name] != first.stages[name]] == [
        "train.patient"
    ]


@pytest.mark.parametrize(
    ("plugins", "advice"),
    [
        ({"mine": "no_such_package:Agent"}, "`plugins.mine`: cannot import.*PYTHONPATH"),
        ({"mine": "my_shop.broken:Agent"}, "cannot import.*no_such_library"),
        ({"mine": "my_shop.patient:Patent"}, "cannot import.*Patent"),
        ({"mine": "my_shop.patient:PatientSettings"}, "must be a subclass of Agent"),
        ({"mine": "my_shop.other:Unsettled"}, "extend LearnerSettings"),
        ({"deers": "my_shop.patient:Patient"}, "name is taken"),
    ],
)
def test_a_bad_plugin_stops_the_run_before_it_starts(tmp_path, package, plugins, advice):
    (tmp_path / "logs").mkdir()
    with pytest.raises(InputError, match=advice):
        run_with(tmp_path, **plugins)
    assert not (tmp_path / "artifacts").exists()


def test_dqn_trains_in_a_working_folders_simulator(project, monkeypatch):
    monkeypatch.chdir(project)
    names = {}
    exec(GYMNASIUM.replace("=20_000", "=200").replace("episodes=200", "episodes=10"), names)
    assert names["model"].num_timesteps == 200
    assert names["model"].logger.name_to_value["train/n_updates"] > 0
    assert names["reward"] > 0
