import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from toy_bundle import interval, passing_gate, publish, toy_bundle

from slatewise.components.registry import Registry
from slatewise.components.registry.bundles import read_bundle
from slatewise.components.workdir import lock
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.results import ObservedReturn


@pytest.fixture
def registry(tmp_path):
    registry = Registry(tmp_path)
    assert publish(registry, "a") == "promoted"
    return registry


def test_an_empty_folder_has_no_champion_and_stays_empty(tmp_path):
    assert Registry(tmp_path).champion() is None
    with pytest.raises(InputError, match="no champion"):
        Registry(tmp_path).require_champion()
    assert not list(tmp_path.iterdir())


def test_a_release_outlives_its_run_and_keeps_the_gates_prediction(registry):
    shutil.rmtree(registry.workdir / "exports")
    assert read_bundle(registry.champion())[0].version == "a"
    assert registry.status().releases["a"].assessment == passing_gate("a").candidates[0]


def test_replaying_old_runs_changes_nothing(registry):
    publish(registry, "b", "a")
    before = registry.status()
    assert [publish(registry, "a"), publish(registry, "b", "a")] == ["unchanged"] * 2
    assert registry.status() == before


def test_a_former_champion_returns_by_beating_the_present_one(registry):
    publish(registry, "b", "a")
    assert publish(registry, "a", "b") == "promoted"
    assert registry.rollback().champion == "b"


def test_a_rollback_pauses_promotion_and_no_publish_undoes_it(registry):
    publish(registry, "b", "a")
    assert registry.rollback().champion == "a"
    assert publish(registry, "b", "a") == "unchanged"
    assert publish(registry, "c", "a") == "waiting"
    assert registry.status().champion == "a"

    assert registry.promote().champion == "c"
    assert publish(registry, "b", "c") == "unchanged"
    assert publish(registry, "d", "c") == "promoted"
    assert registry.promote("b").champion == "b"


def test_promote_with_nothing_waiting_only_ends_the_pause(registry):
    publish(registry, "b", "a")
    registry.rollback()
    status = registry.promote()
    assert (status.champions, status.paused) == (["a"], False)


def test_rollbacks_walk_back_to_the_first_champion(registry):
    publish(registry, "b", "a")
    publish(registry, "c", "b")
    assert [registry.rollback().champion for _ in range(2)] == ["b", "a"]
    with pytest.raises(InputError, match="no earlier champion"):
        registry.rollback()


def test_a_rollback_does_not_wait_for_a_run(registry):
    publish(registry, "b", "a")
    with lock(registry.workdir, "run"):
        assert registry.rollback().champion == "a"


def test_manual_approval_holds_even_the_first_version(tmp_path):
    registry = Registry(tmp_path)
    assert [publish(registry, "a", manual=True) for _ in range(2)] == ["waiting"] * 2
    assert registry.champion() is None
    assert registry.promote("a").champion == "a"


def test_promoting_an_unknown_version_lists_the_known(registry):
    with pytest.raises(InputError, match=r"no version \.\./x.*: a\."):
        registry.promote("../x")


def test_a_damaged_bundle_never_becomes_champion(registry, tmp_path):
    publish(registry, "b", "a")
    fresh = toy_bundle(tmp_path, "c")
    for folder in (registry.bundle("a"), fresh):
        (folder / "policy.onnx").write_bytes(b"cut short")
    for action in (
        registry.rollback,
        lambda: registry.promote("a"),
        lambda: registry.publish(fresh, passing_gate("c"), run_id="r"),
    ):
        with pytest.raises(InputError, match="checksum"):
            action()
    assert registry.status().champion == "b"


def test_a_publish_that_died_before_its_pointer_moved_can_be_repeated(registry, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr("slatewise.components.registry.registry.write_atomic", full_disk)
        publish(registry, "b", "a")
    assert registry.status().champion == "a"
    assert publish(registry, "b", "a") == "promoted"


def test_concurrent_publishes_lose_nothing(registry):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: publish(registry, name), "bcdefghi"))
    assert sorted(registry.status().champions) == list("abcdefghi")


def observed(canary_reward, margin=0.05, users=500):
    return [
        ObservedReturn(version="a", users=5000, sessions=9000, reward=interval(2.0, 0.02)),
        ObservedReturn(version="b", users=users, sessions=users, reward=interval(canary_reward, margin)),
    ]


@pytest.mark.parametrize(
    ("returns", "decision", "live", "paused"),
    [
        (observed(2.2), "confirmed", ["b"], False),
        (observed(1.99), "confirmed", ["b"], False),
        (observed(1.8), "rolled back", ["a"], True),
        (observed(2.1, margin=0.5), "undecided", ["a", "b"], False),
        (observed(0.1, users=5), "undecided", ["a", "b"], False),
        ([], "undecided", ["a", "b"], False),
    ],
)
def test_observed_reward_settles_a_canary(registry, returns, decision, live, paused):
    assert registry.review_canary(returns) is None
    assert publish(registry, "b", "a", canary=0.1) == "canary"
    assert registry.review_canary(returns).decision == decision
    assert publish(registry, "b", "a", canary=0.1) == "unchanged"
    assert (registry.status().live, registry.status().paused) == (live, paused)


def test_an_undecided_canary_is_not_replaced_and_a_rollback_ends_it(registry):
    publish(registry, "b", "a", canary=0.1)
    assert publish(registry, "c", "a", canary=0.1) == "waiting"
    assert registry.rollback().live == ["a"]


def test_promoting_the_canary_gives_it_every_user(registry):
    publish(registry, "b", "a", canary=0.1)
    assert registry.promote("b", canary=0.1).live == ["b"]


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("registry", {"onnxruntime", "obstore", "starlette"}), ("serving.server", {"torch"})],
)
def test_imports_stay_light(module, heavy):
    program = f"import sys, slatewise.components.{module}; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
