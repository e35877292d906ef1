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

from slatewise.components.agents.lesson import VALUE_SCALE, Lesson
from slatewise.components.agents.ma_rdpg import MaRdpg, ranking_scores
from slatewise.components.agents.networks import SIZE
from slatewise.components.agents.scenarios import TeamSettings
from slatewise.components.model.runtime import join


def ma_rdpg(folder, leave_reward=0.0, **settings):
    """A click on category 2 is known to lead from main search to the shop."""
    base = ranker(folder, scenarios=TWO_SCENARIOS, leave_reward=leave_reward)
    base.moves.effects[2].view(3, 3)[HOME, DETAIL] = 3
    base.leaving.mood_effect.zero_()
    return MaRdpg(base, TeamSettings(discount=0.9, caution=0, **settings))


def test_scores_are_inner_products_with_weights_that_sum_to_one(tmp_path):
    items = torch.tensor([[[1.0, 0, 0], [0, 1, 1], [0, 1, 0]]])
    assert ranking_scores(torch.tensor([[0.6, 0.3, 0.1]]), items)[0].tolist() == pytest.approx(
        [0.6, 0.4, 0.3]
    )
    agent = scramble(ma_rdpg(tmp_path))
    now = join(choice(agent.base, [1, 2], 0.5, 0.5, scenario, [3, -4]) for scenario in (0, HOME, DETAIL))
    weights = agent.weights(now, agent.features(now), agent.hear(now))
    assert weights.sum(1).tolist() == pytest.approx([1, 1, 1])
    assert (weights > 0).all()


def test_the_target_bootstraps_from_the_next_agent(tmp_path, monkeypatch):
    agent, worth = ma_rdpg(tmp_path), torch.tensor([0, 5.0, 2.0])  # by scenario
    monkeypatch.setattr(agent.user, "forward", lambda now: worth[now.scenario, None].expand(-1, SIZE))
    fix(agent.hearing)
    fix(agent.values)
    agent.values.weight.data[0, 0] = 1 / VALUE_SCALE
    shown = page(choice(agent.base, [1]), [0], choice(agent.base, [1], scenario=DETAIL), reward=1)
    assert 5 + shortfall(agent, agent.values, shown) == pytest.approx(2.8)


def test_an_actors_loss_reaches_that_actor_and_the_message_alone(tmp_path):
    agent = scramble(ma_rdpg(tmp_path))
    main, shop = (
        choice(agent.base, [1, 2], [0.5, 0.4], 0.5, scenario, [3, -4]) for scenario in (HOME, DETAIL)
    )
    critic, actor = agent.losses(Lesson(agent, page(main, [0], shop, feedback=1, reward=1), 0.9))
    actor.sum().backward(retain_graph=True)
    taught = {name.split(".")[0] for name, weights in agent.named_parameters() if weights.grad is not None}
    assert taught == {"actors", "message"}
    critic.sum().backward()
    assert moved(agent.actors, HOME)
    assert not moved(agent.actors, DETAIL)


@pytest.mark.parametrize(("cooperate", "accuracy"), [(True, 1.0), (False, 0.5)])
def test_a_cue_from_main_search_reaches_the_shop_through_the_message(tmp_path, cooperate, accuracy):
    """The earlier click says which of two items will drive the user away. Only the message holds it."""
    agent = ma_rdpg(tmp_path, leave_reward=-1.0, cooperate=cooperate)
    shops = [choice(agent.base, [3, 6], [0.7, 0.4], [0.1, 1.0], DETAIL, [cue]) for cue in (1, 2)]
    pages = [page(shops[cue], [pick], leave=cue != pick) for cue in (0, 1) for pick in (0, 1)]
    picks = learn(agent, pages, 120, rate=0.005).act(join(shops))[:, 0]
    assert (picks == torch.tensor([0, 1])).float().mean() == accuracy


@pytest.mark.parametrize(("cooperate", "preferred"), [(True, 1), (False, 0)])
def test_the_shared_critic_sends_users_to_the_shop(tmp_path, cooperate, preferred):
    agent = ma_rdpg(tmp_path, cooperate=cooperate)
    main, shop = choice(agent.base, [1, 2], [1.0, 0.0]), choice(agent.base, [3, 6], 3, scenario=DETAIL)
    pages = [
        page(main, [0], feedback=1, reward=1, leave=1),
        page(main, [1], shop, feedback=1),
        page(shop, [0], feedback=1, reward=3, leave=1),
    ]
    assert learn(agent, pages, 100, rate=0.005).act(main).item() == preferred
