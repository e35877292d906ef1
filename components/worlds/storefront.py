"""A shop whose visitors have tastes, get bored, resent clickbait, leave and come back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from slatewise.components.worlds.interface import (
    DAY_MS,
    EMPTY,
    EPOCH_MS,
    PAGE_MS,
    Catalogue,
    Crowd,
    Floats,
    Ints,
    Mask,
    Policy,
    Response,
    Slates,
)
from slatewise.components.worlds.policies import eligible
from slatewise.data_contracts.base import Repeats

SKIP, CLICK, PURCHASE = range(3)
MOST_PAGES = 60  # in a session
MOST_VISITS = 4  # in a period
VISIT_WINDOW_MS = 3 * 3_600_000  # a user starts at most one session in each, during its first two hours
PERIODS_STOCKED = 5  # where items expire


@dataclass(frozen=True)
class Stock:
    """The items, with what no recommender is told about them."""

    category: Ints
    appeal: Floats  # added to the click logit
    satisfaction: Floats  # what a click does to the user's mood
    purchase_probs: Floats  # given a click
    reputation: Floats  # the logging policy's rough idea of `appeal`, which discounts most bait
    promoted: Mask  # what the logging policy saves for eager users


@dataclass(frozen=True)
class Storefront:
    """The settings of a world. Unless stated, an effect is in logits and 0 turns it off."""

    users: int = 1600  # in a log of the intended size
    seed: int = 0  # of the items
    items: int = 300  # on offer at a time
    categories: int = 8
    page_size: int = 4
    repeats: Repeats = "not_in_session"
    purchase_reward: float = 3.0  # a click earns 1
    days: int = 7  # in a period
    item_days: int | None = None  # an item's life; None for ever
    return_chance: float = 0.35  # of each further visit

    click_base: float = -2.2
    attention: float = 0.85  # each slot is seen this much as often as the one before
    favourites: int = 2  # categories per user
    taste: float = 1.6  # for a favourite category
    appeal_spread: float = 0.4
    user_spread: float = 0.3
    urge_spread: float = 0.0  # of an eagerness that changes with every page and is never logged
    purchase_spread: float = 0.4

    bait_share: float = 0.2
    bait_lure: float = 1.2
    bait_regret: float = 0.6  # mood lost by clicking bait; other items add 0.5 on average

    leave_base: float = -1.9
    mood_effect: float = 1.0  # on staying
    mood_memory: float = 0.5  # share kept from page to page

    tolerance: float = 2.0  # recent clicks in a category beyond which it bores
    fatigue_memory: float = 0.75  # share kept from page to page
    boredom: float = 0.6  # on clicks in the category, per click beyond the tolerance
    boredom_leaving: float = 0.5  # on leaving, likewise

    logging_noise: float = 1.0  # temperature of the logging policy's ranking
    logging_random: float = 0.2  # share of its pages that are uniform
    logging_insight: float = 0.0  # how much the urge steers it to promoted items

    @cached_property
    def stock(self) -> Stock:
        rng = np.random.default_rng(self.seed)
        count = self.items
        if self.item_days:
            count += self.items * PERIODS_STOCKED * self.days // self.item_days
        category = rng.integers(self.categories, size=count)
        bait_shares = self.bait_share * rng.permutation(np.linspace(0.25, 1.75, self.categories))
        bait = rng.random(count) < bait_shares[category]
        quality = rng.normal(size=count)
        appeal = self.appeal_spread * rng.normal(size=count) + self.bait_lure * bait
        return Stock(
            category=category,
            appeal=appeal,
            satisfaction=np.where(bait, -self.bait_regret, 0.5 + 0.25 * quality),
            purchase_probs=expit(np.where(bait, -4.0, -2.2 + self.purchase_spread * quality)),
            reputation=appeal - 0.8 * self.bait_lure * bait + 0.4 * rng.normal(size=count),
            promoted=rng.random(count) < 0.15,
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        category, lifetimes = self.stock.category, None
        if self.item_days:
            last_day = np.arange(len(category)) * self.item_days // self.items
            end = EPOCH_MS + (last_day + 1) * DAY_MS
            lifetimes = np.stack([end - self.item_days * DAY_MS, end - 1], axis=1)
        rewards = {"skip": 0.0, "click": 1.0, "purchase": self.purchase_reward}
        return Catalogue(category, rewards, self.page_size, self.repeats, lifetimes)

    def crowd(self, users: int, period: int, rng: np.random.Generator) -> "Shoppers":
        if self.item_days and period >= PERIODS_STOCKED:
            raise ValueError(f"Expiring items last for {PERIODS_STOCKED} periods; this is period {period}.")
        return Shoppers(self, users, period, rng)

    def logging_policy(self) -> Policy:
        return self._rank_by_reputation

    def _rank_by_reputation(self, crowd: Crowd, rng: np.random.Generator) -> Slates:
        """A noisy ranking that favours well-known items and the categories that the user has clicked."""
        assert isinstance(crowd, Shoppers)
        stock, users = self.stock, crowd.users
        scores = stock.reputation + np.log1p(crowd.clicks[users])[:, stock.category]
        scores += self.logging_insight * crowd.urge[users, None] * stock.promoted
        scores[rng.random(len(users)) < self.logging_random] = 0.0
        return best_items(crowd, scores + self.logging_noise * rng.gumbel(size=scores.shape))


class Shoppers(Crowd):
    """Visitors to a storefront. No random number depends on what is shown, so policies compare closely."""

    def __init__(self, world: Storefront, users: int, period: int, rng: np.random.Generator) -> None:
        self.world, self.rng = world, rng
        self.visits, self.starts = self._plan_visits(users, period)
        super().__init__(world.catalogue, self.starts[:, 0])

        favourite = rng.random((users, world.categories)).argsort(axis=1) < world.favourites
        self.taste = world.taste * favourite * rng.uniform(0.7, 1.3, favourite.shape)
        self.taste += world.click_base + world.user_spread * rng.normal(size=(users, 1))
        self.patience = rng.exponential(size=self.starts.shape)  # a session ends when hazard uses it up
        self.urge = rng.normal(size=users)
        self.clicks = np.zeros_like(self.taste)  # by category, over all sessions
        self.fatigue = np.zeros_like(self.taste)
        self.mood = np.zeros(users)

    def _plan_visits(self, users: int, period: int) -> tuple[Ints, Ints]:
        """How many visits each user makes, and [users, most visits] when they start."""
        world, rng = self.world, self.rng
        visits = 1 + rng.binomial(MOST_VISITS - 1, world.return_chance, users)
        windows = world.days * DAY_MS // VISIT_WINDOW_MS
        chosen = rng.random((users, windows)).argsort(axis=1)[:, :MOST_VISITS]
        chosen = np.sort(np.where(np.arange(MOST_VISITS) < visits[:, None], chosen, windows), axis=1)
        offset = 1000 * rng.integers(7200, size=chosen.shape)
        return visits, EPOCH_MS + (period * windows + chosen) * VISIT_WINDOW_MS + offset

    def interest(self) -> Floats:
        """[users, categories]: the click logit, before an item's appeal."""
        world, users = self.world, self.users
        return (
            self.taste[users] - world.boredom * self.overload() + world.urge_spread * self.urge[users, None]
        )

    def click_probs(self, items: Ints, shift: Floats | float = 0.0) -> Floats:
        """[users, any]: the chance of a click on each item, if its slot is seen."""
        stock = self.world.stock
        logits = np.take_along_axis(self.interest(), stock.category[items], axis=1) + stock.appeal[items]
        return np.where(items == EMPTY, 0.0, expit(logits + shift))

    def overload(self) -> Floats:
        """[users, categories]: recent clicks beyond the tolerance."""
        return np.maximum(self.fatigue[self.users] - self.world.tolerance, 0.0)

    def respond(self, slates: Slates) -> Response:
        world, stock, users, items = self.world, self.world.stock, self.users, slates.items
        draws = self.rng.random((len(self.time), world.page_size))[users]
        probs = self.click_probs(items) * world.attention ** np.arange(world.page_size)
        clicked = draws < probs
        feedback = np.select([draws < probs * stock.purchase_probs[items], clicked], [PURCHASE, CLICK], SKIP)
        self._feel(items, clicked)
        self._stay_or_leave()
        return Response(feedback=feedback)

    def _by_category(self, items: Ints, counted: Mask) -> Floats:
        one_hot = np.eye(self.world.categories)[self.world.stock.category[items]]
        return np.asarray(np.einsum("us,usc->uc", counted, one_hot))

    def _feel(self, items: Ints, clicked: Mask) -> None:
        world, stock, users = self.world, self.world.stock, self.users
        by_category = self._by_category(items, clicked)
        self.clicks[users] += by_category
        self.fatigue[users] = world.fatigue_memory * self.fatigue[users] + by_category
        felt = (clicked * stock.satisfaction[items]).sum(axis=1)
        self.mood[users] = world.mood_memory * self.mood[users] + felt
        self.urge = self.rng.normal(size=len(self.time))

    def _stay_or_leave(self, annoyance: Floats | float = 0.0) -> None:
        world, users, session = self.world, self.users, self.session[self.users]
        leave_logits = world.leave_base - world.mood_effect * self.mood[users] + annoyance
        leave_logits += world.boredom_leaving * self.overload().sum(axis=1)
        self.patience[users, session] -= np.logaddexp(0.0, leave_logits)  # -log(chance of staying)
        self.time[users] += PAGE_MS
        too_long = self.time[users] - self.starts[users, session] >= MOST_PAGES * PAGE_MS
        left = users[(self.patience[users, session] < 0) | too_long]
        self._end_session(left)
        self.session[left] += 1
        returning = left[self.session[left] < self.visits[left]]
        self.time[returning] = self.starts[returning, self.session[returning]]
        self.users = users[self.session[users] < self.visits[users]]

    def _end_session(self, left: Ints) -> None:
        self.mood[left] = self.fatigue[left] = 0.0


def best_items(crowd: Crowd, scores: Floats) -> Slates:
    """Fill each page with the eligible items of highest score [users, items], best first."""
    scores = np.where(eligible(crowd), scores, -np.inf)
    size = crowd.catalogue.page_size
    items = np.argpartition(-scores, np.arange(size), axis=1)[:, :size]
    return Slates(np.where(np.take_along_axis(scores, items, axis=1) > -np.inf, items, EMPTY))
