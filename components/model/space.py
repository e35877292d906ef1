"""What a model was built for: the log's vocabularies and scales."""

from typing import Literal

from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.trajectories import LogSpec

MAX_GROUPS = 32
MAX_SCENARIOS = 16
MAX_SLOTS = 64
LARGE = 2**14  # a vocabulary with more names is trained row by row, and such a catalogue is shortlisted


class Space(Schema):
    """Saved beside the weights, so that they can be matched by name to a later log."""

    format_version: Literal[1] = 1
    log: LogSpec
    item_ids: list[str]
    horizon: int  # pages in the longest sessions that the log shows more than rarely
    gap_range_ms: tuple[int, int]  # the shortest and longest time between a user's pages
    pace_ms: int  # the usual time between pages of one session
    end_ms: int
    ads: bool = False  # the log has some
    revenue: bool = False  # and they earned something
    value_scale: float = 0.0  # the usual size of `value`; 0 where the log has none
    skips: bool = True  # False keeps skipped items out of the state

    @property
    def large(self) -> bool:
        return len(self.item_ids) > LARGE

    @property
    def groups(self) -> int:
        """Categories with counts of their own; rarer ones share index 0."""
        return min(len(self.log.categories), MAX_GROUPS)

    @property
    def surfaces(self) -> int:
        """Scenarios with counts of their own; rarer ones share index 0."""
        return min(len(self.log.scenarios), MAX_SCENARIOS)

    @property
    def several_scenarios(self) -> bool:
        return len(self.log.scenarios) > 2

    @property
    def slots(self) -> int:
        """On a page with its ad."""
        return self.log.page_size + self.ads
