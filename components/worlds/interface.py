"""What a world of users offers, and the loop that lets a policy serve them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from slatewise.data_contracts.base import Repeats

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

PAGE_MS = 10_000
DAY_MS = 86_400_000
EPOCH_MS = 1_767_225_600_000  # 2026-01-01 UTC, when period 0 begins
EMPTY = -1  # a slot with no item


@dataclass(frozen=True)
class Catalogue:
    """All that a world tells a recommender about itself."""

    category: Ints  # [items]
    rewards: dict[str, float]  # in the order of feedback indices, `skip` first
    page_size: int
    repeats: Repeats
    lifetimes: Ints | None = None  # [items, 2] first and last instant on offer; None for always

    @property
    def item_ids(self) -> NDArray[np.str_]:
        return np.array([f"i{item}" for item in range(len(self.category))])

    @property
    def category_names(self) -> NDArray[np.str_]:
        return np.array([f"c{category}" for category in self.category])

    def reward(self, feedback: Ints) -> Floats:
        return np.array(list(self.rewards.values()))[feedback]

    def on_offer(self, time: Ints) -> Mask:
        """[users, items]: what exists at each user's time."""
        if self.lifetimes is None:
            return np.ones((len(time), len(self.category)), dtype=bool)
        return (self.lifetimes[:, 0] <= time[:, None]) & (time[:, None] <= self.lifetimes[:, 1])


@dataclass(frozen=True)
class Slates:
    """A policy's choice for each user still present."""

    items: Ints  # [users, size]
    propensities: Floats | None = None


@dataclass(frozen=True)
class Page:
    """One page for each user still present, with their responses."""

    users: Ints  # ascending, and among those of the page before
    time: Ints
    session: Ints
    slates: Slates
    feedback: Ints  # [users, size]

    def rows(self, users: Ints) -> Ints:
        return np.searchsorted(self.users, users)


class Crowd(ABC):
    """A batch of users, each about to see a page. Subclasses hold what a recommender cannot see."""

    def __init__(self, catalogue: Catalogue, start: Ints) -> None:
        self.catalogue = catalogue
        self.users = np.arange(len(start))  # those still present
        self.time = start.copy()  # of each user's next page
        self.session = np.zeros_like(start)
        self.pages: list[Page] = []

    @abstractmethod
    def respond(self, items: Ints) -> Ints:
        """Return feedback on a page for each of `users`, then move `users`, `time` and `session` on."""

    def show(self, slates: Slates) -> None:
        users, time, session = self.users, self.time[self.users], self.session[self.users]
        self.pages.append(Page(users, time, session, slates, self.respond(slates.items)))


Policy = Callable[[Crowd, np.random.Generator], Slates]  # one that keeps state serves a single crowd


class World(Protocol):
    """Users to learn from and to serve. Periods follow each other in time and share no users."""

    @property
    def catalogue(self) -> Catalogue: ...

    def crowd(self, users: int, period: int, rng: np.random.Generator) -> Crowd: ...

    def logging_policy(self) -> Policy: ...


def play(world: World, policy: Policy, users: int, seed: int, period: int) -> tuple[list[Page], list[Page]]:
    """Serve new users until all have gone. Return the pages that the world chose, then the policy's.

    The world's random numbers are apart from the policy's, so all policies meet the same users.
    """
    world_rng, policy_rng = np.random.default_rng([seed, period]).spawn(2)
    crowd = world.crowd(users, period, world_rng)
    opening = len(crowd.pages)
    while len(crowd.users):
        crowd.show(policy(crowd, policy_rng))
    return crowd.pages[:opening], crowd.pages[opening:]
