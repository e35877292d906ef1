import numpy as np
import pytest
import torch
from toy_logs import load, market_log, random_log

from slatewise.components.model.batches import Batches
from slatewise.components.model.prediction import predict
from slatewise.components.model.runtime import take
from slatewise.components.model.store import build_model, inherit
from slatewise.data_contracts.trajectories import Trajectories


def random_model(log):
    torch.manual_seed(0)
    model = build_model(log).requires_grad_(False)
    for weight in model.parameters():
        weight.add_(0.1 * torch.randn_like(weight))
    return model


def assert_same(left, right):
    for ours, theirs in zip(left, right, strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_stepping_agrees_with_encoding_the_whole_history(tmp_path, seed):
    log = load(random_log(tmp_path, seed, users=5, pages=50))
    model, first = random_model(log), log.data.user_offsets[:-1]
    state = model.encode(*log.history(first))
    assert not state.counts.any()
    for page in range(49):
        state = model.step(state, *log.page(first + page, 3))
        assert_same(state, model.encode(*log.history(first + page + 1)))


@pytest.mark.parametrize("seed", range(3))
def test_the_training_scan_agrees_with_encoding(tmp_path, seed):
    tied = (np.random.default_rng(seed).random(250) < 0.2) & (np.arange(250) % 50 > 0)
    log = load(random_log(tmp_path, seed, users=5, pages=50, page_tied=tied))
    model, batches = random_model(log), Batches(log, log.shown)
    batch = batches.load(model, np.array([3, 0, 4]))
    assert_same(batch.view, model.look(model.encode(*log.history(batch.pages)), log.context(batch.pages)))


def test_stepping_scanning_and_encoding_agree_with_ads_and_scenarios(tmp_path):
    log = load(market_log(tmp_path, users=20))
    model, pages = random_model(log), np.flatnonzero(log.following(np.arange(len(log.shown)))[1])
    stepped = model.step(model.encode(*log.history(pages)), *log.page(pages, 5))
    assert_same(stepped, model.encode(*log.history(pages + 1)))
    batch = Batches(log, log.shown).load(model, np.arange(20))
    assert batch.ad.any()
    assert_same(batch.view, model.look(model.encode(*log.history(batch.pages)), log.context(batch.pages)))
    assert_same([batch.after.recent[pages]], [model.summarise(stepped).recent])


def test_an_ad_adds_fatigue_and_says_nothing_of_taste(tmp_path):
    log = load(market_log(tmp_path, users=20))
    model, (index, rows) = random_model(log), log.page(np.arange(40), 5)
    with_ads = model.summarise(model.encode(index, rows))
    without = model.summarise(model.encode(index, rows._replace(page=rows.page - rows.ad)))
    assert_same(
        [with_ads.taste, with_ads.counts, with_ads.mood], [without.taste, without.counts, without.mood]
    )
    assert torch.equal((with_ads.recent != without.recent).any(1), rows.ad.any(1))


def test_padding_changes_nothing(tmp_path):
    log = load(random_log(tmp_path))
    model = random_model(log)
    together = model.encode(*log.history(np.array([2, 11])))
    assert_same(take(together, slice(1)), model.encode(*log.history(np.array([2]))))


def predictions(folder, **changes):
    """By one model, whatever the changes."""
    log, model = load(random_log(folder, **changes)), random_model(load(random_log(folder / "plain")))
    rows, probs, *_ = predict(model, Batches(log, log.shown))
    return probs[np.argsort(rows)].reshape(20, 12, 3)


def test_flipping_a_page_changes_only_predictions_at_later_instants(tmp_path):
    tied = np.arange(240) == 6
    before = predictions(tmp_path / "a", page_tied=tied)
    feedback = Trajectories.load(tmp_path / "a").row_feedback.copy()
    feedback[15:18] ^= 1  # the first user's page 5, which shares its instant with page 6
    after = predictions(tmp_path / "b", page_tied=tied, row_feedback=feedback, row_early_feedback=feedback)
    assert (before[0, :7] == after[0, :7]).all()
    assert (before[1:] == after[1:]).all()
    assert (before[0, 7] != after[0, 7]).all()


def test_feedback_that_came_late_is_in_no_history(tmp_path):
    before = predictions(tmp_path / "a")
    late = np.ones_like(Trajectories.load(tmp_path / "a").row_feedback)
    assert (before == predictions(tmp_path / "b", row_feedback=late)).all()


def test_a_warm_start_matches_items_by_id(tmp_path):
    log = load(random_log(tmp_path))
    parent = random_model(log)
    log.space = log.space.model_copy(update={"item_ids": ["", "new", *log.space.item_ids[:1:-1]]})
    child = build_model(log)
    inherit(child, parent)
    assert torch.equal(child.items.ids.weight[2], parent.items.ids.weight[30])
    assert torch.equal(child.items.ids.weight[1], parent.items.ids.weight[0])
    assert torch.equal(child.user_out.weight, parent.user_out.weight)
