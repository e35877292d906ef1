import json
import math
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_bundle import CATALOGUE, publish, toy_bundle

from slatewise.components.registry import Registry
from slatewise.components.serving import Recommender
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.request import Ad

NOON = 1_772_366_400_000  # 2026-03-01T12:00:00Z


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return toy_bundle(tmp_path_factory.mktemp("bundles"))


def feeds_of(bundle, *requests, **options):
    """What the graph is given, as lists."""
    recommender = Recommender.load(bundle, **options)
    run, calls = recommender.bundle.run, []
    recommender.bundle.run = lambda feeds: calls.append(feeds) or run(feeds)
    recommender.recommend(requests)
    (feeds,) = calls
    assert {name: tensor.ndim for name, tensor in feeds.items()} == {
        name: len(spec.shape) for name, spec in recommender.manifest.inputs.items()
    }
    return {name: tensor.tolist() for name, tensor in feeds.items()}


def row(item, timestamp=NOON, **columns):
    return {"item_id": item, "feedback": "skip", "timestamp": timestamp, **columns}


def test_rows_share_a_page_by_request_id_otherwise_by_timestamp(bundle):
    history = [
        row("late", NOON + 9000),
        row("a", NOON, request_id="r1", position=0, category=["shoes", "red"]),
        row("b", NOON, request_id="r2", scenario="cart"),
        row("c", NOON + 500, request_id="r1", position=1, feedback="click"),
        row("d", NOON + 1000, request_id=None, position=None, category=None, user_id="u", value=2.5),
        row(7, NOON + 1000),
    ]
    feeds = feeds_of(bundle, {}, {"history": history})
    assert feeds["history_item"] == [[""] * 6, ["a", "c", "b", "d", "7", "late"]]
    assert feeds["history_page"][1] == [0, 0, 1, 2, 2, 3]
    assert feeds["history_slot"][1] == [0, 1, 0, 0, 0, 0]
    assert [time - NOON for time in feeds["history_time"][1]] == [0, 0, 0, 1000, 1000, 9000]
    assert feeds["history_feedback"][1][:2] == ["skip", "click"]
    assert feeds["history_category"][1][:2] == ["shoes", ""]
    assert feeds["history_scenario"][1][:3] == ["", "", "cart"]


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-01T12:00:00Z",
        "2026-03-01 12:00:00",
        "2026-03-01T13:00:00.000+01:00",
        datetime(2026, 3, 1, 12),
        NOON,
        NOON / 1000,
        str(NOON),
    ],
)
def test_every_spelling_of_a_time_means_the_same(bundle, written):
    feeds = feeds_of(bundle, {"history": [row("a", written)], "timestamp": written})
    assert feeds["history_time"] == [feeds["time"]] == [[NOON]]


def test_candidates_and_context_reach_the_graph(bundle):
    request = {
        "candidates": ["a", {"item_id": "new", "category": " shoes | red"}, "a"],
        "exclude": ["x"],
        "context": {"device": True, "age": "41", "unused": 1},
    }
    feeds = feeds_of(bundle, {"candidates": []}, request)
    assert feeds["candidate_item"] == [["", ""], ["a", "new"]]
    assert feeds["candidate_category"] == [["", ""], ["", "shoes"]]
    assert feeds["exclude"] == [[""], ["x"]]
    assert feeds["context_text"] == [[""], ["true"]]
    assert math.isnan(feeds["context_numbers"][0][0]) and feeds["context_numbers"][1] == [41]


def test_ads_reach_the_graph_once_each_with_their_highest_bid(bundle, tmp_path):
    ads = [{"item_id": ad, "bid": bid} for ad, bid in (("x", 1), ("y", 0), ("x", 3), ("x", 2))]
    request = {"ads": ads, "history": [row("a"), row("x", is_ad=1), row("b", is_ad=None)]}
    feeds = feeds_of(bundle, {}, request)
    assert (feeds["ad_item"], feeds["ad_bid"]) == ([["", ""], ["x", "y"]], [[0, 0], [3, 0]])
    assert feeds["history_is_ad"] == [[0, 0, 0], [0, 1, 0]]
    assert feeds_of(toy_bundle(tmp_path, places_ads=False), request)["ad_item"] == [[]]


def test_an_ad_comes_beside_the_items_and_never_past_their_end(bundle):
    ads = [{"item_id": "x", "bid": 1}]
    pages = Recommender.load(bundle, explore=0.5).recommend(
        [{"ads": ads}, {}, {"ads": ads, "candidates": []}]
    )
    assert [page.ad for page in pages] == [Ad("x", 1, 0.25), None, Ad("x", 0, 0.25)]
    assert pages[0].items == pages[1].items


def test_exploration_is_off_by_default_and_follows_the_seed(bundle):
    assert feeds_of(bundle, {})["explore"] == [0]
    first, again, other = (feeds_of(bundle, {}, explore=0.5, seed=seed) for seed in (1, 1, 2))
    assert first["explore"] == [0.5]
    assert first["random"] == again["random"] != other["random"]
    assert first["ad_random"] == again["ad_random"] != other["ad_random"]


REQUESTS = st.fixed_dictionaries(
    {"history": st.integers(0, 40).map(lambda length: [row("a")] * length)},
    optional={"candidates": st.lists(st.sampled_from("abcdé")), "size": st.integers(1, 6)},
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(REQUESTS, max_size=12), st.sampled_from([1, 40]))
def test_any_mix_of_requests_is_answered_in_order(bundle, requests, copies):
    requests *= copies
    for request, page in zip(requests, Recommender.load(bundle).recommend(requests), strict=True):
        assert (
            page.items == list(dict.fromkeys(request.get("candidates", CATALOGUE)))[: request.get("size", 3)]
        )
        assert page.propensities == [1] * len(page.items)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"histroy": []}, r"requests\[1\]\.histroy"),
        ({"history": [row("a", "yesterday")]}, r"history\[0\]\.timestamp: Input should be a time"),
        ({"history": [{"item_id": "a", "timestamp": NOON}]}, r"history\[0\]\.feedback: Field required"),
        ({"history": [row("a", feedback="clik")]}, "unknown feedback 'clik'. Use one of: skip, click"),
        ({"history": [row("a")] * 10_001}, "at most 10000"),
        ({"candidates": ["a", ""]}, r"candidates\[1\]: Input should be an item id"),
        ({"candidates": "abc"}, "candidates: Input should be a valid list"),
        ({"context": {"age": "old"}}, r"context\.age: Input should be a number"),
        ({"ads": [{"item_id": "x"}]}, r"ads\[0\]\.bid: Field required"),
        ({"ads": [{"item_id": "x", "bid": 1e39}]}, r"ads\[0\]\.bid: Input should be less"),
        ({"ads": [{"item_id": "x", "bid": 1}] * 1001}, "at most 1000"),
        ({"size": 0}, "size"),
        ("u1", "valid dictionary"),
    ],
)
def test_a_bad_request_is_named_with_its_cause(bundle, request_, message):
    with pytest.raises(InputError, match=message):
        Recommender.load(bundle).recommend([{}, request_])


def test_a_working_folder_loads_its_champion(tmp_path):
    with pytest.raises(InputError, match="no champion"):
        Recommender.load(tmp_path)
    publish(Registry(tmp_path), "a")
    assert Recommender.load(str(tmp_path)).recommend([{}])[0].version == "a"


def test_a_damaged_or_foreign_bundle_is_refused(tmp_path):
    with pytest.raises(InputError, match="checksum"):
        Recommender.load(toy_bundle(tmp_path, sha256="0" * 64))
    manifest = toy_bundle(tmp_path) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="another release of Slatewise: format_version"):
        Recommender.load(manifest.parent)
