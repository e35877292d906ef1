"""The base of every schema."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """An immutable record in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)
