"""What a world of users offers, and the loop that lets a policy serve them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slatewise.data_contracts.base import Objective, Repeats

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
T = TypeVar("T", bound=np.generic)

PAGE_MS = 10_000
DAY_MS = 86_400_000
EPOCH_MS = 1_767_225_600_000  # 2026-01-01 UTC, when period 0 begins
EMPTY = -1  # a slot with no item, or a page with no ad


@dataclass(frozen=True)
class Catalogue:
    """All that a world tells a recommender about itself."""

    category: Ints  # [items]
    rewards: dict[str, float]  # in the order of feedback indices, `skip` first
    page_size: int
    repeats: Repeats
    lifetimes: Ints | None = None  # [items, 2] first and last instant on offer; None for always
    columns: int = 1
    scenarios: tuple[str, ...] = ("",)  # "" where the world has one surface and does not name it
    ads: int = 0
    objective: Objective = field(default_factory=Objective)

    @property
    def item_ids(self) -> NDArray[np.str_]:
        return np.array([f"i{item}" for item in range(len(self.category))])

    @property
    def category_names(self) -> NDArray[np.str_]:
        return np.array([f"c{category}" for category in self.category])

    @property
    def ad_ids(self) -> NDArray[np.str_]:
        return np.array([f"a{ad}" for ad in range(self.ads)], dtype=str)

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
    ad: Ints | None = None  # [users] one of those on offer, or `EMPTY`; None for no ads at all
    ad_slot: Ints | None = None  # [users] from 0 to `size`
    ad_propensity: Floats | None = None

    def ads(self) -> tuple[Ints, Ints]:
        """Each page's ad and its slot. With no ad, `EMPTY` stands after the last item."""
        users, size = self.items.shape
        if self.ad is None or self.ad_slot is None:
            return np.full(users, EMPTY), np.full(users, size)
        last = (self.items != EMPTY).sum(axis=1)
        return self.ad, np.where(self.ad == EMPTY, size, np.minimum(self.ad_slot, last))

    def positions(self) -> Ints:
        """[users, size]: where each item is displayed."""
        slots = np.arange(self.items.shape[1])
        return slots + (slots >= self.ads()[1][:, None])

    def displayed(self, of_items: NDArray[T], of_ad: ArrayLike) -> NDArray[T]:
        """[users, size + 1]: a fact about each item and about the ad, by displayed position."""
        users, size = self.items.shape
        merged = np.empty((users, size + 1), dtype=of_items.dtype)
        np.put_along_axis(merged, self.positions(), of_items, axis=1)
        merged[np.arange(users), self.ads()[1]] = of_ad
        return merged


@dataclass(frozen=True)
class Offers:
    """The ads that may go on each user's next page."""

    ads: Ints  # [users, offers]
    bids: Floats


@dataclass(frozen=True, kw_only=True)
class Response:
    """What came of a page. A world without purchases or ads leaves their fields at 0."""

    feedback: Ints  # [users, size], by item and not by displayed position
    value: Floats | float = 0.0  # likewise
    ad_feedback: Ints | int = 0  # [users]
    bid: Floats | float = 0.0
    revenue: Floats | float = 0.0


@dataclass(frozen=True)
class Page(Response):
    """One page for each user still present, with their responses."""

    users: Ints  # ascending, and among those of the page before
    time: Ints
    session: Ints
    scenario: Ints
    slates: Slates

    def rows(self, users: Ints) -> Ints:
        return np.searchsorted(self.users, users)


class Crowd(ABC):
    """A batch of users, each about to see a page. Subclasses hold what a recommender cannot see."""

    def __init__(self, catalogue: Catalogue, start: Ints) -> None:
        self.catalogue = catalogue
        self.users = np.arange(len(start))  # those still present
        self.time = start.copy()  # of each user's next page
        self.session = np.zeros_like(start)
        self.scenario = np.zeros_like(start)
        self.pages: list[Page] = []

    @abstractmethod
    def respond(self, slates: Slates) -> Response:
        """Answer a page for each of `users`, then move `users`, `time`, `session` and `scenario` on."""

    def offers(self) -> Offers:
        return Offers(np.zeros((len(self.users), 0), dtype=np.int64), np.zeros((len(self.users), 0)))

    def show(self, slates: Slates) -> None:
        users = self.users
        time, session, scenario = self.time[users], self.session[users], self.scenario[users]
        self.pages.append(Page(users, time, session, scenario, slates, **vars(self.respond(slates))))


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
