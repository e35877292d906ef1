import numpy as np
import pytest
import torch
from toy_logs import CPU, load, simulate, write_log

from slatewise.components.model.store import load_model
from slatewise.components.simulator.environment import Environment


def test_users_who_skip_whole_pages_are_simulated_so(tmp_path):
    """Half the pages are ignored, and on the others 80% of the items are clicked."""
    rng = np.random.default_rng(0)
    item = 1 + rng.random((300, 10, 6)).argsort(2)[..., :4]
    clicked = (rng.random(item.shape) < 0.8) & (rng.random((300, 10, 1)) < 0.5)
    log = load(write_log(tmp_path, item, clicked, [1] * 6))
    world = Environment(load_model(simulate(tmp_path, "judge", 80), CPU), log)
    _, outcome = world.step(world.start(np.arange(3000)), torch.tensor([1, 2, 3, 4]).expand(3000, -1))
    clicks = outcome.rows.feedback.sum(1).float()
    assert (clicks == 0).float().mean() == pytest.approx(0.5, abs=0.06)  # independent slots would give 0.13
    assert clicks.mean() == pytest.approx(1.6, abs=0.2)
    assert outcome.reward.sum(1).mean() == pytest.approx(clicks.mean().item(), abs=0.1)
