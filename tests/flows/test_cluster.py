"""Production as docs/operations.md describes it: a Prefect server, workers and the HTTP service."""

import os
import shutil
import signal
from contextlib import suppress

import httpx
import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from prefect.events import Event
from prefect_cluster import Cluster, answer
from projects import CHANGED_WORLD, SETTINGS, WORLD, wait_for, write_settings

from slatewise.components.workdir.runs import latest_runs
from slatewise.components.worlds import write_log
from slatewise.components.worlds.interface import Slates

MARKUP = '<img src="/planted.png"> ![x](/planted.png) [link](/planted) **bold** | `code`'
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def finished(cluster, flow, name):
    def ended():
        runs = cluster.flow_runs(flow, name)
        return runs if runs and runs[-1]["state_type"] in ("COMPLETED", "FAILED", "CRASHED") else None

    runs = wait_for(ended, 300, pause=1)
    assert runs[-1]["state_type"] == "COMPLETED", runs[-1]["state"]["message"]
    return runs


def assert_markup_stays_text(cluster, path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("all but the browser's check passed: Chromium is not on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        page.goto(cluster.url.removesuffix("api") + path)
        page.get_by_text(MARKUP).first.wait_for(state="attached", timeout=120_000)
        assert page.locator("[src*=planted], [href*=planted]").count() == 0


def serve_users(url, world, users):
    """Let a world's users meet the service, and report what they do."""
    crowd = world.crowd(users, 1, np.random.default_rng(1))
    names = list(world.catalogue.rewards)
    with httpx.Client(base_url=url, trust_env=False) as service:

        def post(path, **body):
            return service.post(path, json=body).raise_for_status().json()

        while len(crowd.users):
            times = crowd.time[crowd.users].tolist()
            pages = [
                post("/v1/recommend", user_id=f"web-{user}", timestamp=time)
                for user, time in zip(crowd.users, times, strict=True)
            ]
            crowd.show(Slates(np.array([[int(item[1:]) for item in page["items"]] for page in pages])))
            for row, slot in np.argwhere(crowd.pages[-1].feedback):
                page, feedback = pages[row], names[crowd.pages[-1].feedback[row, slot]]
                shown = {"request_id": page["request_id"], "item_id": page["items"][slot]}
                post("/v1/feedback", feedback=feedback, timestamp=times[row] + 1000, **shown)


def test_served_traffic_and_an_event_lead_to_a_new_champion(cluster, project, first_run):
    old, changed = first_run.champion.name, CHANGED_WORLD
    write_settings(
        project,
        logs={"path": "logs", "served": "artifacts/served"},
        agents=[],
        orchestration={"name": "loop", "debounce_seconds": 5, "schedule": "0 3 29 2 *"},
    )
    server = cluster.background("slatewise serve", project)
    cluster.run("slatewise deploy", project)
    worker = cluster.background("prefect worker start --pool slatewise")
    service = f"http://127.0.0.1:{cluster.ports['8000']}"

    def serving():
        return httpx.post(f"{service}/v1/recommend", json={"shown": False}, trust_env=False).json()["version"]

    # Tastes change. The champion meets some of the users, and an outside control arm the rest.
    wait_for(lambda: answer(f"{service}/healthz"), pause=0.5)
    serve_users(service, changed, 300)
    write_log(changed, project / "logs/0.parquet", WORLD.users, seed=2, period=1)
    control = pl.read_parquet(project / "logs/0.parquet").with_columns(policy_version=pl.lit(MARKUP))
    control.write_parquet(project / "logs/0.parquet")
    assert serving() == old

    resource = {"prefect.resource.id": "slatewise.loop"}
    payload = {"config": "/elsewhere/slatewise.yaml", "workdir": "/elsewhere"}
    burst = [Event(event="slatewise.logs-arrived", resource=resource, payload=payload) for _ in range(5)]
    cluster.api.post("/events", json=[event.model_dump(mode="json") for event in burst]).raise_for_status()
    (run,) = finished(cluster, "slatewise", "loop")
    assert run["parameters"]["workdir"] == str(project / "artifacts")

    (summary,) = latest_runs(project / "artifacts", 1)
    new = cluster.event("promoted", "loop")["version"]
    assert new == summary.champion.name != old
    wait_for(lambda: serving() == new, 30, pause=0.2)
    assert next(row for row in summary.observed if row.version == old).users > 250
    shown = cluster.find("artifacts", flow_runs={"id": {"any_": [run["id"]]}})
    assert {artifact["key"] or artifact["type"] for artifact in shown} == {"data-checks", "gate", "progress"}

    rollback = cluster.api.get("/deployments/name/slatewise-rollback/loop").json()["id"]
    cluster.api.post(f"/deployments/{rollback}/create_flow_run", json={}).raise_for_status()
    finished(cluster, "slatewise-rollback", "loop")
    wait_for(lambda: serving() == old, 30, pause=0.2)
    cluster.kill(worker)
    cluster.kill(server)
    cluster.run("slatewise notify", project)
    wait_for(lambda: len(cluster.flow_runs("slatewise", "loop")) == 2, pause=0.5)
    (schedule,) = cluster.api.get("/deployments/name/slatewise/loop").json()["schedules"]
    assert schedule["active"] and schedule["schedule"]["cron"] == "0 3 29 2 *"
    gate = next(artifact for artifact in shown if artifact["key"] == "gate")
    assert_markup_stays_text(cluster, f"artifacts/artifact/{gate['id']}")


def test_two_workers_share_the_agents_and_a_killed_one_loses_only_recent_work(cluster, project):
    write_settings(
        project,
        agents=["deers", "pacer"],
        training=SETTINGS["training"] | {"deers": {"steps": 200}},
        gate={"pages": 200},
        orchestration={
            "name": "spread",
            "schedule": "never",
            "training_pool": "gpu",
            "lost_after_seconds": 6,
        },
    )
    cluster.run("slatewise deploy", project)
    workers = [cluster.background("prefect worker start --pool gpu") for _ in range(2)]
    main = cluster.background("slatewise run", project)
    wait_for(lambda: len(cluster.find("work_pools/gpu/workers")) == 2, pause=0.5)
    reported = []

    def progress():
        for path in project.glob("artifacts/stages/train.deers/*.progress"):
            with suppress(OSError, IndexError):
                reported.append(int(path.read_text().split()[0]))
        return reported

    def worker_of(run):
        return next(
            worker for worker in workers if f"submitting flow run '{run['id']}'" in worker.log.read_text()
        )

    wait_for(lambda: len(set(progress())) >= 2 or main.poll() is not None)
    runs = {run["name"]: run for run in cluster.flow_runs("slatewise-train", "spread")}
    cluster.kill(worker_of(runs["train.deers"]))  # as a lost machine would, with the trainer on it
    os.kill(int(runs["train.deers"]["infrastructure_pid"].rpartition(":")[2]), signal.SIGKILL)
    wait_for(lambda: progress() and main.poll() is not None, 300)
    assert main.returncode == 0, main.log.read_text()

    runs = cluster.flow_runs("slatewise-train", "spread")
    assert sorted((run["name"], run["state_type"]) for run in runs) == [
        ("train.deers", "COMPLETED"),
        ("train.deers", "CRASHED"),
        ("train.pacer", "COMPLETED"),
    ]
    assert len({worker_of(run) for run in runs}) == 2
    assert reported == sorted(reported), "the second attempt went back to the start"
    assert all(entry.verdict for entry in latest_runs(project / "artifacts", 1)[0].candidates)
    for worker in workers:
        cluster.kill(worker)


def test_invalid_data_exits_2_and_prefect_gets_the_cause_without_the_rows(cluster, tmp_path):
    rows = "u1,i1,2026-01-01 10:00:00,click\nu2,i1,private-cell,click\n"
    (tmp_path / "bad.csv").write_text(f"user_id,item_id,timestamp,feedback\n{rows}")
    write_settings(tmp_path, logs={"path": "bad.csv"}, orchestration={"name": "invalid"})
    process = cluster.background("slatewise run", tmp_path)
    assert process.wait(300) == 2 and "Traceback" not in process.log.read_text()
    assert "private-cell" in process.log.read_text()
    assert "private-cell" in next(tmp_path.rglob("report.html")).read_text()
    assert "failed validation" in cluster.event("data-invalid", "invalid")["reason"]

    checks = cluster.api.get("/artifacts/data-checks/latest").json()
    assert "failed" in checks["data"]
    message = cluster.api.get(f"/flow_runs/{checks['flow_run_id']}").json()["state"]["message"]
    assert "were rejected" in message

    def stored():
        return b"".join(path.read_bytes() for path in cluster.folder.glob("prefect.db*"))

    run = {"flow_run_id": {"any_": [checks["flow_run_id"]]}}
    wait_for(
        lambda: any("Finished in state Failed" in log["message"] for log in cluster.find("logs", logs=run)),
        30,
        pause=0.2,
    )
    assert b"were rejected" in stored() and b"private-cell" not in stored()
