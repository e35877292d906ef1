import math

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env, data_equivalence
from toy_logs import trained_market

from slatewise.components.simulator import SessionEnv
from slatewise.data_contracts.errors import InputError


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    folder = trained_market(tmp_path_factory)
    return folder, folder / "train"


def episode(env, seed):
    steps = [(*env.reset(seed=seed),)]
    while len(steps) == 1 or not any(steps[-1][2:4]):
        steps.append(env.step(0))
    return steps


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("whole_page", [False, True])
def test_it_passes_gymnasiums_checker(stages, whole_page):
    env = gymnasium.make(
        "slatewise.components.simulator.gym:Slatewise-v0", stages=stages, whole_page=whole_page
    )
    check_env(env.unwrapped)


def test_it_has_its_own_randomness_and_leaves_torchs_alone(stages):
    before, threads = torch.get_rng_state(), torch.get_num_threads()
    first = episode(SessionEnv(stages=stages), 3)
    assert torch.equal(torch.get_rng_state(), before)
    assert (torch.get_num_threads(), torch.is_grad_enabled()) == (threads, True)
    torch.rand(5)
    assert data_equivalence(episode(SessionEnv(stages=stages), 3), first, exact=True)


@pytest.mark.parametrize(("action", "places"), [(5, [5, 0, 1, 2]), ([7, 2, 7, 0], [7, 2, 0, 1])])
def test_the_best_candidates_fill_what_the_action_leaves_open(stages, action, places):
    env = SessionEnv(stages=stages, whole_page=isinstance(action, list))
    candidates = env.reset(seed=0)[1]["candidates"]
    info = env.step(action)[4]
    shown = [item for item in info["page"] if item not in ("i31", "i32")]
    assert shown == [candidates[place] for place in places]
    assert not set(shown) & set(info["candidates"])  # the log's repeat rule


def test_episodes_resemble_the_logs_sessions(stages):
    env = SessionEnv(stages=stages)
    episodes = [episode(env, seed)[1:] for seed in range(60)]
    steps = [step for steps in episodes for step in steps]
    assert len(steps) / len(episodes) == pytest.approx(1 / 0.3, rel=0.3)
    for observation, reward, left, _, info in steps:
        assert observation in env.observation_space
        assert reward == pytest.approx(sum(info["parts"].values()))
        assert (info["parts"]["leaving"], "days_to_return" in info) == (-0.5 * left, left)
        assert (info["parts"]["revenue"] > 0) == bool({"i31", "i32"} & set(info["page"]))
    assert {step[4]["scenario"] for step in steps} == {"home", "detail"}
    days = np.array([step[4]["days_to_return"] for step in steps if step[2]])
    assert 0 < np.mean(days == math.inf) < 0.5


def test_the_horizon_truncates_and_running_out_of_items_terminates(stages, monkeypatch):
    env = SessionEnv(stages=stages)
    log = env._world.log
    monkeypatch.setattr(env._world.model.leaving, "forward", lambda summary, depth: torch.tensor([-99.0]))
    log.space = log.space.model_copy(update={"horizon": 3})
    assert [step[2:4] for step in episode(env, 0)[1:]] == [(False, False), (False, False), (False, True)]
    log.space = log.space.model_copy(update={"horizon": 99})
    *_, short, empty = episode(env, 0)
    assert (short[4]["candidates"], empty[4]["page"], empty[2]) == ([], [], True)


def test_mistakes_name_the_fix(stages, tmp_path):
    with pytest.raises(InputError, match="slatewise run"):
        SessionEnv(tmp_path)
    with pytest.raises(InputError, match="Choose from: train"):
        SessionEnv(stages=stages, role="test")
    with pytest.raises(InputError, match="not an action"):
        SessionEnv(stages=stages).step(-1)
