"""SARDINE (NAVER, MIT licence), a user model from outside this project, as a world."""

import copy
from dataclasses import dataclass
from functools import cached_property

import gymnasium
import numpy as np
import sardine  # noqa: F401  (registers the environments)

from slatewise.components.worlds.interface import (
    DAY_MS,
    EMPTY,
    EPOCH_MS,
    PAGE_MS,
    Catalogue,
    Crowd,
    Page,
    Response,
    Slates,
)

DAYS = 7  # in a period
RECENT_PAGES = 20
RECENT_CLICKS = 5
ORACLE = -3  # asks SARDINE for the best item, which it spells -1: the same number as `EMPTY`


@dataclass(frozen=True)
class Sardine:
    name: str

    @cached_property
    def env(self):
        return gymnasium.make(f"sardine/{self.name}", disable_env_checker=True).unwrapped

    @cached_property
    def catalogue(self):
        return Catalogue(self.env.item_comp, {"skip": 0.0, "click": 1.0}, self.env.slate_size, "allow")

    def crowd(self, users, period, rng):
        start = EPOCH_MS + period * DAYS * DAY_MS + 1000 * rng.integers(DAYS * 86_400 - 3600, size=users)
        return SardineCrowd(self, start, rng.integers(2**62, size=users))

    def logging_policy(self):
        return RecentCategories()


class SardineCrowd(Crowd):
    """One environment per user, for one session. The environment picks the first page, at random."""

    def __init__(self, world, start, seeds):
        super().__init__(world.catalogue, start + PAGE_MS)
        self.envs = [copy.copy(world.env) for _ in seeds]  # `reset` replaces all that is the user's
        seen = [env.reset(seed=int(seed))[0] for env, seed in zip(self.envs, seeds, strict=True)]
        items, clicks = (np.array([first[key] for first in seen]) for key in ("slate", "clicks"))
        slates = Slates(items, np.full(items.shape, 1 / world.env.num_items))
        self.pages.append(Page(self.users, start, self.session, self.scenario, slates, feedback=clicks))

    def respond(self, slates):
        items = slates.items
        if (items == EMPTY).any():
            raise ValueError("SARDINE needs an item in every slot.")
        items = np.where(items == ORACLE, -1, items)
        steps = [self.envs[user].step(slate) for user, slate in zip(self.users, items, strict=True)]
        self.time += PAGE_MS
        self.users = self.users[[not ended for _, _, ended, _, _ in steps]]
        return Response(feedback=np.array([seen["clicks"] for seen, *_ in steps]))


class RecentCategories:
    """Each slot is a uniform item, or half the time one from the category of a recent click."""

    def __init__(self):
        self.clicks = {}  # user -> (page number, category) of the last few clicks

    def __call__(self, crowd, rng):
        category, page, now = crowd.catalogue.category, crowd.pages[-1], len(crowd.pages)
        for row, slot in np.argwhere(page.feedback).tolist():
            clicks = self.clicks.setdefault(page.users[row], [])
            clicks.append((now, category[page.slates.items[row, slot]]))
            del clicks[:-RECENT_CLICKS]
        pools = [np.flatnonzero(category == topic).tolist() for topic in range(category.max() + 1)]
        slates = []
        for user in crowd.users:
            liked = [pools[topic] for when, topic in self.clicks.get(user, []) if now - when < RECENT_PAGES]
            slate = []
            for coin, which, draw in rng.random((crowd.catalogue.page_size, 3)).tolist():
                pool = liked[int(which * len(liked))] if liked and coin < 0.5 else range(len(category))
                while (item := pool[int(draw * len(pool))]) in slate:
                    draw = rng.random()
                slate.append(item)
            slates.append(slate)
        return Slates(np.array(slates))


def greedy_oracle(crowd, rng):
    """SARDINE's own choice, from the user's hidden state."""
    return Slates(np.full((len(crowd.users), crowd.catalogue.page_size), ORACLE))
