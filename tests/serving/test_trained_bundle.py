"""The manual's examples and the served logs, with a policy that the pipeline really trained."""

import ast
import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from starlette.testclient import TestClient
from toy_bundle import passing_gate

from slatewise.components.ingest import ingest
from slatewise.components.registry import Registry
from slatewise.components.serving import Recommender
from slatewise.components.serving.server import create_app
from slatewise.components.worlds import WORLDS, write_config, write_log
from slatewise.data_contracts.config.learning import SimulatorSettings
from slatewise.data_contracts.config.load import load_config
from slatewise.data_contracts.manifest import INPUTS, OUTPUTS
from slatewise.flows.pipeline import run_pipeline

DOCS = Path(__file__).parents[2] / "docs"


def example(page):
    return re.search(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)[1]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder, world = tmp_path_factory.mktemp("trained"), WORLDS["small"]
    write_log(world, folder / "log.parquet", world.users, 0)
    config = load_config(write_config(world, folder / "log.parquet")).model_copy(
        update={
            "agents": ["myopic"],
            "training": {"myopic": {"steps": 20}},
            "simulator": SimulatorSettings(steps=1),
        }
    )
    (candidate,) = run_pipeline(config, folder / "artifacts", until="export").candidates
    assert candidate.bundle, candidate.reason
    registry = Registry(folder / "artifacts")
    registry.publish(candidate.bundle, passing_gate(candidate.version), run_id="r")
    return registry


def test_the_manuals_script_gets_the_same_page_with_onnxruntime_and_numpy_alone(registry):
    script = example("bundle.md")
    imports = [node for node in ast.walk(ast.parse(script)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {node.names[0].name for node in imports} - sys.stdlib_module_names == {"numpy", "onnxruntime"}
    items = json.loads(subprocess.check_output([sys.executable, "-c", script, registry.champion()]))

    recommender = Recommender.load(registry.workdir)
    manifest = recommender.manifest
    feedback = ["skip", max(manifest.rewards, key=manifest.rewards.get)]
    shown = datetime.now(UTC) - timedelta(minutes=1)
    history = [
        {"item_id": item, "feedback": feedback[slot], "position": slot, "timestamp": shown}
        for slot, item in enumerate(manifest.item_ids[-2:])
    ]
    assert len(set(items)) == manifest.page_size
    assert items == recommender.recommend([{"history": history}])[0].items


def test_the_manual_lists_every_tensor():
    rows = re.findall(
        r"^\| `(\w+)` \| (\w+) \| (.*?) \|", (DOCS / "bundle.md").read_text(encoding="utf-8"), re.M
    )
    assert rows == [(name, spec.dtype, ", ".join(spec.shape)) for name, spec in (INPUTS | OUTPUTS).items()]


def test_the_manuals_python_example_runs(registry, monkeypatch):
    monkeypatch.chdir(registry.workdir.parent)
    exec(example("serving.md"), names := {})
    assert sorted(names["page"].items) == ["i1", "new"]


def test_a_page_does_not_depend_on_its_neighbours_in_the_batch(registry):
    recommender = Recommender.load(registry.workdir)
    items = recommender.manifest.item_ids
    rows = [{"item_id": item, "feedback": "click", "timestamp": 1e9 + n // 3} for n, item in enumerate(items)]
    requests = [
        {"history": rows[:length], "candidates": candidates, "exclude": items[:length], "timestamp": 1e9 + 60}
        for length in (0, 1, 20)
        for candidates in (None, [], items[:2], [*items[:40], "new"])
    ]
    assert recommender.recommend(requests) == [recommender.recommend([request])[0] for request in requests]


def test_served_logs_are_ingested_with_no_mapping(registry, tmp_path):
    served, clicks = tmp_path / "served", set()
    with TestClient(create_app(registry.workdir, log_folder=served)) as client:
        for user in ("007", "u2", None):
            request = {"user_id": user, "context": {"device": "phone"}, "shown": user != "u2"}
            page = client.post("/v1/recommend", json=request).json()
            click = {"request_id": page["request_id"], "item_id": page["items"][1], "feedback": "click"}
            clicks.add((page["request_id"], page["items"][1], 1, 2.5))
            for _ in range(2):  # a client that retries
                client.post("/v1/feedback", json=click | {"value": 2.5}).raise_for_status()
                if "receipt" in page:
                    client.post("/v1/shown", json=page["receipt"]).raise_for_status()
        client.post("/v1/recommend", json={"user_id": "shadow", "shown": False}).raise_for_status()

    ingested = ingest(load_config(served), tmp_path / "work")
    events = pl.read_parquet(ingested.events)
    assert (ingested.rows.rejected, len(events)) == (0, 3 * len(page["items"]))
    assert (
        set(events.filter(feedback="click").select("request_id", "item_id", "position", "value").rows())
        == clicks
    )
    assert set(events["policy_version"]) == {registry.status().champion}
    assert events["propensity"].is_between(0, 1, closed="right").all()
    assert "007" in events["user_id"]
