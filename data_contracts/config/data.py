"""Settings that say where the logs are and what they mean."""

from slatewise.data_contracts.base import Schema


class DataConfig(Schema):
    """The top-level keys read by ingest, validation and trajectories."""
