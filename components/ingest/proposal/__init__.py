"""A config for a log that has none: what is clear is mapped and said, and what is not is named."""

from slatewise.components.ingest.proposal.draft import Proposal
from slatewise.components.ingest.proposal.propose import propose_config, resolve_config

__all__ = ["Proposal", "propose_config", "resolve_config"]
