"""Time and peak memory of whole runs on generated logs, as each dimension grows.

    python -m tests.benchmarks.scale sweep [DIMENSION ...]   # 1 and 10 times the usual size, with `CHEAP`
    python -m tests.benchmarks.scale full [FOLDER]           # 10 million rows, 1 million items, the defaults
    python -m tests.benchmarks.scale retrieval AGENT BUNDLE  # stage folders of a run on a large catalogue

Each run has a process of its own, and runs its stages one after another.
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

USUAL = {"rows": 120_000, "items": 10_000, "categories": 20, "history": 120, "page": 6}
FULL = {"rows": 10_000_000, "items": 1_000_000, "categories": 200, "history": 120, "page": 6}
CHEAP = {
    "agents": ["pacer"],
    "simulator": {"steps": 40},
    "training": {"myopic": {"steps": 40}, "pacer": {"steps": 40}},
    "gate": {"pages": 1000},
}
START_MS, DAY_MS, BRANDS, TASTES = 1_767_225_600_000, 86_400_000, 500, 8


def write_log(folder, rows, items, categories, history, page):
    """A week of users with `history` rows each. They favour one category, and some kinds of brand and item.

    Popularity follows a power law, and the `items` table makes the whole catalogue eligible.
    """
    rng = np.random.default_rng(0)
    category, brand = rng.integers(categories, size=items), rng.integers(BRANDS, size=items)
    traits = rng.normal(size=(BRANDS, TASTES))[brand] + rng.normal(size=(items, TASTES))
    quality = rng.normal(size=BRANDS)[brand] / 2 + rng.normal(size=items) / 2
    catalogue = pl.DataFrame({"item_id": np.arange(items), "category": category, "brand": brand})
    labels = (pl.lit(name[0]).alias(name) + pl.col(name).cast(str) for name in catalogue.columns)
    catalogue.select(labels, available_from=START_MS).write_parquet(folder / "items.parquet")
    (folder / "log").mkdir()
    pages, by_category = max(history // page, 1), np.argsort(category, kind="stable")
    bounds = np.searchsorted(category[by_category], np.arange(categories + 1))
    everyone = np.arange(rows // (pages * page))
    for part, users in enumerate(np.array_split(everyone, -(-rows // 1_000_000))):
        shape = (len(users), pages, page)
        favourite = (categories * rng.random((len(users), 1, 1)) ** 2).astype(int)
        shown = np.where(
            rng.random(shape) < 0.3, favourite, (categories * rng.random(shape) ** 2).astype(int)
        )
        item = by_category[bounds[shown] + (np.diff(bounds)[shown] * rng.random(shape) ** 3).astype(int)]
        taste = np.einsum("upst,ut->ups", traits[item], rng.normal(size=(len(users), TASTES))) / 4
        logit = quality[item] + taste + 1.5 * (shown == favourite) - 2 - np.arange(page) / page
        clicked = rng.logistic(size=shape) < logit
        left = rng.random(shape[:2]) < np.where(clicked.any(2), 0.1, 0.25)
        away = 3_600_000 + rng.exponential(2 * DAY_MS / pages, left.shape)
        times = rng.uniform(0, 6 * DAY_MS, (len(users), 1)) + np.where(
            np.roll(left, 1, 1), away, 20_000
        ).cumsum(1)
        pl.DataFrame(
            {
                "user_id": np.repeat(users, pages * page),
                "item_id": "i" + pl.Series(item.ravel()).cast(str),
                "timestamp": np.repeat(START_MS + times.astype(np.int64), page),
                "request_id": np.repeat(users[0] * pages + np.arange(times.size), page),
                "position": np.tile(np.arange(page), times.size),
                "feedback": pl.Series(["skip", "click"]).gather(clicked.ravel().astype(int)),
            }
        ).write_parquet(folder / "log" / f"{part}.parquet")


def peak_mb():
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def run(folder):
    """The pipeline on a prepared folder. Each stage's line goes to stderr, and the totals to stdout."""
    from slatewise.data_contracts.config.load import load_config
    from slatewise.flows.pipeline import run_pipeline
    from slatewise.flows.runner import Runner

    seconds = Counter()

    def timed(runner, stage, step):
        start = time.process_time()
        result = step()
        seconds[stage.partition(".")[0]] += (spent := time.process_time() - start)
        print(f"{stage}: {spent:.1f} CPU s, peak so far {peak_mb():,} MB", file=sys.stderr, flush=True)
        return result

    with patch.object(Runner, "task", timed):
        summary = run_pipeline(load_config(Path(folder, "slatewise.yaml")), Path(folder, "work"))
    if failed := [candidate.reason for candidate in summary.candidates if candidate.status == "failed"]:
        sys.exit("\n".join(failed))
    print(summary.decision, file=sys.stderr)
    data = sum(seconds[stage] for stage in ("ingest", "validate", "trajectories"))
    stages = [data, *(seconds[stage] for stage in ("simulator", "train", "export", "gate"))]
    print(*(f"{value:.1f}" for value in (*stages, time.process_time())), f"{peak_mb():,} |", sep=" | ")


def measure(label, folder, size, settings, stderr=None):
    folder.mkdir(parents=True, exist_ok=True)
    write_log(folder, **size)
    config = {"logs": {"path": "log"}, "items": "items.parquet", "features": {"item": ["brand"]}}
    (folder / "slatewise.yaml").write_text(json.dumps(config | settings))
    done = subprocess.run(
        [sys.executable, __file__, "run", folder], stdout=subprocess.PIPE, stderr=stderr, text=True
    )
    if done.returncode:
        sys.exit(done.stderr or done.returncode)
    print(f"| {label} | {done.stdout.strip()}", flush=True)


def heading():
    print("| Log | Data, CPU s | Simulators | Agents | Export | Gate | All | Peak MB |\n" + "|---" * 8 + "|")


def sweep(*dimensions):
    heading()
    sizes = {"usual": USUAL} | {
        f"{name} {10 * USUAL[name]:,}": USUAL | {name: 10 * USUAL[name]} for name in dimensions or USUAL
    }
    for label, size in sizes.items():
        with tempfile.TemporaryDirectory() as folder:
            measure(label, Path(folder), size, CHEAP, subprocess.PIPE)


def full(folder=None):
    heading()
    with tempfile.TemporaryDirectory() as scratch:
        measure("full", Path(folder or scratch), FULL, {})


def retrieval(agent, bundle, users=40):
    """The time of a request without candidates, and its page against that from scoring every item."""
    import torch

    from slatewise.components.agents.roster import load_agent
    from slatewise.components.export.core import Core
    from slatewise.components.export.parity import code
    from slatewise.components.model.runtime import prepare
    from slatewise.components.serving import Recommender
    from tests.benchmarks.serving import make_request, time_calls

    recommender, rng = Recommender.load(bundle, device="cpu"), random.Random(0)
    manifest = recommender.manifest
    known = manifest.model_copy(update={"item_ids": manifest.item_ids[:20_000]})  # the most shown
    requests = [[make_request(known, rng, candidates=0)] for _ in range(200)]
    print("| Request | Requests per CPU second | Median ms | p99 ms |\n|---|---|---|---|")
    time_calls("500 candidates", recommender.recommend, [[make_request(known, rng)] for _ in range(200)])
    time_calls("no candidates", recommender.recommend, requests)
    time_calls("no candidates, exploring", Recommender(recommender.bundle, explore=0.1).recommend, requests)

    run_graph, feeds = recommender.bundle.run, []
    recommender.bundle.run = lambda tensors: feeds.append(tensors) or run_graph(tensors)
    pages = [recommender.recommend(request)[0].items for request in requests[:users]]
    everything = Core(load_agent(Path(agent), prepare("cpu", 0, "benchmark"))[1], shortlist=False)
    with torch.inference_mode():
        exact = [everything(*code(everything.space, tensors)[0])[0][0].tolist() for tensors in feeds]
    ids, items = everything.space.item_ids, everything.base.items
    index = {name: place for place, name in enumerate(ids)}
    ours, theirs = (
        items(torch.tensor([[index[name] for name in page] for page in pages])),
        items(torch.tensor(exact)),
    )
    same = theirs.id.unsqueeze(2) == ours.id.unsqueeze(1)
    alike = (theirs.vector.unsqueeze(2) == ours.vector.unsqueeze(1)).all(3)
    print(f"\nRecall of {users} pages from scoring all {len(ids) - 1:,}: {same.any(2).float().mean():.1%}")
    print(f"Counting items with equal vectors as one: {alike.any(2).float().mean():.1%}")


if __name__ == "__main__":
    {"sweep": sweep, "full": full, "retrieval": retrieval, "run": run}[sys.argv[1]](*sys.argv[2:])
