"""What every agent must do, checked on its exported bundle."""

import pytest
from toy_logs import prepare, random_log, train

from slatewise.components.agents import AGENTS, agent_settings
from slatewise.components.export import export_bundle
from slatewise.components.serving import Recommender
from slatewise.data_contracts.errors import InputError

NOW = "2026-03-01T10:00:00Z"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return prepare(random_log(tmp_path_factory.mktemp("log"), users=100, repeats="not_in_session"), 30)


@pytest.fixture(scope="module", params=AGENTS)
def ask(request, folder):
    name, bundle = request.param, folder / f"{request.param}.bundle"
    bundle.mkdir()
    export_bundle(folder / name if name == "myopic" else train(folder, name, steps=8), bundle)

    def ask(explore=0.0, history=(), at=NOW, **request):
        rows = [{"item_id": item, "feedback": "click", "timestamp": at} for item in history]
        recommender = Recommender.load(bundle, explore=explore, seed=0)
        return recommender.recommend([{"history": rows, "timestamp": NOW, **request}])[0].items

    return ask


def test_an_empty_history_gets_a_full_page_of_good_items(ask):
    page = ask()
    assert len(set(page)) == 3
    assert all(int(item[1:]) > 15 for item in page)


@pytest.mark.parametrize("explore", [0.0, 1.0])
def test_pages_are_distinct_and_eligible_at_any_size(ask, explore):
    page = ask(explore, ["i30", "i29"], exclude=["i28"], size=40)
    assert sorted(page) == sorted(f"i{n}" for n in range(1, 28))


def test_the_repeat_rule_ends_with_the_session(ask):
    assert ask(history=["i30"], candidates=["i30"]) == []
    assert ask(history=["i30"], candidates=["i30"], at="2026-02-27T10:00:00Z") == ["i30"]


@pytest.mark.parametrize("explore", [0.0, 1.0])
def test_unknown_ids_stay_distinct_and_keep_their_spelling(ask, explore):
    candidates = ["007", "é", "é", "seen", "barred", {"item_id": "new", "category": "c1"}]
    page = ask(explore, ["seen", "other"], candidates=candidates, exclude=["barred"], size=5)
    assert sorted(page) == ["007", "new", "é"]


def test_fewer_candidates_than_slots(ask):
    assert ask(candidates=["i3", "i3"]) == ["i3"]
    assert ask(candidates=[]) == []


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "myopic"])
def test_an_interrupted_training_ends_as_an_unbroken_one(folder, tmp_path, name):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    whole, resumed = train(folder, name, tmp_path / "whole", steps=8), []
    with pytest.raises(KeyboardInterrupt):
        train(folder, name, tmp_path / "broken", interrupt, steps=8)
    broken = train(folder, name, tmp_path / "broken", lambda done, total: resumed.append(done), steps=8)
    assert resumed == [3, 4, 5]
    assert (whole / "agent.safetensors").read_bytes() == (broken / "agent.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("name", "overrides", "advice"),
    [
        ("deer", {}, "Did you mean `deers`"),
        ("deers", {"alhpa": 1}, "`alpha`"),
        ("pacer", {"steps": 0}, "steps"),
    ],
)
def test_bad_settings_name_the_fix(name, overrides, advice):
    with pytest.raises(InputError, match=advice):
        agent_settings(name, overrides)
