import pytest

from slatewise.data_contracts.config.load import parse_config
from slatewise.data_contracts.errors import InputError


def test_settings_override_a_preset_whose_side_tables_are_optional(tmp_path):
    for name in ("log_standard_pure.csv", "video_features_basic_pure.csv"):
        (tmp_path / name).touch()
    config = parse_config({"logs": {"preset": "kuairand", "path": "."}, "rewards": {"like": 9}}, tmp_path, "")
    assert config.logs.path == [str(tmp_path / "log_standard_pure.csv")]
    assert (config.rewards["like"], config.rewards["hate"]) == (9, -3)
    assert (config.users, config.features.user) == (None, [])
    assert "author_id" in config.features.item


@pytest.mark.parametrize("preset", ["otto", "kuairand"])
def test_a_table_that_the_preset_does_not_find_needs_a_path(tmp_path, preset):
    document = {"logs": {"preset": preset, "path": "."}, "items": {"columns": {"item_id": "sku"}}}
    with pytest.raises(InputError, match=r"`items\.path` is required"):
        parse_config(document, tmp_path, "")
