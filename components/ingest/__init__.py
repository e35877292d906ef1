"""From a team's files to one typed table, with every row accounted for."""

from slatewise.components.ingest.erasure import erase_user
from slatewise.components.ingest.run import ingest
from slatewise.data_contracts.ingested import Ingested

__all__ = ["Ingested", "erase_user", "ingest"]
