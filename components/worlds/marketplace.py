"""A storefront with a grid, skips that wear, habits, detail pages, order values and ads."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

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
    Offers,
    Response,
    Slates,
)
from slatewise.components.worlds.storefront import CLICK, MOST_PAGES, PURCHASE, SKIP, Shoppers, Storefront
from slatewise.data_contracts.base import Objective

HOME, DETAIL = range(2)
PLAIN, DEEP, HABIT = range(3)  # the kind of category `c` is `c % 3`
COLUMNS = 2
GRID_ATTENTION = np.array([0.5, 0.2, 0.3, 1.0, 0.65, 0.4, 0.2])  # by displayed position, row by row
MOST_SESSIONS = 12  # in a period
HOUR_MS = 3_600_000


@dataclass(frozen=True)
class Ads:
    """What no recommender is told about each ad."""

    appeal: Floats  # its click logit, if seen
    annoyance: Floats
    usual_bid: Floats


@dataclass(frozen=True)
class Marketplace(Storefront):
    """Unless stated, an effect is in logits and 0 turns it off. `return_chance` holds with no habit."""

    users: int = 6000
    seed: int = 8
    categories: int = 9
    page_size: int = 6  # `GRID_ATTENTION` has room for no more
    return_chance: float = 0.25
    click_base: float = -2.2
    favourites: int = 3
    taste: float = 2.2
    appeal_spread: float = 0.6
    bait_share: float = 0.15
    bait_lure: float = 1.0
    leave_base: float = -2.0
    mood_effect: float = 0.4
    tolerance: float = 3.5
    boredom: float = 0.2
    boredom_leaving: float = 0.2

    hot_spots: float = 1.0  # the share of attention that follows the grid's pattern, not reading order
    crowding: float = 0.7  # on a click, per item of the same category beside, above or below

    skip_wear: float = 0.25  # on clicks in a category, per recent skip in it
    wear_memory: float = 0.7  # share kept from page to page

    habit_effect: float = 4.0  # on coming back, at full habit
    habit_haste: float = 1.2  # full habit divides the time away by exp of this
    habit_clicks: float = 6.0  # recent clicks in habit-forming categories that make a full habit
    habit_memory: float = 0.9  # share kept from page to page, across sessions too
    habit_cost: float = 0.4  # on clicks in those categories
    hours_away: float = 30.0  # the median with no habit

    detail_chance: float = 0.9  # that a click in a deep category opens a detail page; 0 leaves home alone
    shallow_share: float = 0.04  # of that chance, in other categories
    deep_cost: float = 0.8  # on clicks in deep categories
    detail_clicks: float = 1.4  # on every click on a detail page
    detail_interest: float = 0.6  # on clicks in the category that opened the page
    detail_purchases: float = 2.8  # on a purchase, given a click

    order_value: float = 40.0  # the median item's
    value_weight: float = 0.05  # reward per unit of value

    ad_count: int = 24
    ad_offers: int = 4  # with each request
    bid: float = 11.0  # the median
    reserve_share: float = 0.5  # of its own bid, which the lowest bidder pays
    ad_annoyance: float = 0.35  # on leaving, for the median ad in a position of intrusion 1
    ad_fatigue: float = 0.5  # each recent ad adds this share to the annoyance
    ad_memory: float = 0.6  # share kept from page to page
    logging_ads: float = 0.5  # share of the logging policy's pages with an ad

    @cached_property
    def catalogue(self) -> Catalogue:
        return replace(
            super().catalogue,
            columns=COLUMNS,
            scenarios=("home", "detail"),
            ads=self.ad_count,
            objective=Objective(value=self.value_weight, revenue=1.0),
        )

    @cached_property
    def kinds(self) -> Ints:
        return np.arange(self.categories) % 3

    @cached_property
    def prices(self) -> Floats:
        rng = np.random.default_rng([self.seed, 1])
        return np.round(self.order_value * rng.lognormal(sigma=0.8, size=len(self.stock.category)), 2)

    @cached_property
    def ads(self) -> Ads:
        """Those who bid more tend to annoy more."""
        appeal, rudeness, wealth = np.random.default_rng([self.seed, 2]).normal(size=(3, self.ad_count))
        return Ads(
            appeal=-0.8 + 0.6 * appeal,
            annoyance=self.ad_annoyance * np.minimum(np.exp(1.1 * rudeness), 5.0),
            usual_bid=self.bid * np.exp(0.2 * rudeness + 0.25 * wealth),
        )

    @cached_property
    def seen(self) -> Floats:
        """[positions]: the chance that each is seen."""
        in_order = self.attention ** np.arange(self.page_size + 1)
        return np.asarray(self.hot_spots * GRID_ATTENTION[: len(in_order)] + (1 - self.hot_spots) * in_order)

    @cached_property
    def intrusion(self) -> Floats:
        """[positions]: an ad annoys more where it is early or prominent."""
        return 0.9 * 0.7 ** np.arange(len(self.seen)) + 1.3 * self.seen**2

    @cached_property
    def adjacent(self) -> Mask:
        """[positions, positions]"""
        row, column = np.divmod(np.arange(len(self.seen)), COLUMNS)
        return np.equal(abs(row[:, None] - row) + abs(column[:, None] - column), 1)

    @cached_property
    def depth(self) -> Floats:
        """[categories]: the chance that a click opens a detail page."""
        return self.detail_chance * np.where(self.kinds == DEEP, 1.0, self.shallow_share)

    @cached_property
    def purchase_probs(self) -> Floats:
        """[scenarios, items], given a click."""
        return np.asarray(
            expit(logit(self.stock.purchase_probs) + np.array([[0.0], [self.detail_purchases]]))
        )

    def crowd(self, users: int, period: int, rng: np.random.Generator) -> "Customers":
        return Customers(self, users, period, rng)

    def _rank_by_reputation(self, crowd: Crowd, rng: np.random.Generator) -> Slates:
        """Some pages also get a random ad: half of them at the top, and the rest anywhere."""
        slates, offered, count = super()._rank_by_reputation(crowd, rng), crowd.offers().ads, len(crowd.users)
        if not offered.size:
            return slates
        ad = np.where(rng.random(count) < self.logging_ads, offered[:, 0], EMPTY)  # offers are shuffled
        slot = np.where(rng.random(count) < 0.5, 0, rng.integers(self.page_size + 1, size=count))
        return replace(slates, ad=ad, ad_slot=slot)


class Customers(Shoppers):
    """Visitors to a marketplace. As in a storefront, no random number depends on what is shown."""

    world: Marketplace

    def __init__(self, world: Marketplace, users: int, period: int, rng: np.random.Generator) -> None:
        self.closing = EPOCH_MS + (period + 1) * world.days * DAY_MS - MOST_PAGES * PAGE_MS
        super().__init__(world, users, period, rng)
        self.reluctance = rng.logistic(size=self.starts.shape)  # to come back after each session
        self.delay = rng.lognormal(sigma=0.7, size=self.starts.shape)
        self.wear = np.zeros_like(self.taste)
        self.habit, self.recent_ads = np.zeros((2, users))
        self.opened_by = np.zeros(users, dtype=np.int64)  # the category that led to the detail page
        self._draw_offers()

    def _plan_visits(self, users: int, period: int) -> tuple[Ints, Ints]:
        """The first alone. `_end_session` adds the others."""
        opening = EPOCH_MS + period * self.world.days * DAY_MS
        starts = np.zeros((users, MOST_SESSIONS), dtype=np.int64)
        starts[:, 0] = opening + 1000 * self.rng.integers((self.closing - opening) // 1000, size=users)
        return np.ones(users, dtype=np.int64), starts

    def _draw_offers(self) -> None:
        world = self.world
        ads = self.rng.random((len(self.time), world.ad_count)).argsort(axis=1)[:, : world.ad_offers]
        bids = world.ads.usual_bid[ads] * self.rng.lognormal(sigma=0.2, size=ads.shape)
        self._offers = Offers(ads, bids.round(2))

    def offers(self) -> Offers:
        return Offers(self._offers.ads[self.users], self._offers.bids[self.users])

    def click_prices(self) -> Floats:
        """[users, offers]: a click costs the next bid below the ad's own, and no less than the reserve."""
        bids = self.offers().bids
        below = np.where(bids[:, None, :] < bids[:, :, None], bids[:, None, :], 0.0).max(axis=2, initial=0.0)
        return np.asarray(np.maximum(below, self.world.reserve_share * bids))

    def irritability(self) -> Floats:
        """[users]: what ad fatigue multiplies annoyance by."""
        return 1 + self.world.ad_fatigue * self.recent_ads[self.users]

    def interest(self) -> Floats:
        world, users = self.world, self.users
        related = self.opened_by[users, None] == np.arange(world.categories)
        on_detail = self.scenario[users, None] == DETAIL
        shift: Floats = on_detail * (world.detail_clicks + world.detail_interest * related)
        shift -= world.deep_cost * (world.kinds == DEEP)
        shift -= world.habit_cost * (world.kinds == HABIT) + world.skip_wear * self.wear[users]
        return super().interest() + shift

    def page_probs(self, slates: Slates) -> Floats:
        """[users, size]: the chance of a click on each item, where it is displayed."""
        world, items, positions = self.world, slates.items, slates.positions()
        category = world.stock.category[items]
        alike = (category[:, :, None] == category[:, None, :]) & (items != EMPTY)[:, None, :]
        rivals = (alike & world.adjacent[positions[:, :, None], positions[:, None, :]]).sum(axis=2)
        return self.click_probs(items, -world.crowding * rivals) * world.seen[positions]

    def respond(self, slates: Slates) -> Response:
        world, users, items = self.world, self.users, slates.items
        draws, opens = self.rng.random((2, len(self.time), world.page_size))[:, users]
        probs = self.page_probs(slates)
        clicked = draws < probs
        bought = draws < probs * world.purchase_probs[self.scenario[users, None], items]
        response = Response(
            feedback=np.select([bought, clicked], [PURCHASE, CLICK], SKIP), value=bought * world.prices[items]
        )
        response, annoyance = self._meet_ads(slates, response)

        category = world.stock.category[items]
        skipped = self._by_category(items, ~clicked & (items != EMPTY))
        self.wear[users] = world.wear_memory * self.wear[users] + skipped
        formed = (clicked & (world.kinds[category] == HABIT)).sum(axis=1)
        self.habit[users] = world.habit_memory * self.habit[users] + formed
        opened = clicked & (opens < world.depth[category])
        self.scenario[users] = np.where(opened.any(axis=1), DETAIL, HOME)
        self.opened_by[users] = category[np.arange(len(users)), opened.argmax(axis=1)]
        self._feel(items, clicked)
        self._stay_or_leave(annoyance)
        self._draw_offers()
        return response

    def _meet_ads(self, slates: Slates, response: Response) -> tuple[Response, Floats]:
        """Add what came of the ads to the response. Also return what they add to the logit of leaving."""
        world, users, offers = self.world, self.users, self.offers()
        ad, slot = slates.ads()
        chosen = offers.ads == ad[:, None]
        if ((ad != EMPTY) & (~chosen.any(axis=1) | (slot < 0))).any():
            raise ValueError("A page has an ad that was not on offer, or a slot below 0.")

        def of_chosen(by_offer: Floats) -> Floats:
            return np.asarray(np.sum(by_offer, axis=1, where=chosen))

        probs = of_chosen(expit(world.ads.appeal[offers.ads])) * world.seen[slot]
        clicked = self.rng.random(len(self.time))[users] < probs
        annoyance = of_chosen(world.ads.annoyance[offers.ads]) * world.intrusion[slot] * self.irritability()
        self.recent_ads[users] = world.ad_memory * self.recent_ads[users] + (ad != EMPTY)
        feedback, revenue = np.where(clicked, CLICK, SKIP), clicked * of_chosen(self.click_prices())
        return replace(response, ad_feedback=feedback, bid=of_chosen(offers.bids), revenue=revenue), annoyance

    def _end_session(self, left: Ints) -> None:
        super()._end_session(left)
        self.wear[left] = self.recent_ads[left] = 0.0
        self.scenario[left] = HOME
        world, session = self.world, self.session[left]
        habit = np.minimum(self.habit[left] / world.habit_clicks, 1.0)
        willing = self.reluctance[left, session] < logit(world.return_chance) + world.habit_effect * habit
        hours = 1 + world.hours_away * self.delay[left, session] * np.exp(-world.habit_haste * habit)
        start = self.time[left] + (hours * HOUR_MS).astype(np.int64) // 1000 * 1000
        back = willing & (start < self.closing) & (session + 1 < MOST_SESSIONS)
        self.visits[left[back]] += 1
        self.starts[left[back], session[back] + 1] = start[back]
