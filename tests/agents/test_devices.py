"""Training stays on its device. This file needs only torch, numpy, pydantic, safetensors and pytest."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from toy_logs import CPU, load, market_log, simulate, train

from slatewise.components.agents import AGENTS
from slatewise.components.agents.replay import Replay
from slatewise.components.agents.rollout import Player
from slatewise.components.agents.roster import load_agent
from slatewise.components.model.batches import Batches
from slatewise.components.model.fit import Fit
from slatewise.components.model.store import build_model, freeze
from slatewise.components.simulator.environment import Environment
from slatewise.components.simulator.usersim import Adversary
from slatewise.data_contracts.results import TRAINING_FILE, TrainingReport

META = torch.device("meta")
LEARNERS = [name for name in AGENTS if name != "myopic"]


class OnDevice(TorchDispatchMode):
    """Refuses a tensor on the host. Meta tensors hold no values, so reading one back fails by itself."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        for value in tree_leaves((arguments, options, result)):
            assert not (torch.is_tensor(value) and value.dim() and value.device != META), operation
        return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return market_log(tmp_path_factory.mktemp("log"), users=100)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_rollout_and_a_loss_make_no_host_tensor_and_read_nothing_back(folder, name, monkeypatch):
    log, kind = load(folder), AGENTS[name]
    agent = kind(freeze(build_model(log)), kind.Settings()).to(META)
    log.device, starts = META, np.arange(2)
    world, player = Environment(agent.base.to(META), log), Player(agent, log)
    player.length = 1
    sessions, history = world.start(starts), log.history(starts)  # these come from the log, on the host
    monkeypatch.setattr(world, "start", lambda _: sessions)
    monkeypatch.setattr(log, "history", lambda _: history)
    with OnDevice():
        replay = Replay([next(player.simulate(world, starts, explore=0.25))], agent.prioritised)
        batch, places = replay.sample(2)
        loss, errors = agent.loss(batch, agent)
        loss.backward()
        replay.record(places, errors)
    assert (loss.device, errors.shape) == (META, (2,))


def test_a_simulators_training_step_reads_nothing_back(folder):
    log = load(folder)
    fit, batches = Fit(log, None, Adversary(META)), Batches(log, log.shown)
    log.windows, log.device = log.windows.to(META), META
    model = fit.learner.to(META)
    fit.game.optimizer = torch.optim.SGD(fit.game.generator.parameters())  # fused ones have no meta form
    for step in (0, 1):  # the side losses take turns
        fit.step = step
        fit._loss(batches.load(model, np.arange(5)), done=1.0).backward()
    assert model.summarise.user_in.weight.grad.device == META


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_every_agent_trains_on_cuda(tmp_path):
    folder = market_log(tmp_path, users=300)
    for role in ("train", "select"):
        simulate(folder, role, 30, device="cuda")
    for name in AGENTS:
        out = train(folder, name, device="cuda", steps=8)
        report = TrainingReport.model_validate_json((out / TRAINING_FILE).read_bytes())
        assert (report.status, report.device) == ("trained", "cuda"), name
        assert np.isfinite(report.curve).all(), name
        assert all(weights.isfinite().all() for weights in load_agent(out, CPU)[1].parameters()), name
