import pytest
import torch
from toy_logs import load, random_log

from slatewise.components.agents.deers import Deers, DeersSettings, competitors, histories, pairwise_loss
from slatewise.components.model.state import WINDOW
from slatewise.components.model.store import build_model


@pytest.fixture
def base(tmp_path):
    torch.manual_seed(0)
    return build_model(load(random_log(tmp_path))).requires_grad_(False)


def window(*rows):
    return torch.nn.functional.pad(torch.tensor(rows).float(), (WINDOW - len(rows[0]), 0))


def test_competitors_of_the_published_example():
    category, feedback = torch.tensor([[0, 1, 0, 2, 1, 0, 2]]), torch.tensor([[0, 1, 1, 0, 0, 0, 2]])
    assert (competitors(category, feedback, category >= 0) + 1).tolist() == [[3, 5, 1, 7, 2, 3, 4]]


def test_competitors_prefer_the_earlier_and_may_be_absent():
    category, feedback = torch.tensor([[0, 0, 0, 1]]), torch.tensor([[0, 1, 0, 1]])
    assert competitors(category, feedback, category >= 0).tolist() == [[1, 0, 1, -1]]


def test_the_published_loss_and_its_derivatives():
    values = torch.tensor([1.5, 0.5], requires_grad=True)
    loss = (2 - values[0]) ** 2 + 0.1 * pairwise_loss(values[0] - values[1], torch.ones(()), "published")
    loss.backward()
    assert loss.item() == pytest.approx(0.15)
    assert values.grad.tolist() == pytest.approx([-1.2, 0.2])


def settle(alpha, form):
    rewards, values = torch.tensor([1.0, 0.0]), torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.SGD([values], 0.2)
    for _ in range(300):
        pairs = pairwise_loss(values - values.flip(0), rewards - rewards.flip(0), form)
        optimizer.zero_grad()
        ((rewards - values) ** 2 + alpha * pairs).mean().backward()
        optimizer.step()
    return values.tolist()


def test_the_published_form_widens_the_gap_and_can_diverge_while_the_default_cannot():
    assert settle(0.1, "published") == pytest.approx([1.333, -0.333], abs=1e-3)
    assert settle(0.25, "published")[0] > 20
    assert settle(0.25, "margin") == pytest.approx([1, 0], abs=0.06)


def test_a_skip_moves_only_the_negative_history(base):
    before, after = window([1, -2, 3]), window([1, -2, 3, -4])
    assert histories(before)[0].tolist() == histories(after)[0].tolist() == [[0] * 8 + [1, 3]]
    assert histories(after)[1].tolist() == [[0] * 8 + [2, 4]]
    vectors = base.items(torch.tensor([[5, 6]])).vector
    for skips in (True, False):
        agent = Deers(base, DeersSettings(skips=skips))
        assert torch.equal(agent.future(before, vectors), agent.future(after, vectors)) != skips


@pytest.mark.parametrize(("skips", "accuracy"), [(True, 1.0), (False, 0.5)])
def test_it_learns_what_only_skips_reveal(base, skips, accuracy):
    """Each user skipped an item of one category and will click one of the other."""
    agent, windows = Deers(base, DeersSettings(skips=skips)), window([-1], [-2])
    vectors, rewards = (
        base.items(torch.tensor([[4, 5], [4, 5]])).vector,
        torch.tensor([[0.0, 1.0], [1.0, 0.0]]),
    )
    optimizer = torch.optim.Adam(agent.parameters(), 0.01)
    for _ in range(150):
        optimizer.zero_grad()
        (agent.future(windows, vectors) - rewards).square().mean().backward()
        optimizer.step()
    assert (agent.future(windows, vectors).argmax(1) == rewards.argmax(1)).float().mean() == accuracy
