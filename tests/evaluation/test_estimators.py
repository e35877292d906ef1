from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from slatewise.components.evaluation.estimators import clustered_mean, clustered_ratio, off_policy, ranking

OPEN_BANDIT = Path(__file__).parents[3] / "shared" / "data" / "open_bandit"
LOGGING, TARGET, MEANS = np.array([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7], [0.1, 0.3, 0.6]])
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def estimate(reward, target, propensity, *, logged=0.0, chosen=0.0, user=None):
    return off_policy(
        reward=reward,
        target_probability=target,
        propensity=propensity,
        predicted_logged=logged,
        predicted_target=chosen,
        user=np.arange(len(reward)) if user is None else user,
        propensities="logged",
    )


def holds(interval, value):
    return interval.low <= value <= interval.high


def test_estimates_match_a_case_worked_by_hand():
    found = estimate([1, 0, 1, 0], [1, 0.5, 0.25, 0], [0.5, 0.5, 0.5, 0.25], logged=0.5, chosen=0.6)
    # The weights are 2, 1, 0.5 and 0.
    assert found.logged.value == 0.5
    assert found.ips.value == pytest.approx(2.5 / 4)
    assert found.snips.value == pytest.approx(2.5 / 3.5)
    assert found.doubly_robust.value == pytest.approx(0.6 + (1 - 0.5 + 0.25) / 4)
    assert found.effective_samples == pytest.approx(3.5**2 / 5.25)


def test_intervals_hold_the_truth_nine_times_in_ten_though_users_differ():
    rng, user, hits = np.random.default_rng(0), np.repeat(np.arange(150), 20), []
    for _ in range(400):
        item = rng.choice(3, len(user), p=LOGGING)
        reward = rng.random(len(user)) < MEANS[item] * rng.uniform(0.4, 1.6, 150)[user]
        found = estimate(reward, TARGET[item], LOGGING[item], logged=0.2, chosen=0.2, user=user)
        hits.append([holds(one, TARGET @ MEANS) for one in (found.ips, found.snips, found.doubly_robust)])
    assert np.mean(hits, axis=0) == pytest.approx([0.9] * 3, abs=0.04)


def test_a_right_model_rescues_wrong_propensities():
    item = np.random.default_rng(0).choice(3, 1000, p=LOGGING)
    found = estimate(MEANS[item], TARGET[item], 1 / 3, logged=MEANS[item], chosen=TARGET @ MEANS)
    assert found.doubly_robust.value == pytest.approx(TARGET @ MEANS)
    assert not holds(found.ips, TARGET @ MEANS)


def test_a_target_that_never_agrees_with_the_log_has_no_samples():
    found = estimate([1, 0], [0, 0], [0.5, 0.5], chosen=0.3)
    assert (found.effective_samples, found.snips.value, found.doubly_robust.value) == (0, 0, 0.3)


@pytest.mark.parametrize("propensity", [0, -0.1, np.nan])
def test_a_missing_propensity_is_refused(propensity):
    with pytest.raises(ValueError, match="above 0"):
        estimate([1, 0], [1, 1], [0.5, propensity])


@seeded
@given(st.integers(0, 2**32), st.integers(2, 50))
def test_the_logging_policy_scores_its_own_mean(seed, rows):
    reward, propensity = np.random.default_rng(seed).uniform(0.01, 1, (2, rows))
    found = estimate(reward, propensity, propensity)
    for interval in (found.ips, found.snips, found.doubly_robust):
        assert interval.model_dump() == pytest.approx(found.logged.model_dump())
    assert found.effective_samples == pytest.approx(rows)


@seeded
@given(st.integers(0, 2**32), st.integers(2, 50), st.integers(1, 5))
def test_copies_of_a_users_row_give_students_interval_over_users(seed, users, copies):
    rng = np.random.default_rng(seed)
    values, user = rng.normal(size=users), rng.permutation(np.repeat(np.arange(users), copies))
    found = clustered_mean(values[user], 7 * user).interval
    expected = stats.t.interval(0.9, users - 1, values.mean(), stats.sem(values))
    assert (found.low, found.high) == pytest.approx(expected)


def test_one_user_proves_nothing():
    assert holds(clustered_mean([3, 3, 3], [5, 5, 5]).interval, 0)


@pytest.mark.parametrize(("sign", "lift"), [(1, 0.2), (-1, -0.2)])
def test_a_paired_lift_cancels_what_users_share(sign, lift):
    earned, user = sign * np.random.default_rng(0).exponential(size=50), np.arange(50)
    found = clustered_ratio(1.2 * earned, 2, user).lift_over(clustered_ratio(earned, 2, user))
    assert (found.value, found.standard_error) == pytest.approx((lift, 0))


def test_ranking_metrics_match_a_case_worked_by_hand():
    found = ranking([0, 2, 3, np.inf], [0, 0, 1, 2], cutoff=3)
    assert (found.ndcg.value, found.hit_rate.value) == pytest.approx((1.5 / 4, 0.5))


@pytest.mark.skipif(not OPEN_BANDIT.exists(), reason="the Open Bandit Dataset is not at hand")
@pytest.mark.parametrize("campaign", ["all", "men"])
def test_thompson_samplings_log_predicts_the_uniform_policys_click_rate(campaign):
    log, uniform = (
        pl.read_csv(
            OPEN_BANDIT / policy / campaign / f"{campaign}.csv.gz", columns=["click", "propensity_score"]
        )
        for policy in ("bts", "random")
    )
    rate = log["click"].mean()
    found = estimate(
        log["click"], uniform["propensity_score"][0], log["propensity_score"], logged=rate, chosen=rate
    )
    truth = clustered_mean(uniform["click"], np.arange(len(uniform))).interval
    for interval in (found.ips, found.snips, found.doubly_robust):
        assert interval.low <= truth.high and truth.low <= interval.high
        assert interval.value < rate
    assert found.effective_samples < len(log) / 5
