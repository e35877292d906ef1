"""The base of every schema."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Repeats = Literal["allow", "not_in_session", "never"]


class Schema(BaseModel):
    """An immutable record in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)
