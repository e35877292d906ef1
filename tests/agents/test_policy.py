from collections import Counter

import pytest
import torch

from slatewise.components.agents.exploration import explore
from slatewise.components.agents.lesson import lambda_returns, one_step
from slatewise.components.agents.policy import BARRED, Offer, candidate_count, retrieve
from slatewise.components.model.features import Items


@pytest.mark.parametrize("seed", range(5))
def test_retrieval_keeps_the_best_and_every_category_and_nothing_barred(seed):
    torch.manual_seed(seed)
    group, allowed = torch.randint(1, 6, (1, 400)), torch.rand(8, 400) < 0.7
    scores = torch.randn(8, 400) + 5 * group + ~allowed * BARRED
    places = retrieve(scores, Offer(Items(group, group, group, group), allowed, None), 6, 4)
    assert allowed.gather(1, places).all()
    for row, best in zip(places, scores.topk(4)[1], strict=True):
        assert len(set(row.tolist())) == candidate_count(4)
        assert set(best.tolist()) <= set(row.tolist())
        assert set(group[0, row].tolist()) == {1, 2, 3, 4, 5}


def test_propensities_multiply_to_the_chance_of_each_page():
    torch.manual_seed(0)
    count, allowed = 40_000, torch.tensor([[True, False, True, True, True]])
    ranked = torch.tensor([[3, 0]]).expand(count, -1)
    pages, chances = explore(
        ranked, allowed.expand(count, -1), torch.full((count,), 0.5), torch.rand(count, 2, 2)
    )
    stated = dict(zip(map(tuple, pages.tolist()), chances.prod(1).tolist(), strict=True))
    assert sum(stated.values()) == pytest.approx(1)
    for page, seen in Counter(map(tuple, pages.tolist())).items():
        assert 1 not in page
        assert len(set(page)) == 2
        assert seen / count == pytest.approx(stated[page], abs=0.007)


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_a_slot_with_nothing_left_has_no_propensity(share):
    allowed = torch.tensor([[False, True, False]])
    pages, chances = explore(torch.tensor([[1, 0]]), allowed, torch.tensor([share]), torch.rand(1, 2, 2))
    assert pages[0, 0] == 1
    assert chances.tolist() == [[1, 0]]


def test_lambda_returns_by_hand():
    rewards, carry, values = (
        torch.tensor([[1.0, 2.0]]),
        torch.tensor([[0.5, 0.25]]),
        torch.tensor([[9.0, 6.0, 8.0]]),
    )
    goals = one_step(rewards, carry, values)
    assert lambda_returns(goals, carry, values, 0.5).tolist() == [[1 + 0.5 * (6 + 4) / 2, 4]]
