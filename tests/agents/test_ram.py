from itertools import permutations

import pytest
import torch
from agents.handmade import choice, fix, learn, page, ranker, scramble, shortfall, twin

from slatewise.components.agents.placement import Page
from slatewise.components.agents.ram import Ram, RamSettings, second_prices

# No ad, then ads A, B and C in each of two slots, of which only the first is open.
VALUES = torch.tensor([[5, 4.8, 9, 4.5, 9, 3, 9]])
OPTIONS = {0: "none", 1: "A", 3: "B", 5: "C"}


def auction(folder, **settings):
    """At second prices A, B and C earn 0.2, 1 and 2."""
    agent = Ram(ranker(folder, ads=3), RamSettings(slot=0, reserve=0.2, discount=0.95, **settings))
    return agent, choice(agent.base, [1], bids=[1, 2, 3])


@pytest.fixture
def evaluated(monkeypatch):
    """For each slot filled, the scores of the candidates that were still free."""
    scores, place = [], Page.place

    def watched(self, slot, earnings, extra):
        scores.append((earnings + extra)[self.floor.isfinite()])
        return place(self, slot, earnings, extra)

    monkeypatch.setattr(Page, "place", watched)
    return scores


@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        *(({"alpha": alpha}, ad) for alpha, ad in enumerate(["none", "B", "C"])),
        *(({"rule": "top_n", "top": top}, ad) for top, ad in enumerate(["none", "A", "B", "C", "C"], 1)),
    ],
)
def test_the_bidding_rules(tmp_path, monkeypatch, settings, chosen):
    agent, now = auction(tmp_path, **settings)
    monkeypatch.setattr(agent.advantages, "forward", lambda *_: VALUES)
    assert OPTIONS[agent.insert(now, torch.tensor([[0]])).item()] == chosen


def test_the_ad_target_follows_the_bidding_rule_and_leaves_out_revenue(tmp_path, monkeypatch):
    agent, now = auction(tmp_path, alpha=1)
    fix(agent.ad_values)
    target = twin(agent)
    monkeypatch.setattr(target.advantages, "forward", lambda *_: VALUES.expand(2, -1))
    shown = page(now, [0], now, option=5, revenue=2)
    assert shortfall(agent, agent.ad_values, shown, target) == pytest.approx(5.275)


@pytest.mark.parametrize("top", [5, 50])
def test_an_ad_pays_the_next_score_below_its_own(top):
    scores = 0.1 * torch.tensor([top, 3, 2.0]).view(1, 3, 1)
    assert second_prices(scores, scores[..., 0] > 0, 0).flatten().tolist() == pytest.approx([0.3, 0.2, 0])


def test_six_of_fifteen_takes_75_evaluations(tmp_path, evaluated):
    agent = scramble(Ram(ranker(tmp_path, 6, ads=1), RamSettings()))
    [picks] = agent.act(choice(agent.base, list(range(1, 16)))).tolist()
    assert len(set(picks)) == 6
    assert sum(map(len, evaluated)) == 75


@pytest.mark.parametrize("believed", [[0.0, 0, 0], [3, 2.5, 2.5]], ids=["blind ranker", "fitted ranker"])
def test_the_cascade_finds_the_pair_that_pays_together(tmp_path, evaluated, believed):
    agent = Ram(ranker(tmp_path, 2, ads=1), RamSettings(discount=0))
    now, pays = choice(agent.base, [1, 2, 3], believed, bids=[1]), [3, 2, 2]
    pages = [
        page(now, list(pair), reward=[pays[one] + (0 not in pair) for one in pair])
        for pair in permutations(range(3), 2)
    ]
    assert sorted(learn(agent, pages, 100, rate=0.01).act(now)[0].tolist()) == [1, 2]
    if not any(believed):  # Q_1, up to the state's own value
        first = evaluated[0].detach()
        assert (first - first[0] + 5).tolist() == pytest.approx([5, 5.5, 5.5], abs=0.1)
