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
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np

from slatewise.components.registry import Registry
from slatewise.components.serving import Recommender
from tests.live_server import live_server
from tests.toy_bundle import passing_gate

CONNECTIONS = 16
ADS = 20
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


def show(label, seconds, per_cpu_second):
    median, worst = np.percentile(seconds, [50, 99]) * 1000
    print(f"| {label} | {per_cpu_second:,.0f} | {median:.2f} | {worst:.2f} |", flush=True)


def time_calls(label, call, arguments, requests_each=1):
    seconds, cpu = [], time.process_time()
    for argument in arguments:
        start = time.perf_counter()
        call(argument)
        seconds.append(time.perf_counter() - start)
    show(label, seconds, requests_each * len(seconds) / (time.process_time() - cpu))


def time_http(label, port, path, bodies, connections, repeats=3):
    def server_cpu():
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        return float(re.search(r"^process_cpu_seconds_total (.*)", metrics, re.M)[1])

    queue, seconds = bodies * repeats, []

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while queue:
            body, start = queue.pop(), time.perf_counter()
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

    cpu, start = server_cpu(), time.perf_counter()
    asyncio.run(clients())
    wall_rate = len(seconds) / (time.perf_counter() - start)
    show(f"{label} ({wall_rate:,.0f}/s by the clock)", seconds, len(seconds) / (server_cpu() - cpu))


def time_torch(agent, feeds):
    """The same policy, handed tensors that are ready: parsing and id look-up are left out in its favour."""
    import torch

    from slatewise.components.agents.roster import load_agent
    from slatewise.components.export.core import Core
    from slatewise.components.export.parity import code
    from slatewise.components.model.runtime import prepare

    core = Core(load_agent(agent, prepare("cpu", 0, "benchmark"))[1]).eval()
    coded = [code(core.space, tensors)[0] for tensors in feeds]
    with torch.inference_mode():
        core(*coded[0])
        time_calls("Eager torch alone, the same", lambda tensors: core(*tensors), coded)


def benchmark(bundle, agent=None):
    recommender, rng = Recommender.load(bundle, device="cpu"), random.Random(0)
    manifest = recommender.manifest
    print(f"\n{manifest.agent}: {len(manifest.item_ids):,} items, pages of {manifest.page_size}\n")
    print("| Path | Requests per CPU second | Median ms | p99 ms |\n|---|---|---|---|")
    requests = [make_request(manifest, rng) for _ in range(1000)]
    time_calls(
        "`Recommender`, 50 history rows, 500 candidates", recommender.recommend, ([r] for r in requests)
    )

    run, feeds = recommender.bundle.run, []
    recommender.bundle.run = lambda tensors: feeds.append(tensors) or run(tensors)
    for request in requests[:300]:
        recommender.recommend([request])
    recommender.bundle.run = run
    time_calls("ONNX Runtime alone, the same", run, feeds)
    if agent:
        time_torch(agent, feeds)

    unbounded = [[make_request(manifest, rng, candidates=0)] for _ in range(300)]
    time_calls("`Recommender`, no candidates", recommender.recommend, unbounded)
    long = [make_request(manifest, rng, history=1000, candidates=0) for _ in range(256)]
    time_calls("`Recommender`, 256 requests of 1,000 rows", recommender.recommend, [long] * 2, len(long))

    bodies = [json.dumps(request).encode() for request in requests]
    with tempfile.TemporaryDirectory() as workdir:
        Registry(workdir).publish(bundle, passing_gate(manifest.version), run_id="benchmark")
        with live_server(workdir, WITH_EMPTY_ENDPOINT) as (_, port):
            time_http("HTTP, logging on, 1 connection", port, "/v1/recommend", bodies, 1, repeats=1)
            time_http(
                f"HTTP, logging on, {CONNECTIONS} connections", port, "/v1/recommend", bodies, CONNECTIONS
            )
            time_http(f"HTTP, empty endpoint, {CONNECTIONS} connections", port, "/empty", bodies, CONNECTIONS)


if __name__ == "__main__":
    benchmark(*map(Path, sys.argv[1:]))
