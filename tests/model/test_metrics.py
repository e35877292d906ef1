import numpy as np
import pytest

from slatewise.components.model.metrics import auc, calibration_error


@pytest.mark.parametrize("seed", range(5))
def test_auc_is_the_share_of_pairs_in_order(seed):
    rng = np.random.default_rng(seed)
    probs, outcomes = rng.integers(5, size=60) / 5, rng.random(60) < 0.4
    gaps = probs[outcomes][:, None] - probs[~outcomes]
    assert auc(probs, outcomes) == pytest.approx((gaps > 0).mean() + (gaps == 0).mean() / 2)


def test_auc_needs_both_outcomes():
    assert auc(np.array([0.2, 0.7]), np.array([True, True])) is None


def test_calibration_error_by_hand():
    assert calibration_error(np.full(20, 0.7), np.arange(20) % 2 == 0) == pytest.approx(0.2)
