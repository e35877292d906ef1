import numpy as np
import pytest
import torch

from slatewise.components.model.decay import BLOCK, RunningSums


@pytest.mark.parametrize("seed", range(8))
def test_running_sums_agree_with_a_loop_and_start_again_for_each_user(seed):
    rng, rates = np.random.default_rng(seed), torch.tensor([0.0, 0.7, 0.995])
    lengths = rng.choice([1, 2, BLOCK - 1, BLOCK, BLOCK + 1, 5 * BLOCK + 3], 1 + seed)
    rank = torch.cat([torch.arange(length) for length in lengths])
    values = torch.from_numpy(rng.normal(size=(4, len(rank)))).float()
    expected = [torch.zeros(3, 4)]
    for page, place in enumerate(rank):
        expected.append(values[:, page] + (place > 0) * rates.unsqueeze(1) * expected[-1])
    torch.testing.assert_close(RunningSums(rates, rank)(values), torch.stack(expected[1:], 2))
