"""A marketplace oracle that sees the users' hidden state, and can be made to ignore one effect at a time."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from slatewise.components.worlds.interface import EMPTY, Slates
from slatewise.components.worlds.marketplace import HABIT
from slatewise.components.worlds.policies import eligible

PAGE_WORTH = 6.0  # roughly a page's reward, which is also what one logit of leaving costs
DETAIL_WORTH = 10.0  # of opening a detail page
HABIT_WORTH = 0.8  # of a habit-forming click, per logit of `habit_effect`


@dataclass(frozen=True)
class Oracle:
    """A heuristic, so the optimum is higher still. Each field says whether it heeds an effect."""

    layout: bool = True
    skips: bool = True
    staying: bool = True  # clickbait and boredom
    detail: bool = True
    value: bool = True
    returns: bool = False  # costs reward per session, and gains reward per user
    ads: str = "none"  # or "choosy", "best paying" or "top slot"

    def __call__(self, crowd, rng):
        slates = Slates(self._items(crowd))
        return slates if self.ads == "none" or not crowd.world.ad_count else self._with_ad(crowd, slates)

    def _worth(self, crowd):
        """[users, items]: of a click."""
        world, users, category = crowd.world, crowd.users, crowd.world.stock.category
        price = world.prices if self.value else world.prices.mean()
        order = world.purchase_reward - 1 + world.value_weight * price
        worth = 1 + world.purchase_probs[crowd.scenario[users]] * order
        worth += self.detail * DETAIL_WORTH * world.depth[category] * 0.6  # another click may open it anyway
        bored = np.clip(world.fatigue_memory * crowd.fatigue[users] + 1 - world.tolerance, 0, 1)[:, category]
        stay = 1.5 * world.mood_effect * world.stock.satisfaction - 2 * world.boredom_leaving * bored
        worth += self.staying * PAGE_WORTH * stay
        forming = (world.kinds[category] == HABIT) & (crowd.habit[users, None] < 1.5 * world.habit_clicks)
        return worth + self.returns * HABIT_WORTH * world.habit_effect * forming

    def _items(self, crowd):
        """Fill the positions from the most seen to the least."""
        world, rows, category = crowd.world, np.arange(len(crowd.users)), crowd.world.stock.category
        size, worth, allowed = world.page_size, self._worth(crowd), eligible(crowd)
        interest = crowd.interest() + (not self.skips) * world.skip_wear * crowd.wear[crowd.users]
        logits = interest[:, category] + world.stock.appeal
        skip_cost = 0.5 * PAGE_WORTH * world.skip_wear * expit(crowd.taste[crowd.users])[:, category] ** 2
        page = np.full((len(rows), size), EMPTY)
        placed = np.zeros((size, len(rows), world.categories))
        stakes = np.zeros_like(placed)  # what the item in each position is expected to earn
        for slot in np.argsort(-world.seen[:size]) if self.layout else range(size):
            near, crowding = world.adjacent[slot, :size], self.layout * world.crowding
            probs = expit(logits - crowding * placed[near].sum(axis=0)[:, category])
            probs *= world.seen[slot] if self.layout else world.seen[:size].mean()
            harm = 0.4 * crowding * stakes[near].sum(axis=0)[:, category]
            harm += self.skips * (1 - probs) * skip_cost
            item = page[:, slot] = np.where(allowed, probs * worth - harm, -np.inf).argmax(axis=1)
            allowed[rows, item] = False
            placed[slot, rows, category[item]] = 1
            stakes[slot, rows, category[item]] = (probs * worth)[rows, item]
        return page

    def _with_ad(self, crowd, slates):
        world, ads, rows = crowd.world, crowd.offers().ads, np.arange(len(crowd.users))
        gain = (expit(world.ads.appeal[ads]) * crowd.click_prices())[:, :, None] * world.seen
        if self.ads != "best paying":
            worth = np.take_along_axis(self._worth(crowd), slates.items, axis=1)
            pages = [
                replace(slates, ad=ads[:, 0], ad_slot=0 * rows + slot) for slot in range(len(world.seen))
            ]
            organic = np.stack([(crowd.page_probs(page) * worth).sum(axis=1) for page in pages], axis=1)
            annoyance = (world.ads.annoyance[ads] * crowd.irritability()[:, None])[
                :, :, None
            ] * world.intrusion
            gain += (organic - organic[:, -1:])[:, None] - 1.3 * PAGE_WORTH * np.expm1(annoyance)
            gain -= 0.5 * world.ad_fatigue
        if self.ads == "top slot":
            gain = gain[:, :, :1]
        offer, slot = np.divmod(gain.reshape(len(rows), -1).argmax(axis=1), gain.shape[2])
        return replace(
            slates, ad=np.where(gain[rows, offer, slot] > 0, ads[rows, offer], EMPTY), ad_slot=slot
        )


ORACLES = {"greedy oracle": Oracle(staying=False, detail=False), "far-sighted oracle": Oracle(ads="choosy")}
VARIATIONS = {
    "oracle": Oracle(),
    "oracle without layout": Oracle(layout=False),
    "oracle without skips": Oracle(skips=False),
    "oracle without clickbait and boredom": Oracle(staying=False),
    "oracle without detail pages": Oracle(detail=False),
    "oracle without values": Oracle(value=False),
    "oracle with returns": Oracle(returns=True),
    "oracle with choosy ads": Oracle(ads="choosy"),
    "oracle with the best-paying ad": Oracle(ads="best paying"),
    "oracle with ads at the top": Oracle(ads="top slot"),
}
