"""The largest logs that can be trained on. `docs/limits.md` gives the reasons."""

from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.trajectories import Trajectories

MAX_ROWS = 50_000_000
MAX_ITEMS = 2_000_000
MAX_CATEGORIES = 100_000

_SHORTER = "Train on less with `logs.window_days` or `logs.exclude`"


def check_limits(data: Trajectories) -> None:
    for count, limit, what, advice in (
        (len(data.row_item), MAX_ROWS, "rows", f"{_SHORTER}, or on a sample of whole users"),
        (len(data.item_ids) - 1, MAX_ITEMS, "items", f"{_SHORTER}, and drop retired items from `items`"),
        (len(data.spec.categories) - 1, MAX_CATEGORIES, "categories", "Map `category` to a coarser column"),
    ):
        if count > limit:
            raise InputError(
                f"The log has {count:,} {what}, and the limit for training is {limit:,}. {advice}."
            )
