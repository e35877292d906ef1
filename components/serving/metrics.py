"""What the server tells Prometheus."""

import itertools
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from slatewise.components.serving.policies import Policies, Policy
from slatewise.data_contracts.request import Request

SAMPLING = 11  # the unknown share looks at one request in so many; a prime, so clients that take turns mix
MEMORY = 0.99  # the unknown share forgets at this rate, so it reflects the last thousand requests or so
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0)


class Metrics(Collector):
    def __init__(self, policies: Policies) -> None:
        self.registry = registry = CollectorRegistry()
        self.seconds = Histogram(
            "slatewise_request_seconds",
            "Time to answer.",
            ["route", "status"],
            buckets=BUCKETS,
            registry=registry,
        )
        self.pages = Counter("slatewise_pages", "Pages filled.", ["version"], registry=registry)
        self.feedback = Counter("slatewise_feedback", "Feedback recorded.", ["feedback"], registry=registry)
        self.log_failures = Counter("slatewise_log_failures", "Events not written.", registry=registry)
        self._policies = policies
        self._items = self._unknown = 0.0
        self._requests = itertools.count()
        registry.register(self)
        ProcessCollector(registry=registry)

    def count_page(self, request: Request, policy: Policy) -> None:
        self.pages.labels(policy.version).inc()
        if next(self._requests) % SAMPLING == 0:
            entries = [*request.get("history", []), *(request.get("candidates") or [])]
            items = {entry if isinstance(entry, str) else entry["item_id"] for entry in entries}
            self._items = self._items * MEMORY + len(items)
            self._unknown = self._unknown * MEMORY + len(items - policy.known_items)

    def collect(self) -> Iterator[Metric]:
        lineup = self._policies.lineup
        yield GaugeMetricFamily(
            "slatewise_unknown_item_share",
            "Of the items in recent histories and candidates, the share that the policy never saw.",
            self._unknown / self._items if self._items else 0.0,
        )
        if release := lineup.status.releases.get(lineup.champion.version):
            age = time.time() - release.published_at.timestamp()
            yield GaugeMetricFamily("slatewise_champion_age_seconds", "Since it was published.", age)
        yield CounterMetricFamily(
            "slatewise_load_failures",
            "Failed reads of the registry or a bundle.",
            self._policies.load_failures,
        )
        info = GaugeMetricFamily(
            "slatewise_policy_info", "What serves.", labels=["role", "version", "provider"]
        )
        for role, policy in (("champion", lineup.champion), ("canary", lineup.canary)):
            if policy:
                info.add_metric([role, policy.version, policy.recommender.bundle.provider], 1)
        yield info
