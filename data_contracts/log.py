"""The columns of logs and of the tables beside them, after mapping."""

from typing import Literal

Kind = Literal["id", "text", "time", "integer", "number", "flag", "list"]

SKIP = "skip"

LOG_COLUMNS: dict[str, Kind] = {
    "user_id": "id",
    "item_id": "id",
    "timestamp": "time",
    "feedback": "text",
    "session_id": "id",
    "request_id": "id",
    "position": "integer",
    "sequence": "number",  # orders a user's rows that share a timestamp
    "scenario": "text",
    "category": "list",
    "value": "number",
    "is_ad": "flag",
    "bid": "number",
    "revenue": "number",
    "policy_version": "text",
    "propensity": "number",
}
ITEM_COLUMNS: dict[str, Kind] = {
    "item_id": "id",
    "category": "list",
    "available_from": "time",
    "available_until": "time",
}
USER_COLUMNS: dict[str, Kind] = {"user_id": "id"}


def feature_column(name: str) -> str:
    """Where a feature is stored, clear of every column of our own."""
    return f"feature_{name}"
