"""Hand-written users, against which a policy's true return can be measured."""

from slatewise.components.worlds.logs import write_config, write_log
from slatewise.components.worlds.marketplace import Marketplace
from slatewise.components.worlds.returns import true_return
from slatewise.components.worlds.storefront import Storefront
from slatewise.components.worlds.variants import WORLDS

__all__ = ["WORLDS", "Marketplace", "Storefront", "true_return", "write_config", "write_log"]
