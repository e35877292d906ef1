import numpy as np
import pytest
import torch
from agents.handmade import choice, fix, learn, page, ranker, shortfall
from toy_logs import CPU, load, prepare_ranker, train, write_log

from slatewise.components.agents.deeppage import PAGES, DeepPage, DeepPageSettings, attend
from slatewise.components.agents.rollout import Player
from slatewise.components.agents.roster import load_agent
from slatewise.components.simulator.environment import Environment


def deeppage(folder, size=4, **settings):
    base = ranker(folder, size, page_columns=2, rewards={"skip": 0, "click": 1, "purchase": 5})
    return DeepPage(base, DeepPageSettings(**settings))


def test_each_cell_takes_the_free_item_of_highest_cosine(tmp_path, monkeypatch):
    agent, vectors = deeppage(tmp_path, 2), torch.tensor([[[1, 0], [0.8, 0.6], [0, 20]]])
    monkeypatch.setattr(agent, "proto_page", lambda _: torch.tensor([[[1, 0.1], [1, 0.1]]]))
    monkeypatch.setattr(agent.actor_items, "forward", lambda _: vectors)
    assert agent.act(choice(agent.base, [1, 2, 3])).tolist() == [[0, 1]]


@pytest.mark.parametrize(("goes_on", "target"), [(True, 16.5), (False, 7)])
def test_the_target_sums_the_page_and_bootstraps_until_the_end(tmp_path, goes_on, target):
    agent = deeppage(tmp_path, discount=0.95)
    fix(agent.values, 10)
    now = choice(agent.base, [1, 2, 3, 4])
    shown = page(now, [0, 1, 2, 3], now, feedback=[1, 1, 2, 0], reward=[1, 1, 5, 0], leave=1 - goes_on)
    assert 10 + shortfall(agent, agent.values, shown) == pytest.approx(target)


@pytest.mark.parametrize("pages", range(PAGES + 1))
def test_even_attention_gives_the_mean_state_of_the_pages_that_exist(tmp_path, pages):
    agent, seen = deeppage(tmp_path), []
    fix(agent.encoder.attention)
    agent.encoder.pages.register_forward_hook(lambda _, inputs, outputs: seen.extend([*inputs, outputs[0]]))
    window = choice(
        agent.base, [1], history=[1, -2, 3, -4, -5, 6, -7, -8, 9, 10, -11, 12][: 4 * pages]
    ).view.window
    state = agent.encoder(agent.base, window)
    read, initial, _ = seen
    unpadded = agent.encoder.pages(read[:, :pages], initial)[0].mean(1) if pages else initial[0]
    torch.testing.assert_close(state, unpadded)


def test_padding_gets_no_attention():
    hidden, scores, initial = torch.randn(1, 3, 5), torch.tensor([[0.3, -1.0, 50.0]]), torch.zeros(1, 5)
    torch.testing.assert_close(
        attend(hidden, scores, torch.tensor([[1.0, 1, 0]]), initial),
        attend(hidden[:, :2], scores[:, :2], torch.ones(1, 2), initial),
    )


def test_alignment_reproduces_a_logged_page_slot_for_slot(tmp_path):
    agent, logged = deeppage(tmp_path, align=100), [5, 2, 7, 0]
    now = choice(agent.base, list(range(1, 9)))
    assert agent.act(now).tolist() != [logged]
    assert learn(agent, [page(now, logged)], 30, rate=0.003).act(now).tolist() == [logged]


@pytest.mark.parametrize("viewed", [1, 2])
def test_the_best_item_goes_to_the_one_slot_that_users_view(tmp_path, viewed):
    rng = np.random.default_rng(0)
    item = 1 + rng.random((300, 6, 6)).argsort(2)[..., :4]
    clicked = (rng.random(item.shape) < np.where(item == 3, 0.9, 0.2)) & (np.arange(4) == viewed)
    write_log(tmp_path, item, clicked, [1, 2, 3, 4, 5, 6], spec={"page_columns": 2})
    agent, log = load_agent(train(prepare_ranker(tmp_path, 40), "deeppage", steps=4), CPU)[1], load(tmp_path)
    played = next(Player(agent, log).simulate(Environment(agent.base, log), np.arange(0, 120, 6)))
    shown = played.choice.items.id[:, 0].gather(1, played.picks[:, 0])
    assert shown[:, viewed].tolist() == [3] * 20
