"""Hand-written policies: a uniform one, and storefront oracles that see the users' hidden state."""

import numpy as np

from slatewise.components.worlds.interface import Slates
from slatewise.components.worlds.policies import eligible
from slatewise.components.worlds.storefront import best_items


def uniform(crowd, rng):
    return best_items(crowd, rng.random((len(crowd.users), len(crowd.catalogue.category))))


def greedy(crowd, rng):
    """The page with the highest expected reward."""
    return best_items(crowd, _click_probs(crowd) * _click_reward(crowd.world))


def far_sighted(crowd, rng):
    """Also prices what a click does to mood and boredom. A heuristic, so the optimum is higher still."""
    world, rows = crowd.world, np.arange(len(crowd.users))
    category, probs, allowed = world.stock.category, _click_probs(crowd), eligible(crowd)
    worth = _click_reward(world) + 2.0 * world.mood_effect * world.stock.satisfaction
    fatigue = world.fatigue_memory * crowd.fatigue[crowd.users]
    page = []
    for slot in range(world.page_size):
        cost = 1.5 * world.boredom_leaving * np.clip(fatigue + 1 - world.tolerance, 0, 1)
        item = np.where(allowed, probs * (worth - cost[:, category]), -np.inf).argmax(axis=1)
        fatigue[rows, category[item]] += probs[rows, item] * world.attention**slot
        allowed[rows, item] = False
        page.append(item)
    return Slates(np.stack(page, axis=1))


def _click_probs(crowd):
    return crowd.click_probs(np.arange(len(crowd.catalogue.category))[None])


def _click_reward(world):
    return 1 + world.stock.purchase_probs * (world.purchase_reward - 1)
