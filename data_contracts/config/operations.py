"""Settings for scheduling, release and retention."""

from slatewise.data_contracts.base import Schema


class OperationsConfig(Schema):
    """The top-level keys read by the flows."""
