import pytest

from slatewise.components.workdir import StageStore, code_digest, keys, stage_key, write_atomic


def test_a_key_follows_every_part():
    assert stage_key("a", {"x": 1}) == stage_key("a", {"x": 1})
    assert (
        len({stage_key("a", {"x": 1}), stage_key("a", {"x": 2}), stage_key("ab"), stage_key("a", "b")}) == 4
    )


def test_a_stage_is_built_once(tmp_path):
    stage, calls = StageStore(tmp_path).stage("one", 1), []
    assert stage.build(calls.append) == stage.build(calls.append) == stage.path
    assert calls == [stage.partial]


@pytest.mark.parametrize(("resume", "found"), [(True, ["checkpoint"]), (False, [])])
def test_interrupted_work_is_not_done_and_is_kept_only_to_resume(tmp_path, resume, found):
    def interrupted(out):
        (out / "checkpoint").touch()
        raise KeyboardInterrupt

    stage = StageStore(tmp_path).stage("one", 1)
    with pytest.raises(KeyboardInterrupt):
        stage.build(interrupted)
    assert not stage.done
    assert [path.name for path in stage.build(lambda out: None, resume=resume).iterdir()] == found


def test_a_failed_write_keeps_the_old_content(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_atomic(tmp_path / "file", "old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomic(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("edited", "matters"),
    [
        ("job/__init__.py", True),
        ("job/query.sql", True),
        ("near.py", True),
        ("far.py", True),
        ("other.py", False),
    ],
)
def test_a_code_digest_covers_what_is_imported_and_nothing_else(tmp_path, monkeypatch, edited, matters):
    sources = {
        "job/__init__.py": "from slatewise.components import (\n    near,\n)\n",
        "job/query.sql": "SELECT 1",
        "near.py": "def work():\n    from slatewise.components.far import thing\n",
        "far.py": "thing = 1\n",
        "other.py": "",
    }
    for name, text in sources.items():
        write_atomic(tmp_path / name, text)
    monkeypatch.setattr(keys, "files", lambda package: tmp_path)
    monkeypatch.setattr(keys, "_read", keys._read.__wrapped__)
    before = code_digest.__wrapped__("slatewise.components.job")
    (tmp_path / edited).write_text(sources[edited] + "\n")
    assert (code_digest.__wrapped__("slatewise.components.job") != before) == matters
