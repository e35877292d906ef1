import pytest
import torch
from agents.handmade import (
    DETAIL,
    HOME,
    TWO_SCENARIOS,
    choice,
    fix,
    learn,
    moved,
    page,
    ranker,
    scramble,
    shortfall,
)

from slatewise.components.agents.deepchain import USUAL_LEAVING, DeepChain, chain_target, outcome_probs
from slatewise.components.agents.lesson import VALUE_SCALE, one_step
from slatewise.components.agents.networks import EFFECT_SCALE
from slatewise.components.agents.scenarios import TeamSettings

PROBS, AFTER = torch.tensor([0.6, 0.3, 0.1]), torch.tensor([2.0, 4.0])
LEAVING = torch.tensor(0.1).logit()


def deepchain(folder, leave_reward=-2.0, **settings):
    base = ranker(folder, scenarios=TWO_SCENARIOS, leave_reward=leave_reward)
    return DeepChain(base, TeamSettings(discount=0.95, caution=0, **settings))


def value(agent, now):
    return VALUE_SCALE * agent.values(agent.user(now).relu())[0, 0].item()


def test_the_target_by_hand():
    torch.testing.assert_close(outcome_probs(torch.tensor(1 / 3), LEAVING.expand(2)), PROBS)
    assert chain_target(PROBS, AFTER, 1, -2, 0.95) == pytest.approx(2.38)


@pytest.mark.parametrize(("feedback", "leave"), [(0, 0), (1, 0), (0, 1)])
def test_the_loss_has_that_target_whatever_feedback_was_drawn(tmp_path, feedback, leave):
    agent = deepchain(tmp_path)
    fix(agent.values, 0, 2, 2 * (LEAVING.item() - USUAL_LEAVING))  # V, the value after a skip, and leaving
    fix(agent.effects.out, 0, 2, scale=EFFECT_SCALE)  # what a click adds to that value
    now = choice(agent.base, [1], click=1 / 3)
    shown = page(now, [0], now, feedback=feedback, reward=0.3, leave=leave)  # rewards are expected ones
    assert shortfall(agent, agent.values, shown) == pytest.approx(2.38, abs=1e-5)


def test_sampled_targets_are_its_one_hot_cases_and_average_to_it():
    values = torch.tensor([[0, 2.0], [0, 4], [0, 99]])
    sampled = one_step(torch.tensor([[0.0], [1], [-2]]), 0.95 * torch.tensor([[1.0], [1], [0]]), values)[:, 0]
    torch.testing.assert_close(chain_target(torch.eye(3), AFTER, 1, -2, 0.95), sampled)
    torch.testing.assert_close(chain_target(PROBS, AFTER, 1, -2, 0.95), PROBS @ sampled)


def test_values_converge_across_scenarios(tmp_path):
    agent = deepchain(tmp_path)
    home, detail = choice(agent.base, [1], 0.3, 0.3), choice(agent.base, [1], 0.5, 0.5, DETAIL)
    pages = []
    for now, (skip, click, leave) in ((home, (0.6, 0.3, 0.1)), (detail, (0.3, 0.5, 0.2))):
        pages += [
            page(now, [0], home, weight=skip),
            page(now, [0], detail, feedback=1, reward=1, weight=click),
            page(now, [0], home, leave=1, weight=leave),
        ]
    learn(agent, pages, 350, rate=0.02)
    assert (value(agent, home), value(agent, detail)) == pytest.approx((0.5605, 0.4947), abs=0.02)


def test_one_scenarios_pages_teach_only_its_own_actor(tmp_path):
    agent = scramble(deepchain(tmp_path))
    home, detail = (choice(agent.base, [1, 2], 0.5, 0.5, scenario) for scenario in (HOME, DETAIL))
    agent.loss(page(home, [0], detail, feedback=1, reward=1), agent)[0].backward()
    assert moved(agent.actors, HOME)
    assert not moved(agent.actors, DETAIL)


@pytest.mark.parametrize(("cooperate", "preferred"), [(True, 1), (False, 0)])
def test_it_gives_up_clicks_for_what_follows_in_another_scenario(tmp_path, cooperate, preferred):
    agent = deepchain(tmp_path, leave_reward=0.0, cooperate=cooperate)
    home, detail = (
        choice(agent.base, [1, 2], [0.6, 0.4], [0.6, 0.4]),
        choice(agent.base, [3, 4], 1, 1, DETAIL),
    )
    pages = [
        page(home, [0], feedback=1, reward=1, leave=1, weight=0.6),
        page(home, [0], leave=1, weight=0.4),
        page(home, [1], detail, feedback=1, reward=1, weight=0.4),
        page(home, [1], leave=1, weight=0.6),
        page(detail, [0], feedback=1, reward=1, leave=1, weight=0.4),
    ]
    assert learn(agent, pages, 80, rate=0.003).act(home).item() == preferred
