"""Versions of the policy: publishing, promotion, rollback and delivery."""

from slatewise.components.registry.canary import CanaryReview
from slatewise.components.registry.registry import Outcome, Registry
from slatewise.components.registry.state import Release, Status

__all__ = ["CanaryReview", "Outcome", "Registry", "Release", "Status"]
