"""A catalogue beyond `LARGE`: trained row by row, and shortlisted in the graph."""

from collections import Counter

import numpy as np
import pytest
import torch
from toy_logs import CPU, load, train, write_log

from slatewise.components.agents.roster import load_agent
from slatewise.components.evaluation.driver import Bundles
from slatewise.components.export import export_bundle
from slatewise.components.export.core import Core
from slatewise.components.export.parity import code, sample_feeds
from slatewise.components.model import limits
from slatewise.components.model.space import LARGE
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.errors import InputError

ITEMS = LARGE + 100
LATER = 2 * 10**12
LASTING = {f"i{n}" for n in (1, 2, 3, 700, 701, 9000, ITEMS)}  # all that is left by `LATER`
NEW = 5000  # eligible only after `LATER`


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Half of the rows show one of 40 items. Of these, even ones are clicked far more."""
    rng, shape = np.random.default_rng(0), (300, 12, 3)
    item = np.where(rng.random(shape) < 0.5, rng.integers(1, 41, shape), rng.integers(41, ITEMS, shape))
    clicked = rng.random(shape) < np.where((item <= 40) & (item % 2 == 0), 0.8, 0.1)
    start, until = np.r_[2**62, np.zeros(ITEMS, np.int64)], np.r_[-1, np.full(ITEMS, LATER - 1)]
    until[[NEW, *(int(name[1:]) for name in LASTING)]], start[NEW] = 2**62, LATER + 1
    categories = (1 + np.arange(ITEMS) % 3).tolist()
    folder = write_log(
        tmp_path_factory.mktemp("large"), item, clicked, categories, item_from=start, item_until=until
    )
    export_bundle(train(folder, "myopic", steps=40), folder)
    return folder


@pytest.fixture(scope="module")
def agent(folder):
    return load_agent(folder / "myopic", CPU)[1]


@pytest.fixture(scope="module")
def ask(folder, agent):
    bundle = Bundle(folder)

    def ask(batch=1, size=3, share=0.0, exclude=(), time=None, candidates=()):
        feeds = sample_feeds(agent.base.space, batch, 0, 0, 0, share)
        for name in ("scenario", "context_text", "context_numbers", "time"):
            feeds[name] = feeds[name][:1].repeat(batch, 0)
        feeds["random"] = np.random.default_rng(0).random((batch, size, 2), np.float32)
        feeds["exclude"] = np.array([exclude] * batch, object)
        feeds["candidate_item"] = np.array([candidates], object)
        feeds["candidate_category"] = np.full((1, len(candidates)), "", object)
        answer = bundle.run(feeds | ({"time": np.full(batch, time)} if time else {}))
        return answer["items"], answer["propensities"]

    return ask


def test_row_updates_learn_common_items_and_leave_rare_ones_alone(agent, ask):
    assert all(int(name[1:]) in range(2, 41, 2) for name in ask()[0][0])
    clicks = agent.base.items.ids.weight[:, -3]
    assert clicks[41:].abs().max() < (clicks[2:41:2].mean() - clicks[1:41:2].mean()) / 2


def test_the_shortlist_gives_the_pages_of_scoring_everything(agent):
    given = code(agent.base.space, sample_feeds(agent.base.space, 12, 20, 0, 3, 0))[0]
    with torch.no_grad():
        short, whole = (Core(agent, shortlist=shortlist)(*given)[0] for shortlist in (True, False))
    assert (short == whole).float().mean() > 0.9


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_dates_and_exclusions_bind(ask, share):
    for time, extra in ((LATER, set()), (LATER + 1, {f"i{NEW}"})):
        (page,), (chances,) = ask(size=10, share=share, exclude=["i2", "stranger"], time=time)
        expected = LASTING - {"i2"} | extra
        assert sorted(page) == sorted([*expected, *[""] * (10 - len(expected))])
        assert ((chances > 0) == (page != "")).all()


def test_exploration_reaches_the_whole_catalogue(ask):
    pages, chances = ask(batch=200, share=1.0, exclude=["i2"])
    np.testing.assert_allclose(chances, np.tile(1 / (ITEMS - 2 - np.arange(3)), (200, 1)), rtol=1e-5)
    assert len(set(pages.flat)) > 570  # a shortlist alone would give about 450


def test_propensities_match_how_often_pages_come(ask):
    pages, chances = ask(batch=2000, size=2, share=0.6, exclude=["i1", "i2", "i3"], time=LATER)
    stated = dict(zip(map(tuple, pages), chances.prod(1), strict=True))
    assert sum(stated.values()) == pytest.approx(1)
    for page, count in Counter(map(tuple, pages)).items():
        assert count == pytest.approx(2000 * stated[page], abs=4 * count**0.5)


def test_named_candidates_are_all_that_is_offered(ask):
    candidates = ["i2", "i4", "i4", "new", f"i{ITEMS}"]
    pages, chances = ask(batch=3, size=4, share=1.0, exclude=["i2"], candidates=candidates)
    assert all(sorted(page) == sorted(["", "i4", "new", f"i{ITEMS}"]) for page in pages)
    np.testing.assert_allclose(chances, [[1 / 3, 1 / 2, 1, 0]] * 3, rtol=1e-5)


def test_the_gate_does_not_keep_large_bundles(folder):
    bundles = Bundles({"myopic": folder})
    assert bundles["myopic"] is not bundles["myopic"]


@pytest.mark.parametrize("what", ["rows", "items", "categories"])
def test_a_log_beyond_a_limit_is_refused(folder, monkeypatch, what):
    monkeypatch.setattr(limits, f"MAX_{what.upper()}", 2)
    with pytest.raises(InputError, match=f"{what}, and the limit for training is 2"):
        load(folder)
