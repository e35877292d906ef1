"""The schema of `slatewise.yaml`."""

from slatewise.data_contracts.config.data import DataConfig
from slatewise.data_contracts.config.learning import LearningConfig
from slatewise.data_contracts.config.operations import OperationsConfig


class Config(DataConfig, LearningConfig, OperationsConfig):
    """Everything that one run needs to know."""
