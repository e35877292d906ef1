import pytest

from slatewise.data_contracts.config.load import load_config
from slatewise.data_contracts.errors import InputError


def load(folder, text, encoding="utf-8"):
    (folder / "slatewise.yaml").write_text(text, encoding=encoding)
    return load_config(folder / "slatewise.yaml")


def test_paths_are_relative_to_the_file(tmp_path):
    config = load(
        tmp_path, "logs: {path: [a/*.csv, 's3://b/c'], served: s}\nitems: i.csv\nrelease: {export: out}"
    )
    assert config.logs.path == [f"{tmp_path}/a/*.csv", "s3://b/c"]
    assert [config.logs.served, *config.items.path, config.release.export] == [
        str(tmp_path / name) for name in ("s", "i.csv", "out")
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_ids_stay_text_and_empty_sections_are_defaults(tmp_path, encoding):
    config = load(tmp_path, "logs:\n  path: é.csv\n  exclude_users: [007, 12, no, 1_0]\npage:\n", encoding)
    assert config.logs.exclude_users == ["007", "12", "no", "1_0"]
    assert config.page.size is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no settings"),
        ("logs: a\nreward: {}", "`reward` is not a setting. Did you mean `rewards`"),
        ("logs: a\nitems: {path: b, colums: {}}", "`items.colums` is not a setting. Did you mean `columns`"),
        ("seed: 1", "`logs` is required"),
        ("logs: a\nseed: 1\nseed: 2", "(?s)seed is set twice.*line 3"),
        ("logs:\n\tpath: a", "indented with spaces"),
        ("logs: {path: a, columns: {video_id: item_id}}", "`ours: theirs`"),
        ("logs: {path: a, feedback: {like: is_like}}", "'like' has no reward"),
        ("logs: a\nrewards: {skip: 0, click: 1,5}", "decimals with a point"),
        ("logs:\n  path: {{ LOG }}", "(?s)template.*line 2"),
        ("logs: {path: a, preset: kuai}", "Choose from kuairand"),
        ("logs: {path: a, timezone: Mars}", "not a time zone"),
        ("logs: {path: a, exclude: [{start: 2026-02-30, end: 2026-03-01}]}", "exclude"),
        ("logs: a\nfeatures: {context: [value]}", "cannot be a feature"),
    ],
)
def test_a_mistake_names_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)
