import pytest
import torch
from agents.handmade import choice, fix, page, ranker, scramble, shortfall, twin

from slatewise.components.agents import drn
from slatewise.components.agents.drn import DAY, START, Drn, DrnSettings, decayed, interleave, returned
from slatewise.components.model.runtime import join


@pytest.fixture
def base(tmp_path):
    return ranker(tmp_path)


def test_activeness_decays_and_recovers():
    away = decayed(START, torch.tensor(float(DAY)))
    assert (away.item(), returned(away).item()) == pytest.approx((0.1773, 0.4973), abs=1e-4)
    assert returned(returned(torch.tensor(START))) == 1


def test_a_quick_return_earns_more_than_a_slow_one_or_none_and_leaving_itself_earns_nothing(base):
    now = choice(base, [1])
    absence = torch.tensor([[1, 0.1], [1, 3.0], [0, 0.1], [1, 0.1]]).unsqueeze(1)
    pages = join([page(now, [0], now, leave=leave) for leave in (1, 1, 1, 0)])._replace(absence=absence)
    quick, slow, never, stayed = Drn(base, DrnSettings()).activeness(pages)[:, 0].tolist()
    assert quick > slow > never
    assert (quick + slow + never, stayed) == pytest.approx((0, 0), abs=1e-6)


def test_the_online_network_chooses_and_the_target_network_values(base, monkeypatch):
    agent = Drn(base, DrnSettings(discount=0.4, beta=0.05))
    fix(agent.value[-1])
    target, now = twin(agent), choice(base, [1, 2])
    monkeypatch.setattr(agent, "advantages", lambda _: torch.tensor([[0.0, 0], [1, 3]]))
    monkeypatch.setattr(target, "advantages", lambda _: torch.tensor([[0.0, 0], [5, 2]]))
    monkeypatch.setattr(agent, "activeness", lambda _: torch.tensor([[0.5]]))
    clicked = page(now, [0], now, feedback=1, reward=1)
    assert shortfall(agent, agent.value[-1], clicked, target) == pytest.approx(1.825)


def duel(agent, reward, users=16):
    """One duel with every draw 0.5. `reward` gives each item's, from whether the rival supplied it."""
    now, sides = choice(agent.base, [1, 2, 3]), []
    users, shown = join([now] * users), join([page(now, [0])] * users)

    def watched(*arguments):
        picks, side = interleave(*arguments)
        sides.append(side)
        return picks, side

    def play(act):
        act(users)
        return shown._replace(reward=reward(sides[0]).float().unsqueeze(1))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drn, "interleave", watched)
        agent.duel(play, [torch.full_like(weights, 0.5) for weights in agent.parameters()])


@pytest.mark.parametrize(
    ("reward", "weight"), [(torch.clone, 2.005), (torch.logical_not, 2), (torch.zeros_like, 2)]
)
def test_only_a_rival_that_wins_moves_the_weights(base, reward, weight):
    agent = Drn(base, DrnSettings(alpha=0.1, eta=0.05))
    for weights in agent.parameters():
        weights.data.fill_(2)
    assert drn.perturb(torch.tensor(2.0), torch.tensor(0.5), 0.1) == pytest.approx(2.1)
    duel(agent, reward)
    for weights in agent.parameters():
        torch.testing.assert_close(weights, torch.full_like(weights, weight))


def test_interleaving_repeats_nothing_and_favours_neither_side():
    torch.manual_seed(0)
    scores = torch.arange(6.0).expand(20_000, -1)
    picks, sides = interleave(scores, -scores, 6)
    assert (picks.sort(1)[0] == torch.arange(6)).all()
    assert (picks[:, 0] == torch.where(sides[:, 0], 0, 5)).float().mean() > 0.8  # each side's own best
    lead = ((torch.rand(picks.shape) < 0.3) * (2 * sides - 1)).sum(1)
    assert abs(lead.sign().float().mean()) < 0.015  # wins less losses


def test_the_state_value_ignores_the_items(base):
    agent = scramble(Drn(base, DrnSettings()))
    one, other = choice(base, [1, 2]), choice(base, [7, 9], reward=0.3, click=0.5)
    assert torch.equal(agent.value(one), agent.value(other))
    assert not torch.equal(agent.advantages(one), agent.advantages(other))
