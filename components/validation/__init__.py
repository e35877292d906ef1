"""Checks that stop a run before it trains on broken data."""

from slatewise.components.validation.run import ContractError, validate

__all__ = ["ContractError", "validate"]
