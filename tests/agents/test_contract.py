"""What every agent must do, checked on its exported bundle. The export itself checks parity with torch."""

from collections import Counter
from functools import cache

import pytest
from agents.market import STEPS, exported, trained
from toy_logs import random_log, train, trained_market

from slatewise.components.agents import AGENTS, plan
from slatewise.components.serving import Recommender
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.config.learning import LearningConfig
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.results import TRAINING_FILE, TrainingReport

NOW = "2026-03-01T10:00:00Z"
ADS = [{"item_id": "i31", "bid": 50}, {"item_id": "i32", "bid": 20}]
ADVERTISERS = ["pacer", "ram", "dear"]
every_agent = pytest.mark.parametrize("name", AGENTS)
advertisers = pytest.mark.parametrize("name", ADVERTISERS)
exploring = pytest.mark.parametrize("explore", [0.0, 1.0])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return trained_market(tmp_path_factory)


@pytest.fixture(scope="module")
def bundles(folder):
    return cache(lambda name: Bundle(exported(folder, name)))


@pytest.fixture
def ask(bundles, name):
    def ask(explore=0.0, history=(), at=NOW, copies=None, **request):
        rows = [{"item_id": item, "feedback": "click", "timestamp": at} for item in history]
        requests = [{"history": rows, "timestamp": NOW, **request}] * (copies or 1)
        pages = Recommender(bundles(name), explore=explore, seed=0).recommend(requests)
        return pages if copies else pages[0]

    return ask


@every_agent
@pytest.mark.parametrize("scenario", ["home", "detail", "never seen", None])
def test_an_empty_history_gets_a_full_page_of_good_items(ask, scenario):
    page = ask(scenario=scenario).items
    assert len(set(page)) == 4
    assert all(12 < int(item[1:]) <= 30 for item in page)


@every_agent
@exploring
def test_pages_are_distinct_and_eligible_at_any_size(ask, explore):
    page = ask(explore, ["i30", "i29"], exclude=["i28"], size=40).items
    assert sorted(page) == sorted(f"i{n}" for n in range(1, 28))


@every_agent
def test_the_repeat_rule_ends_with_the_session(ask):
    assert ask(history=["i30"], candidates=["i30"]).items == []
    assert ask(history=["i30"], candidates=["i30"], at="2026-02-27T10:00:00Z").items == ["i30"]


@every_agent
@exploring
def test_unknown_ids_stay_distinct_and_keep_their_spelling(ask, explore):
    candidates = ["007", "é", "é", "seen", "barred", {"item_id": "new", "category": "c1"}]
    page = ask(explore, ["seen", "other"], candidates=candidates, exclude=["barred"], size=5).items
    assert sorted(page) == ["007", "new", "é"]


@every_agent
def test_fewer_candidates_than_slots(ask):
    assert ask(candidates=["i3", "i3"]).items == ["i3"]
    assert sorted(ask(candidates=["i3", "i6", "i9"]).items) == ["i3", "i6", "i9"]
    assert ask(candidates=[]).items == []


@every_agent
def test_only_an_agent_made_for_ads_places_one(ask, name):
    ad = ask(ads=ADS).ad
    assert (ad and (ad.item_id, ad.propensity)) == (("i31", 1) if name in ADVERTISERS else None)


@advertisers
@exploring
def test_no_ads_on_offer_or_no_items_gives_no_ad(ask, explore):
    for request in ({}, {"ads": []}, {"ads": ADS, "candidates": []}):
        assert {page.ad for page in ask(explore, copies=20, **request)} == {None}


@advertisers
def test_unknown_ads_stay_distinct_and_keep_their_spelling(ask):
    ads = [{"item_id": "007", "bid": 400}, {"item_id": "é", "bid": 500}]
    assert ask(ads=ads).ad.item_id == "é"
    assert {page.ad.item_id for page in ask(1.0, copies=50, ads=ads) if page.ad} == {"007", "é"}


@advertisers
@exploring
def test_an_excluded_ad_is_never_placed(ask, explore):
    ads = [*ADS, {"item_id": "new", "bid": 99}]
    pages = ask(explore, copies=50, ads=ads, exclude=["i31", "new"])
    assert {page.ad.item_id for page in pages if page.ad} <= {"i32"}


@advertisers
def test_an_ad_stays_within_a_short_page(ask):
    assert {page.ad.slot for page in ask(1.0, copies=50, ads=ADS, candidates=["i3"]) if page.ad} == {0, 1}


@advertisers
@pytest.mark.parametrize("candidates", [["i3", "i6", "i9", "i12"], ["i3", "i6"]])
def test_an_ads_propensity_is_how_often_it_is_drawn(ask, candidates):
    pages = ask(0.9, copies=1500, ads=ADS, candidates=candidates)
    drawn = Counter((page.ad.item_id, page.ad.slot) for page in pages if page.ad)
    assert len(drawn) == 2 * (len(candidates) + 1)
    for ad in {page.ad for page in pages if page.ad and page.ad.item_id == "i32"}:  # never the agent's own
        assert drawn[ad.item_id, ad.slot] / len(pages) == pytest.approx(ad.propensity, abs=0.025)


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "myopic"])
def test_the_same_seed_gives_the_same_agent_even_if_interrupted(folder, tmp_path, name):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    resumed = []
    with pytest.raises(KeyboardInterrupt):
        train(folder, name, tmp_path, interrupt, steps=STEPS)
    train(folder, name, tmp_path, lambda done, total: resumed.append(done), steps=STEPS)
    assert resumed == [3, 4, 5]
    for file in ("agent.safetensors", "training.json"):
        assert (tmp_path / file).read_bytes() == (trained(folder, name) / file).read_bytes()


def test_the_same_seed_gives_the_same_myopic(folder, tmp_path):
    first, second = (train(folder, "myopic", tmp_path / name, steps=2) for name in "ab")
    assert (first / "model.safetensors").read_bytes() == (second / "model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("name", "lack"), [("deepchain", "scenarios"), ("ma_rdpg", "scenarios"), ("ram", "ads"), ("dear", "ads")]
)
def test_an_agent_that_the_log_cannot_teach_is_skipped_with_the_reason(tmp_path, name, lack):
    report = TrainingReport.model_validate_json(
        (train(random_log(tmp_path), name) / TRAINING_FILE).read_bytes()
    )
    assert report.status == "skipped"
    assert lack in report.reason


@pytest.mark.parametrize(
    ("name", "overrides", "advice"),
    [
        ("deerss", {}, "Did you mean `deers`"),
        ("deers", {"alhpa": 1}, "`alpha`"),
        ("pacer", {"steps": 0}, "steps"),
    ],
)
def test_bad_settings_name_the_fix(name, overrides, advice):
    with pytest.raises(InputError, match=advice):
        plan(LearningConfig(training={name: overrides}))
