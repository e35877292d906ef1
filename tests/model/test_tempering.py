import numpy as np
import pytest
import torch
from toy_logs import load, write_log

from slatewise.components.model.features import BIAS_SCALE
from slatewise.components.model.outcomes import start_from_base_rates
from slatewise.components.model.store import build_model
from slatewise.components.model.tempering import temper


@pytest.mark.parametrize("true_share", [0.0, 0.5, 1.0])
def test_an_items_effect_on_leaving_shrinks_to_what_other_users_show(tmp_path, true_share):
    """The model believes that a click on item 1 lowers the logit of leaving by 1, and one on 2 raises it."""
    rng = np.random.default_rng(0)
    item = rng.integers(1, 3, (2000, 20, 1))
    left = rng.logistic(size=(2000, 20)) < true_share * (2 * item[..., 0] - 3)
    log = load(write_log(tmp_path, item, item > 0, [1, 1], left=left))
    model = build_model(log).requires_grad_(False)
    for weight in model.parameters():
        weight.zero_()
    start_from_base_rates(model, log)
    model.leaving.mood_effect[0] = 1
    model.items.ids.weight[1:, -1] = torch.tensor([1, -1]) / BIAS_SCALE

    assert temper(model, log) == pytest.approx(true_share, abs=0.11)
    held = model.leaving.hold(model.items(torch.tensor([1, 2])))
    assert held.tolist() == pytest.approx([true_share, -true_share], abs=0.11)
