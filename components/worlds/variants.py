"""Named storefronts. Published figures rest on these settings: add a variant rather than change one."""

from dataclasses import replace

from slatewise.components.worlds.marketplace import Marketplace
from slatewise.components.worlds.storefront import Storefront

_PLAIN = Storefront(users=4000, bait_share=0.0, mood_effect=0.0, boredom=0.0, boredom_leaving=0.0)

WORLDS: dict[str, Storefront] = {
    "default": Storefront(),
    "boredom": replace(
        _PLAIN, seed=1, repeats="allow", click_base=-2.2, favourites=3, taste=1.8, leave_base=-3.0,
        boredom=0.3, boredom_leaving=1.0, users=2500,
    ),
    "clickbait": replace(_PLAIN, seed=2, bait_share=0.25, bait_lure=1.5, bait_regret=1.0, mood_effect=1.2),
    "churn": Storefront(users=4000, seed=3, item_days=10),
    "no_effect": replace(
        _PLAIN, seed=4, users=1000, days=1, click_base=-1.5, taste=0.0, appeal_spread=0.0,
        purchase_spread=0.0, user_spread=0.8,
    ),
    "small": Storefront(users=150),
    "no_exploration": Storefront(
        users=4000, seed=5, repeats="allow", logging_noise=0.02, logging_random=0.002
    ),
    "confounded": Storefront(users=4000, seed=6, urge_spread=1.2, logging_insight=2.5),
    "holdout": Storefront(
        users=3000, seed=7, items=450, categories=12, page_size=6, purchase_reward=5.0, return_chance=0.5,
        click_base=-2.6, attention=0.75, favourites=3, taste=2.0, appeal_spread=0.6, user_spread=0.5,
        bait_share=0.12, bait_lure=2.0, bait_regret=0.9, leave_base=-2.0, mood_effect=0.8, mood_memory=0.7,
        tolerance=2.5, fatigue_memory=0.85, boredom=0.9, boredom_leaving=0.4, logging_noise=0.8,
        logging_random=0.1,
    ),
    "marketplace": Marketplace(),
}  # fmt: skip
