"""The losses against numbers worked by hand, and learning on problems with known answers."""

import numpy as np
import pytest
import torch
from toy_logs import CPU, load, random_log, simulate, write_log

from slatewise.components.model.batches import Batches
from slatewise.components.model.store import build_model, load_model
from slatewise.components.simulator.environment import Environment
from slatewise.components.simulator.usersim import (
    ALPHA,
    FAKE,
    REAL,
    Adversary,
    discriminator_losses,
    generator_losses,
    log_half,
)
from slatewise.data_contracts.results import SIMULATOR_FILE, SimulatorReport


def test_losses_with_all_logits_zero():
    logits, vectors = torch.zeros(4, 2, 2), torch.tensor([[3.0, 4.0]])
    feedback = torch.tensor([0, 1, 1, 0])
    unsupervised, supervised = discriminator_losses(logits, logits, feedback)
    supervised += torch.nn.functional.cross_entropy(logits[:, REAL], feedback)
    assert unsupervised == pytest.approx(1.3863, abs=1e-4)
    assert supervised == pytest.approx(0.9011, abs=1e-4)
    assert unsupervised + ALPHA * supervised == pytest.approx(2.0171, abs=1e-4)
    assert generator_losses(logits, 0 * vectors, vectors) == pytest.approx((-0.6931, 25), abs=1e-4)


def test_clicks_are_drawn_given_that_the_item_is_real(tmp_path):
    log = load(random_log(tmp_path))
    model = build_model(log).requires_grad_(False)
    for weight in model.parameters():
        weight.zero_()
    model.engaging.level.fill_(30)
    model.classes.bias.copy_(torch.tensor([0.3, 0.1, 0.2, 0.4]).log())  # skip comes before click
    assert log_half(model.classes.bias.view(2, 2), REAL).exp() == pytest.approx(0.4)
    world = Environment(model, log)
    _, outcome = world.step(world.start(np.array([0])), torch.tensor([[1]]))
    assert outcome.probs[0, 0, 1] == pytest.approx(0.25)


def test_a_generator_step_fools_the_discriminator_and_leaves_it_alone(tmp_path):
    torch.manual_seed(0)
    log = load(random_log(tmp_path, users=5))
    model, adversary = build_model(log), Adversary(CPU, beta=0)
    batch = Batches(log, log.shown).load(model, np.arange(5))
    weights = [weight.clone() for weight in model.parameters()]

    def fake_chance():
        generated = batch.items._replace(
            vector=adversary.generate(batch.view.user[batch.who], batch.items.vector)
        )
        return log_half(model.logits(batch.view, batch.who, generated, batch.seats)[0], FAKE).exp().mean()

    before = fake_chance()
    adversary(model, batch, done=1.0)
    assert fake_chance() < before
    assert all(
        new.grad is None and torch.equal(old, new)
        for old, new in zip(weights, model.parameters(), strict=True)
    )


def test_the_game_reaches_neither_the_state_nor_the_items(tmp_path):
    log = load(random_log(tmp_path, users=5))
    model = build_model(log)
    Adversary(CPU)(model, Batches(log, log.shown).load(model, np.arange(5)), done=1.0).backward()
    reached = {name.partition(".")[0] for name, weight in model.named_parameters() if weight.grad is not None}
    assert reached == {"pair_user", "pair", "slots", "crowding", "classes"}


def test_simulated_click_rates_match_the_log(tmp_path):
    rng = np.random.default_rng(0)
    item = rng.integers(1, 3, (600, 10, 1))
    write_log(tmp_path, item, rng.random(item.shape) < np.where(item == 1, 0.8, 0.2), [1, 1])
    log = load(tmp_path)
    world = Environment(load_model(simulate(tmp_path, "judge", 100), CPU), log)
    sessions = world.start(np.arange(0, 6000, 3))
    for shown, rate in ((1, 0.8), (2, 0.2)):
        _, outcome = world.step(sessions, torch.full((2000, 1), shown))
        assert outcome.rows.feedback.float().mean() == pytest.approx(rate, abs=0.05)


@pytest.mark.parametrize("shuffled", [False, True])
def test_it_learns_from_the_previous_item(tmp_path, shuffled):
    rng = np.random.default_rng(0)
    item = rng.integers(1, 13, (1000, 20, 1))
    clicked = np.diff(item % 3, axis=1, prepend=-1) == 0
    if shuffled:
        clicked = rng.permutation(clicked.ravel()).reshape(item.shape)
    write_log(tmp_path, item, clicked, [2, 3, 1] * 4)
    report = SimulatorReport.model_validate_json(
        (simulate(tmp_path, "train", 80) / SIMULATOR_FILE).read_text()
    )
    assert report.auc == pytest.approx(0.5, abs=0.05) if shuffled else report.auc > 0.95
