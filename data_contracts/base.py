"""The base of every schema."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

Repeats = Literal["allow", "not_in_session", "never"]


class Schema(BaseModel):
    """An immutable record in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Objective(Schema):
    """What counts besides feedback rewards. Every agent is trained and judged on the same sum."""

    value: FiniteFloat = Field(default=0.0, description="The reward per unit of the `value` column.")
    revenue: FiniteFloat = Field(default=1.0, ge=0, description="The reward per unit of ad revenue.")
    discount: float = Field(default=1.0, gt=0, le=1, description="Per page of a session.")
