import asyncio
import threading

from toy_bundle import publish, toy_bundle

from slatewise.components.registry import Registry
from slatewise.components.serving import Recommender
from slatewise.components.serving.policies import Policies, Policy


def test_requests_that_arrive_together_share_a_call_but_not_a_failure(tmp_path):
    policy = Policy(Recommender.load(toy_bundle(tmp_path)))
    run, batches = policy.recommender.bundle.run, []

    def fussy(feeds):
        batches.append(len(feeds["time"]))
        if "bad" in feeds["candidate_item"]:
            raise RuntimeError("the graph failed")
        return run(feeds)

    async def ask(*items):
        pages = [policy.page({"candidates": [item]}) for item in items]
        return await asyncio.gather(*pages, return_exceptions=True)

    policy.recommender.bundle.run = fussy
    assert [page.items for page in asyncio.run(ask("a", "b", "c"))] == [["a"], ["b"], ["c"]]
    assert batches == [3]
    first, failure, last = asyncio.run(ask("a", "bad", "c"))
    assert (first.items, type(failure), last.items) == (["a"], RuntimeError, ["c"])


def test_a_huge_request_does_not_hold_up_a_small_one(tmp_path):
    policy = Policy(Recommender.load(toy_bundle(tmp_path)))
    run, small_is_done = policy.recommender.bundle.run, threading.Event()

    def slow_when_huge(feeds):
        assert not feeds["exclude"].size or small_is_done.wait(10)
        return run(feeds)

    async def small():
        await policy.page({})
        small_is_done.set()

    async def both():
        return await asyncio.gather(policy.page({"exclude": ["x"] * 50_000}), small())

    policy.recommender.bundle.run = slow_when_huge
    assert asyncio.run(both())[0].items


def test_a_version_without_traffic_is_unloaded_unless_it_is_live(tmp_path, monkeypatch):
    registry = Registry(tmp_path)
    publish(registry, "a")
    policies = Policies(registry, explore=0, device="cpu")
    publish(registry, "b")
    policies.refresh()
    assert list(policies.loaded) == ["a", "b"]
    monkeypatch.setattr("slatewise.components.serving.policies.IDLE_SECONDS", -1)
    policies.refresh()
    assert list(policies.loaded) == ["b"]
