"""Time a bundle in ONNX Runtime, `Recommender` and HTTP, and its trained agent in eager torch.

    python -m tests.benchmarks.serving BUNDLE [AGENT_FOLDER]

Rates are per second of CPU time, which stays comparable when the cores are shared. Latencies are wall time.
"""

import asyncio
import json
import random
import re
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import httpx
import numpy as np

from slatewise.components.registry import Registry
from slatewise.components.serving import Recommender
from tests.live_server import live_server
from tests.toy_bundle import passing_gate

CONNECTIONS = 16
ADS = 20
SECONDS = 2
CPU_TICK = 0.01  # the resolution of the server's CPU time
WITH_EMPTY_ENDPOINT = """
import pathlib, sys
from starlette.responses import Response
from slatewise.components.serving.server import create_app, run

async def empty(request):
    await request.body()
    return Response()

app = create_app(pathlib.Path(sys.argv[1]))
app.add_route("/empty", empty, ["POST"])
run(app, "127.0.0.1", 0)
"""


def make_request(manifest, rng, history=50, candidates=500):
    """Each has its own times, so no cache of them flatters the result more than a user's next page would."""
    items, size = manifest.item_ids, manifest.page_size
    start = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(10**7))
    rows = [
        {
            "item_id": rng.choice(items),
            "feedback": rng.choice(list(manifest.rewards)),
            "timestamp": (start + timedelta(minutes=row // size)).isoformat(),
            "request_id": f"r{row // size}",
            "position": row % size,
        }
        for row in range(history)
    ]
    offered = rng.sample(
        [*items, *(f"new-{number}" for number in range(candidates - len(items)))], candidates
    )
    request = {"user_id": f"u{rng.random()}", "history": rows, "candidates": offered or None}
    if manifest.places_ads:
        request["ads"] = [{"item_id": rng.choice(items), "bid": rng.random()} for _ in range(ADS)]
    return request


class Timing(NamedTuple):
    rate: float  # requests per CPU second
    median_ms: float
    p99_ms: float

    @classmethod
    def of(cls, seconds, cpu, requests_each=1):
        return cls(requests_each * len(seconds) / cpu, *np.percentile(seconds, [50, 99]) * 1000)

    def show(self, label):
        print(f"| {label} | {self.rate:,.0f} | {self.median_ms:.2f} | {self.p99_ms:.2f} |", flush=True)


def within(seconds, values):
    """The values, until the time is up."""
    end = time.perf_counter() + seconds
    for value in values:
        yield value
        if time.perf_counter() > end:
            return


def calls(call, arguments, requests_each=1):
    seconds, cpu = [], time.process_time()
    for argument in arguments:
        start = time.perf_counter()
        call(argument)
        seconds.append(time.perf_counter() - start)
    return Timing.of(seconds, time.process_time() - cpu, requests_each)


def time_calls(label, call, arguments):
    calls(call, arguments).show(label)


def posts(port, bodies, path, duration, connections=CONNECTIONS):
    def server_cpu():
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        return float(re.search(r"^process_cpu_seconds_total (.*)", metrics, re.M)[1])

    queue, seconds = within(duration, cycle(bodies)), []

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in queue:
            start = time.perf_counter()
            writer.write(
                f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
            )
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            seconds.append(time.perf_counter() - start)
        writer.close()

    async def clients():
        await asyncio.gather(*(client() for _ in range(connections)))

    cpu = server_cpu()
    asyncio.run(clients())
    return Timing.of(seconds, max(server_cpu() - cpu, CPU_TICK))


class Trial:
    """Measurements of one bundle. Each in this process ends after `seconds`, or `count` requests."""

    def __init__(self, bundle, seconds, count):
        self.bundle, self.seconds, self.rng = bundle, seconds, random.Random(0)
        self.recommender = Recommender.load(bundle, device="cpu")
        self.manifest = self.recommender.manifest
        self.requests = [make_request(self.manifest, self.rng) for _ in range(count)]
        self.recommender.recommend([make_request(self.manifest, self.rng)])

    def _time(self, call, arguments):
        return calls(call, within(self.seconds, arguments))

    @cached_property
    def _feeds(self):
        """The graph's inputs for the first requests."""
        bundle = self.recommender.bundle
        with patch.object(bundle, "run", wraps=bundle.run) as run:
            for request in self.requests[:300]:
                self.recommender.recommend([request])
        return [call.args[0] for call in run.call_args_list]

    def recommending(self):
        return self._time(self.recommender.recommend, [[request] for request in self.requests])

    def without_candidates(self):
        requests = [[make_request(self.manifest, self.rng, candidates=0)] for _ in self.requests[:300]]
        return self._time(self.recommender.recommend, requests)

    def long_batches(self):
        long = [make_request(self.manifest, self.rng, history=1000, candidates=0) for _ in range(256)]
        return calls(self.recommender.recommend, [long] * 2, len(long))

    def graph(self):
        return self._time(self.recommender.bundle.run, self._feeds)

    def eager(self, agent):
        """The same policy in torch, handed ready tensors: it is spared parsing and id look-up."""
        import torch

        from slatewise.components.agents.roster import load_agent
        from slatewise.components.export.core import Core
        from slatewise.components.export.parity import code
        from slatewise.components.model.runtime import prepare

        core = Core(load_agent(agent, prepare("cpu", 0, "benchmark"))[1]).eval()
        coded = [code(core.space, tensors)[0] for tensors in self._feeds]
        with torch.inference_mode():
            core(*coded[0])
            return self._time(lambda tensors: core(*tensors), coded)

    @contextmanager
    def server(self):
        """Yields `posts` for a server of this bundle that logs, and also has the endpoint `/empty`."""
        bodies = [json.dumps(request).encode() for request in self.requests]
        with tempfile.TemporaryDirectory() as workdir:
            Registry(workdir).publish(self.bundle, passing_gate(self.manifest.version), run_id="benchmark")
            with live_server(workdir, WITH_EMPTY_ENDPOINT) as (_, port):
                yield partial(posts, port, bodies)


def benchmark(bundle, agent=None):
    trial = Trial(bundle, SECONDS, 1000)
    manifest = trial.manifest
    print(f"\n{manifest.agent}: {len(manifest.item_ids):,} items, pages of {manifest.page_size}\n")
    print("| Path | Requests per CPU second | Median ms | p99 ms |\n|---|---|---|---|")
    trial.recommending().show("`Recommender`, 50 history rows, 500 candidates")
    trial.graph().show("ONNX Runtime alone, the same")
    if agent:
        trial.eager(agent).show("Eager torch alone, the same")
    trial.without_candidates().show("`Recommender`, no candidates")
    trial.long_batches().show("`Recommender`, 256 requests of 1,000 rows")
    with trial.server() as post:
        post("/v1/recommend", SECONDS, connections=1).show("HTTP, logging on, 1 connection")
        post("/v1/recommend", SECONDS).show(f"HTTP, logging on, {CONNECTIONS} connections")
        post("/empty", SECONDS).show(f"HTTP, empty endpoint, {CONNECTIONS} connections")


if __name__ == "__main__":
    benchmark(*map(Path, sys.argv[1:]))
