import numpy as np
import pytest
import torch
from toy_logs import load, random_log

from slatewise.components.model.store import build_model
from slatewise.components.simulator.environment import Environment, thin


def environment(folder, **changes):
    log = load(random_log(folder, **changes))
    return Environment(build_model(log).requires_grad_(False), log)


@pytest.mark.parametrize("repeats", ["allow", "not_in_session", "never"])
def test_the_repeat_rule_bars_exactly_what_it_should(tmp_path, repeats):
    world = environment(tmp_path, repeats=repeats)
    log, pages = world.log, np.arange(240)
    since = {"allow": pages, "not_in_session": pages - log.session_depth, "never": log.first_page}[repeats]
    sessions = world.start(pages)
    for page in pages:
        barred = set((~sessions.allowed[page]).nonzero()[:, 0].tolist())
        assert barred == {0, *log.data.row_item[3 * since[page] : 3 * page]}
    shown = world.imitate(sessions)[0]
    assert (sessions.allowed.gather(1, shown) == (shown > 0)).all()
    assert world.step(sessions, shown)[0].allowed.gather(1, shown).any() == (repeats == "allow")


def test_only_items_of_the_time_are_offered(tmp_path):
    until = np.r_[-1, 0, np.full(29, 2**62)]
    allowed = environment(tmp_path, item_until=until).start(np.array([0])).allowed[0]
    assert allowed.tolist() == [False, False] + [True] * 29


def test_the_horizon_ends_a_session_but_is_not_leaving(tmp_path):
    world = environment(tmp_path)
    sessions = world.start(np.array([0]))
    sessions = sessions._replace(depth=torch.tensor([world.log.space.horizon - 1]))
    _, outcome = world.step(sessions, torch.tensor([[1, 2, 3]]))
    assert outcome.stay == 0
    assert 0 < outcome.leave < 1


def test_thinning_keeps_the_expected_weight(tmp_path):
    torch.manual_seed(0)
    sessions = environment(tmp_path).start(np.zeros(4000, int))
    weight = torch.rand(4000) * 0.6
    thinned, kept = thin(sessions._replace(weight=weight), 0.5)
    assert len(kept) < 2600
    assert thinned.weight.sum().item() == pytest.approx(weight.sum().item(), rel=0.05)
