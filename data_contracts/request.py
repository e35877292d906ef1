"""What a client sends to get a page, what it gets back, and how it reports feedback.

Requests are typed dictionaries because pydantic checks thousands of those several times faster than models.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, NotRequired

from pydantic import ConfigDict, Field, FiniteFloat, GetPydanticSchema, TypeAdapter, with_config
from pydantic_core import core_schema
from typing_extensions import TypedDict

MAX_HISTORY = 10_000
MAX_CANDIDATES = 100_000
MAX_ADS = 1_000
MAX_BID = 2**50
MAX_PAGE_SIZE = 200
MAX_CONTEXT = 200

_DATETIME = TypeAdapter(datetime).validator


@lru_cache(maxsize=1 << 16)  # the rows of a page share one time, and a user's history comes again and again
def _epoch_ms(written: str | float | datetime) -> int:
    moment: datetime = _DATETIME.validate_python(written)
    if not 1900 <= moment.year < 2200:
        raise ValueError("the year is implausible")
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)


def _one_error(expected: str) -> GetPydanticSchema:
    """Report a union's failure once, rather than once for each of its members."""
    return GetPydanticSchema(
        lambda source, schema: core_schema.custom_error_schema(
            schema(source), "wrong_kind", custom_error_message=f"Input should be {expected}"
        )
    )


# Read as epoch milliseconds. Text without an offset is UTC.
Time = Annotated[
    int,
    GetPydanticSchema(
        lambda _, schema: core_schema.no_info_after_validator_function(
            _epoch_ms, schema(str | int | float | datetime)
        )
    ),
    _one_error("a time such as 2026-03-01T10:00:00Z, or epoch seconds or milliseconds"),
]
Id = Annotated[str, Field(min_length=1, max_length=1024)]
Bid = Annotated[FiniteFloat, Field(ge=0, le=MAX_BID)]
Categories = Annotated[str | list[str] | None, _one_error("a category, or a list with the main one first")]
Context = Annotated[
    dict[Id, Annotated[str | bool | int | float | None, _one_error("text, a number, true, false or null")]],
    Field(max_length=MAX_CONTEXT),
]

_CLOSED = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


@with_config(ConfigDict(extra="ignore", coerce_numbers_to_str=True))
class HistoryRow(TypedDict):
    """A log row: one item that the user was shown. Other log columns may be present."""

    item_id: Id
    feedback: str
    timestamp: Time
    request_id: NotRequired[str | None]
    position: NotRequired[Annotated[int, Field(ge=0, le=32_767)] | None]
    scenario: NotRequired[str | None]
    category: NotRequired[Categories]
    is_ad: NotRequired[bool | None]


@with_config(_CLOSED)
class Candidate(TypedDict):
    """An item with its category, which lets the policy score one that it has never seen."""

    item_id: Id
    category: NotRequired[Categories]


@with_config(_CLOSED)
class AdCandidate(TypedDict):
    item_id: Id
    bid: Bid


Offer = Annotated[
    Id | Candidate,
    Field(union_mode="left_to_right"),
    _one_error("an item id, or an object with item_id and optionally category"),
]
_OFFERS = Field(max_length=MAX_CANDIDATES, fail_fast=True)


@with_config(_CLOSED)
class Request(TypedDict, total=False):
    """One page to fill. Without `candidates`, the policy chooses from its whole catalogue."""

    history: Annotated[list[HistoryRow], Field(max_length=MAX_HISTORY, fail_fast=True)]
    candidates: Annotated[list[Offer], _OFFERS] | None
    exclude: Annotated[list[str], _OFFERS] | None
    scenario: str | None
    context: Context | None
    size: Annotated[int, Field(ge=1, le=MAX_PAGE_SIZE)] | None
    timestamp: Time | None
    ads: Annotated[list[AdCandidate], Field(max_length=MAX_ADS, fail_fast=True)] | None
    user_id: Id | None
    session_id: Id | None


@with_config(_CLOSED)
class ServedRequest(Request, total=False):
    """A request over HTTP. `version` names a published policy; `shown: false` keeps the page unlogged."""

    version: str | None
    shown: bool


@with_config(_CLOSED)
class Slot(TypedDict):
    item_id: Id
    category: Categories
    propensity: Annotated[float, Field(ge=0, le=1)]
    is_ad: NotRequired[bool]
    bid: NotRequired[Bid]


@with_config(_CLOSED)
class Receipt(TypedDict):
    """All that is logged about one page. With `shown: false` it goes to the client instead."""

    request_id: Id
    user_id: Id | None
    session_id: Id | None
    timestamp: Time
    scenario: str | None
    policy_version: Id
    context: Context
    slots: Annotated[list[Slot], Field(max_length=MAX_PAGE_SIZE + 1)]  # as displayed, with the ad


@with_config(_CLOSED)
class Feedback(TypedDict):
    """What the user did with one item of a served page. `is_ad` tells an ad from an item of the same id."""

    request_id: Id
    item_id: Id
    feedback: Id
    value: NotRequired[FiniteFloat | None]
    revenue: NotRequired[FiniteFloat | None]
    is_ad: NotRequired[bool | None]
    timestamp: NotRequired[Time | None]


@dataclass(frozen=True, slots=True)
class Ad:
    item_id: str
    slot: int  # counted from 0; the items from this slot on move down by one
    propensity: float  # the chance of this ad in this slot


@dataclass(frozen=True, slots=True)
class Page:
    items: list[str]  # in slot order, without the ad; short when candidates run out
    propensities: list[float]  # each item's chance of its slot, given the earlier slots
    version: str
    ad: Ad | None = None


class ServedPage(TypedDict):
    """A page over HTTP. Feedback quotes its `request_id`."""

    request_id: str
    items: list[str]
    propensities: list[float]
    version: str
    ad: Ad | None
    receipt: NotRequired[Receipt]
