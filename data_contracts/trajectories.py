"""The trajectory format: flat memory-mapped arrays with offsets, one `.npy` file each.

Rows are ordered by user, then page (by time), then slot. Times are UTC epoch milliseconds.
In every vocabulary, index 0 stands for "missing or unknown" and its name is the empty string.
"""

import json
from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from slatewise.data_contracts.base import Objective, Repeats, Schema

NO_END = 2**62  # the `item_until` of an item that never expires


class Split(IntEnum):
    """What a user is for, by a stable hash of the id: 80%, 8% and 12% of users."""

    TRAIN = 0
    SELECT = 1
    GATE = 2


class Origin(IntEnum):
    """Where a row came from."""

    SHOWN = 0
    ORGANIC = 1  # an event with no impression: it enters history and is never a target
    SAMPLED = 2  # a skip drawn for a log of positives: it is a target and never enters history


class Ending(IntEnum):
    """What followed a page."""

    STAYED = 0
    LEFT = 1
    CENSORED = 2  # the log ended, or an excluded range began, too soon to tell


class Features(Schema):
    """Named input columns. Numbers are raw, with NaN where missing."""

    text: dict[str, list[str]] = {}  # name -> vocabulary, commonest first after index 0
    numbers: list[str] = []


class LogSpec(Schema):
    """What the arrays' indices mean, and what the log showed about the product."""

    format_version: Literal[1] = 1
    rewards: dict[str, float]  # feedback name -> reward, in index order; `skip` is first
    leave_reward: float = 0.0
    objective: Objective = Objective()
    page_size: int  # without the ad
    page_columns: int = 1
    repeats: Repeats
    session_gap_ms: int
    positives_only: bool = False
    categories: list[str]  # commonest first after index 0
    scenarios: list[str]  # commonest first after index 0
    policy_versions: list[str]
    item_features: Features = Features()
    context_features: Features = Features()  # user features too: requests send both as `context`


@dataclass(frozen=True)
class Trajectories:
    """R rows on P pages of U users, over I items (index 0 included)."""

    spec: LogSpec
    item_ids: list[str]  # [I]

    row_item: NDArray[np.int32]  # [R]
    row_feedback: NDArray[np.int8]  # [R] index into `spec.rewards`
    # What histories use: the feedback known before the user's next page at a later instant.
    row_early_feedback: NDArray[np.int8]  # [R]
    row_slot: NDArray[np.int16]  # [R] from 0; 0 throughout where the log has no positions
    row_origin: NDArray[np.int8]  # [R] `Origin`
    row_propensity: NDArray[np.float32]  # [R] NaN where not logged
    row_value: NDArray[np.float32]  # [R] NaN where not logged
    row_is_ad: NDArray[np.bool_]  # [R]
    row_bid: NDArray[np.float32]  # [R] NaN where not logged
    row_revenue: NDArray[np.float32]  # [R] NaN where not logged

    page_offsets: NDArray[np.int64]  # [P + 1] into rows
    page_time: NDArray[np.int64]  # [P]
    page_tied: NDArray[np.bool_]  # [P] at the same instant as the user's previous page, order unknown
    page_starts_session: NDArray[np.bool_]  # [P]
    page_ending: NDArray[np.int8]  # [P] `Ending`
    page_scenario: NDArray[np.int32]  # [P]
    page_policy: NDArray[np.int32]  # [P] index into `spec.policy_versions`
    page_text: NDArray[np.int32]  # [P, text context features]
    page_numbers: NDArray[np.float32]  # [P, numeric context features]

    user_offsets: NDArray[np.int64]  # [U + 1] into pages
    user_split: NDArray[np.int8]  # [U] `Split`

    item_categories: NDArray[np.int32]  # [I, 3] as listed, main one first, padded with 0
    item_text: NDArray[np.int32]  # [I, text item features]
    item_numbers: NDArray[np.float32]  # [I, numeric item features]
    # An item is eligible at time t when from <= t <= until: the given dates, otherwise the span in
    # which it was recently shown. Index 0 and ads are never eligible.
    item_from: NDArray[np.int64]  # [I]
    item_until: NDArray[np.int64]  # [I]

    def reward_parts(self, rows: NDArray[np.int64] | slice = slice(None)) -> dict[str, NDArray[np.float64]]:
        """What rows earned under the objective. An ad earns its revenue alone; a missing number is 0."""
        objective, is_ad = self.spec.objective, self.row_is_ad[rows]
        rewards = np.array(list(self.spec.rewards.values()))
        return {
            "feedback": rewards[self.row_feedback[rows]] * ~is_ad,
            "value": np.nan_to_num(self.row_value[rows]) * (objective.value * ~is_ad),
            "revenue": np.nan_to_num(self.row_revenue[rows]) * (objective.revenue * is_ad),
        }

    def reward(self, rows: NDArray[np.int64] | slice = slice(None)) -> NDArray[np.float64]:
        total: NDArray[np.float64] = np.sum(list(self.reward_parts(rows).values()), axis=0)
        return total

    @classmethod
    def array_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.name not in ("spec", "item_ids")]

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            spec=LogSpec.model_validate_json((folder / "spec.json").read_bytes()),
            item_ids=json.loads((folder / "item_ids.json").read_bytes()),
            **{name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in cls.array_names()},
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "spec.json").write_text(self.spec.model_dump_json(), encoding="utf-8")
        (folder / "item_ids.json").write_text(json.dumps(self.item_ids), encoding="utf-8")
        for name in self.array_names():
            np.save(folder / f"{name}.npy", getattr(self, name))
