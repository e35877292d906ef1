"""The manifest of a bundle, and the tensors of its graph."""

from typing import Literal

from slatewise.data_contracts.base import Repeats, Schema

POLICY_FILE = "policy.onnx"
MANIFEST_FILE = "manifest.json"


class TensorSpec(Schema):
    dtype: Literal["string", "int64", "float32"]
    shape: list[str]
    meaning: str


def _tensor(dtype: Literal["string", "int64", "float32"], shape: str, meaning: str) -> TensorSpec:
    return TensorSpec(dtype=dtype, shape=shape.split(), meaning=meaning)


# Every dimension but `batch`, `size` and the two context widths may be 0. Text is padded with "".
INPUTS = {
    "history_item": _tensor("string", "batch history", "Items shown, oldest first, padded at the end."),
    "history_category": _tensor("string", "batch history", "Main category; read for unknown items only."),
    "history_feedback": _tensor("string", "batch history", "Feedback names; an unknown one is a skip."),
    "history_scenario": _tensor("string", "batch history", "The surface of each row."),
    "history_page": _tensor("int64", "batch history", "The row's page, counted from 0 with no holes."),
    "history_slot": _tensor("int64", "batch history", "The row's slot on its page, from 0."),
    "history_time": _tensor("int64", "batch history", "When the page was shown, UTC epoch milliseconds."),
    "history_is_ad": _tensor("int64", "batch history", "1 where the row was an ad, else 0."),
    "memory": _tensor("float32", "batch memory", "Width 0, or `next_memory` of the rows before these."),
    "candidate_item": _tensor("string", "batch candidates", "Width 0 offers the bundle's catalogue."),
    "candidate_category": _tensor("string", "batch candidates", "Read for unknown items only."),
    "exclude": _tensor("string", "batch excluded", "Items that must not be shown."),
    "ad_item": _tensor("string", "batch ads", "The ads on offer; one of them may be shown."),
    "ad_bid": _tensor("float32", "batch ads", "Their bids, in the unit of the log's `bid`."),
    "scenario": _tensor("string", "batch", "The surface being filled."),
    "context_text": _tensor("string", "batch text", "In the order of the manifest's `context_text`."),
    "context_numbers": _tensor("float32", "batch numbers", "As `context_numbers`; NaN where missing."),
    "time": _tensor("int64", "batch", "Now, in UTC epoch milliseconds."),
    "explore": _tensor("float32", "batch", "The chance that a slot gets a uniformly drawn eligible item."),
    "random": _tensor("float32", "batch size 2", "Uniform draws in [0, 1); `size` sets the page's length."),
    "ad_random": _tensor("float32", "batch 2", "Uniform draws in [0, 1), to explore ads."),
}
OUTPUTS = {
    "items": _tensor("string", "batch size", 'The page in slot order; "" where candidates ran out.'),
    "propensities": _tensor("float32", "batch size", "Each item's chance, given the earlier slots."),
    "ad": _tensor("string", "batch", 'The ad to insert, or "" for none.'),
    "ad_slot": _tensor("int64", "batch", "Its slot, from 0; items from there on move down by one."),
    "ad_propensity": _tensor("float32", "batch", "The chance of this ad in this slot, or of no ad."),
    "next_memory": _tensor("float32", "batch state", "The encoded history, to continue from later."),
}


class Manifest(Schema):
    """All that a client needs besides `policy.onnx`."""

    format_version: Literal[1] = 1
    version: str  # the agent's name and the start of `sha256`; logs carry it as `policy_version`
    agent: str
    sha256: str  # of `policy.onnx`
    page_size: int
    page_columns: int
    places_ads: bool = False
    repeats: Repeats
    session_gap_ms: int
    rewards: dict[str, float]
    scenarios: list[str]
    context_text: list[str]
    context_numbers: list[str]
    item_ids: list[str]  # the items that the policy knows
    inputs: dict[str, TensorSpec] = INPUTS
    outputs: dict[str, TensorSpec] = OUTPUTS
