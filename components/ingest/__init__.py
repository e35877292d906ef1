"""From a team's files to one typed table, with every row accounted for."""

from slatewise.components.ingest.erasure import erase_user
from slatewise.components.ingest.proposal import Proposal, propose_config, resolve_config
from slatewise.components.ingest.run import ingest
from slatewise.data_contracts.ingested import Ingested

__all__ = ["Ingested", "Proposal", "erase_user", "ingest", "propose_config", "resolve_config"]
