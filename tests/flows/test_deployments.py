import pytest

from slatewise.data_contracts.config import Config
from slatewise.data_contracts.errors import InputError
from slatewise.flows import deployments
from slatewise.flows.project import Order


def test_a_wrong_schedule_is_named(tmp_path):
    config = Config.model_validate({"logs": {"path": "logs"}, "orchestration": {"schedule": "nightly"}})
    with pytest.raises(InputError, match="cron line"):
        deployments.definition(Order(config, tmp_path))
