import numpy as np
import pytest
import torch
from agents.handmade import choice, fix, learn, page, ranker, scramble, shortfall, twin
from toy_logs import CPU, load, prepare_ranker, train, with_ads, write_log

from slatewise.components.agents.advertising import barriers, incomes
from slatewise.components.agents.dear import Dear, DearSettings
from slatewise.components.agents.lesson import VALUE_SCALE
from slatewise.components.agents.policy import Offer, candidate_count, rank
from slatewise.components.agents.roster import load_agent
from slatewise.components.model.layout import ad_option, chosen_ad, insert_ad
from slatewise.components.simulator.environment import AdOffer

SIX, FIRST = [1, 2, 3, 4, 5, 6], torch.tensor([[0]])


def dear(folder, size=1, **settings):
    return Dear(ranker(folder, size, ads=5), DearSettings(**{"discount": 0.95, "alpha": 1} | settings))


def q_values(agent, now):
    state = agent.ad_state(now.narrow(FIRST))
    value = VALUE_SCALE * agent.ad_values(state.relu())[:, :1]
    return (incomes(agent, now, FIRST) + value + agent.advantages(state, now))[0]


def test_five_ads_on_a_page_of_six_make_36_different_actions(tmp_path):
    now = choice(dear(tmp_path, 6).base, SIX, bids=[1] * 5)
    options = (barriers(now, None)[0] == 0).nonzero()[:, 0]
    ad, _, slot = chosen_ad(options, now.ads.items.id.expand(len(options), -1), 6)
    pages = insert_ad(torch.tensor([SIX]).expand(len(options), -1), ad, slot)[0].tolist()
    assert len(pages) == len(set(map(tuple, pages))) == 36
    assert [pages[0], pages[1], pages[7]] == [[*SIX, 0], [30, *SIX], [*SIX, 30]]
    assert all([item for item in shown if item in SIX] == SIX for shown in pages)


@pytest.mark.parametrize("offered", [0, 2])
def test_with_no_candidates_the_answer_is_no_ad(tmp_path, offered):
    agent = scramble(dear(tmp_path))
    now = choice(agent.base, [1], bids=[100] * offered)
    assert agent.insert(now._replace(ads=now.ads._replace(allowed=now.ads.bid < 0)), FIRST) == 0


def test_masked_outputs_stay_out_of_the_target(tmp_path, monkeypatch):
    agent = dear(tmp_path)
    fix(agent.ad_values)
    target, now, following = twin(agent), *(choice(agent.base, [1], bids=[bid, 0]) for bid in (0.3, 0))
    following.ads.allowed[0, 1] = False
    # For the zero ad, a real one and a barred one: no ad, the part that slots share, and each slot's.
    outputs = torch.tensor([[[1.0, 9, 9, 9], [9, 1.2, 0, -1], [9, 9, 9, 9]]]).expand(2, -1, -1)
    monkeypatch.setattr(target.advantages.effects, "forward", lambda *_: outputs)
    shown = page(now, [0], following, option=1, revenue=0.3)  # with the user going on, r = 1.3
    assert q_values(agent, now)[1].item() + shortfall(agent, agent.ad_values, shown, target) == pytest.approx(
        2.44
    )


def test_raising_one_ads_advantages_raises_its_values_alone(tmp_path):
    agent, raised = scramble(dear(tmp_path)), torch.zeros(4, 4)
    now = choice(agent.base, [1], bids=[1, 2, 3])
    before = q_values(agent, now)
    raised[2, 1] = 1  # the second ad's part that its slots share
    agent.advantages.effects.register_forward_hook(lambda _, inputs, outputs: outputs + raised)
    assert (q_values(agent, now) - before).tolist() == pytest.approx([0, 0, 0, 1, 1, 0, 0], abs=1e-5)


def one_state(folder, steps, **settings):
    """Without an ad 90% go on. The ad pays 1, and 60% go on."""
    agent = dear(folder, slot=0, **settings)
    now = choice(agent.base, [1], bids=[1])
    pages = [page(now, [0], now, leave=0.1), page(now, [0], now, option=1, revenue=1, leave=0.4)]
    return learn(agent, pages, steps, rate=0.005), now


def test_it_forgoes_an_ad_that_costs_more_than_it_pays(tmp_path):
    agent, now = one_state(tmp_path, 120)
    assert q_values(agent, now)[:2].tolist() == pytest.approx([5.517, 4.345], abs=0.05)
    assert agent.insert(now, FIRST) == 0


@pytest.mark.parametrize("settings", [{"discount": 0}, {"alpha": 0}])
def test_it_inserts_that_ad_if_the_future_or_the_user_does_not_count(tmp_path, settings):
    agent, now = one_state(tmp_path, 50, **settings)
    assert agent.insert(now, FIRST) == 1


def test_it_learns_each_ads_own_position(tmp_path):
    """Ad 7 pays only in the second position, and ad 8 only in the fifth."""
    rng = np.random.default_rng(0)
    ad, slot = rng.integers(7, 9, (300, 4, 1)), rng.integers(7, size=(300, 4, 1))
    item = with_ads(1 + rng.random((300, 4, 6)).argsort(2), ad, slot)
    paid = (item == ad) & (slot == np.where(ad == 7, 1, 4))
    clicked, revenue = paid | ((item < 7) & (rng.random(item.shape) < 0.3)), 5 * paid.astype(np.float32)
    write_log(tmp_path, item, clicked, [1] * 6 + [2, 3], spec={"page_size": 6}, ads=2, row_revenue=revenue)
    agent, log = load_agent(train(prepare_ranker(tmp_path, 80), "dear", steps=4), CPU)[1], load(tmp_path)
    index, starts = torch.tensor([SIX + [0] * candidate_count(6)]), np.array([0, 0])
    ads = AdOffer(torch.tensor([[7], [8]]), torch.ones(2, 1), torch.ones(2, 1, dtype=torch.bool))
    offer = Offer(agent.base.items(index), index.expand(2, -1) > 0, ads)
    _, options = rank(agent, agent.base.encoder.empty(2), log.context(starts), offer, 6)
    assert options.tolist() == ad_option(0, torch.tensor([1, 4]), 6).tolist()
