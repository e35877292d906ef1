import hashlib
import time

import polars as pl
import pytest
from live_server import logged
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient
from toy_bundle import passing_gate, publish, toy_bundle

from slatewise.components.ingest import ingest
from slatewise.components.registry import Registry
from slatewise.components.serving.server import check_exposure, create_app
from slatewise.data_contracts.config.load import load_config
from slatewise.data_contracts.errors import InputError


@pytest.fixture
def registry(tmp_path, monkeypatch):
    monkeypatch.setattr("slatewise.components.serving.server.POLL_SECONDS", 0.01)
    registry = Registry(tmp_path)
    publish(registry, "a")
    return registry


@pytest.fixture
def client(registry):
    with TestClient(create_app(registry.workdir)) as client:
        yield client


def recommend(client, **request):
    return client.post("/v1/recommend", json=request).raise_for_status().json()


def wait_for(client, **health):
    deadline = time.monotonic() + 10
    while not health.items() <= client.get("/healthz").json().items():
        assert time.monotonic() < deadline, client.get("/healthz").json()
        time.sleep(0.01)


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_a_page_and_its_feedback_are_logged_in_standard_columns(client, registry):
    page = recommend(
        client,
        user_id="u1",
        scenario="home",
        timestamp="2026-03-01T13:00:00+01:00",
        candidates=["i2", {"item_id": "new", "category": "shoes"}],
        context={"device": "phone", "Feedback": "click", "is_ad": True},
    )
    assert (page["items"], page["version"], page["ad"]) == (["i2", "new"], "a", None)
    assert logged(registry.workdir, "impressions")[1] == {
        "request_id": page["request_id"],
        "user_id": "u1",
        "session_id": None,
        "timestamp": "2026-03-01T12:00:00.000Z",
        "scenario": "home",
        "item_id": "new",
        "position": 1,
        "category": "shoes",
        "feedback": "skip",
        "policy_version": "a",
        "propensity": pytest.approx(0.95),
        "device": "phone",
    }
    feedback = {"request_id": page["request_id"], "item_id": "new", "feedback": "click", "value": 9.5}
    with TestClient(create_app(registry.workdir)) as replica:
        replica.post("/v1/feedback", json=feedback).raise_for_status()
    assert feedback.items() <= logged(registry.workdir, "feedback")[0].items()


@pytest.mark.parametrize(
    ("ad", "shown", "feedback"),
    [
        ("x", True, {"feedback": "click", "revenue": 0.25}),
        ("x", False, {"feedback": "skip", "revenue": 0.25}),
        ("i1", True, {"feedback": "click", "revenue": 0.25}),
        ("i1", True, {"feedback": "click", "is_ad": True}),
    ],
)
def test_an_ad_is_ingested_where_it_was_displayed_with_its_revenue(client, registry, ad, shown, feedback):
    recommend(client, user_id="without ads")
    page = recommend(
        client, user_id="u1", shown=shown, ads=[{"item_id": ad, "bid": bid} for bid in (0.1, 0.4)]
    )
    assert page["ad"] == {"item_id": ad, "slot": 1, "propensity": pytest.approx(0.95**2)}
    if not shown:
        client.post("/v1/shown", json=page["receipt"]).raise_for_status()
    for event in ({"item_id": "i1", "feedback": "click"}, {"item_id": ad, **feedback}):
        client.post("/v1/feedback", json={"request_id": page["request_id"], **event}).raise_for_status()

    ingested = ingest(load_config(registry.workdir / "served"), registry.workdir)
    rows = pl.read_parquet(ingested.events).filter(user_id="u1").sort("position")
    assert rows.select("position", "item_id", "feedback", "is_ad", "bid", "revenue").rows() == [
        (0, "i1", "click", None, None, None),
        (1, ad, feedback["feedback"], True, 0.4, feedback.get("revenue")),
        (2, "i2", "skip", None, None, None),
        (3, "i3", "skip", None, None, None),
    ]
    assert rows["propensity"].to_list() == pytest.approx([0.95, 0.95**2, 0.95, 0.95])


def test_an_anonymous_page_is_a_session_of_its_own(client, registry):
    page = recommend(client)
    assert {row["session_id"] for row in logged(registry.workdir, "impressions")} == {page["request_id"]}


def test_a_prefetched_page_is_logged_only_once_it_is_shown(client, registry):
    page = recommend(client, user_id="u1", shown=False)
    assert logged(registry.workdir, "impressions") == []
    client.post("/v1/shown", json=page["receipt"]).raise_for_status()
    rows = logged(registry.workdir, "impressions")
    assert [(row["request_id"], row["item_id"]) for row in rows] == [
        (page["request_id"], i) for i in page["items"]
    ]


def test_without_a_disk_pages_go_on_but_feedback_is_not_acknowledged(client, registry):
    (registry.workdir / "served").rmdir()
    feedback = {"request_id": recommend(client)["request_id"], "item_id": "i1", "feedback": "click"}
    assert client.post("/v1/feedback", json=feedback).status_code == 503
    assert metrics(client)["slatewise_log_failures_total"] == 2


def test_a_request_may_name_a_version(client, registry):
    publish(registry, "b", "a", manual=True)
    assert [recommend(client, version="b")["version"], recommend(client)["version"]] == ["b", "a"]
    assert client.post("/v1/recommend", json={"version": "../versions/a"}).status_code == 404


def test_a_canary_gets_a_stable_share_of_users_until_it_is_rolled_back(client, registry):
    publish(registry, "b", "a", canary=0.25)
    wait_for(client, canary="b")
    sides = {f"u{number}": recommend(client, user_id=f"u{number}")["version"] for number in range(200)}
    chosen = [user for user, version in sides.items() if version == "b"]
    assert 35 < len(chosen) < 65
    with TestClient(create_app(registry.workdir)) as replica:
        assert {recommend(replica, user_id=user)["version"] for user in chosen} == {"b"}
    registry.rollback()
    wait_for(client, canary=None)
    assert recommend(client, user_id=chosen[0])["version"] == "a"


@pytest.mark.parametrize("checksum_holds", [False, True])
def test_a_bundle_that_cannot_load_leaves_the_old_policy_serving(client, registry, tmp_path, checksum_holds):
    junk = b"no graph"
    bundle = toy_bundle(tmp_path, "b", sha256=hashlib.sha256(junk).hexdigest())
    (bundle / "policy.onnx").write_bytes(junk)
    registry.publish(bundle, passing_gate("b"), run_id="r")
    if not checksum_holds:
        (registry.bundle("b") / "policy.onnx").write_bytes(
            (registry.bundle("a") / "policy.onnx").read_bytes()
        )
    wait_for(client, status="stale", version="a")
    assert recommend(client)["version"] == "a"
    assert client.post("/v1/recommend", json={"version": "b"}).status_code == 503
    assert metrics(client)["slatewise_load_failures_total"] >= 1
    with TestClient(create_app(registry.workdir)) as restarted:
        assert recommend(restarted)["version"] == "a"

    publish(registry, "c", "b")
    wait_for(client, status="ok", version="c")


def test_a_damaged_status_file_leaves_the_old_policy_serving(client, registry):
    registry.status_file.write_text("{")
    assert client.post("/v1/recommend", json={"version": "b"}).status_code == 404
    assert recommend(client)["version"] == "a"


def test_metrics_give_the_champions_age_and_the_unknown_share(client):
    recommend(client, candidates=["i1", "i2", "i3", "new"])
    values = metrics(client)
    assert values["slatewise_unknown_item_share"] == 0.25
    assert 0 < values["slatewise_champion_age_seconds"] < 600
    assert values["slatewise_pages_total"] == 1


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("recommend", b"{", 422, "Invalid JSON"),
        ("recommend", b"\xff", 422, "Invalid JSON"),
        ("recommend", b"[" * 5000, 422, "Invalid JSON"),
        ("recommend", b'{"size": 1000000}', 422, "request.size"),
        ("recommend", b'{"timestamp": NaN}', 422, "request.timestamp"),
        ("recommend", b'{"timestamp": "9999-12-31T23:59:59-20:00"}', 422, "request.timestamp"),
        ("recommend", b'{"context": {"age": "old"}}', 422, "request.context.age"),
        pytest.param("recommend", b" " * 5_000_000, 413, "4 MiB", id="oversized"),
        pytest.param("recommend", iter([b" " * 1_000_000] * 5), 413, "4 MiB", id="oversized-chunks"),
        ("feedback", b'{"request_id": "r", "item_id": "i1", "feedback": "clik"}', 422, "skip, click"),
        ("feedback", b'{"item_id": "i1", "feedback": "click"}', 422, "request.request_id"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(client, registry, path, body, status, cause):
    response = client.post(f"/v1/{path}", content=body)
    assert response.status_code == status
    assert cause in response.json()["error"]
    assert logged(registry.workdir) == []


def test_a_token_guards_everything_but_health(registry):
    with TestClient(create_app(registry.workdir, token="secret")) as client:
        for headers in ({}, {"Authorization": "Bearer guess"}):
            assert client.post("/v1/recommend", json={}, headers=headers).status_code == 401
            assert client.get("/metrics", headers=headers).status_code == 401
        assert client.get("/healthz").status_code == 200
        client.headers["Authorization"] = "Bearer secret"
        assert recommend(client)["items"]


def test_web_pages_cannot_call_a_server_that_has_no_token(client):
    assert client.post("/v1/recommend", json={}, headers={"Origin": "null"}).status_code == 403


def test_only_loopback_may_go_without_a_token():
    for host in ("127.0.0.1", "::1", "localhost"):
        check_exposure(host, None)
    for host in ("0.0.0.0", "::", ""):
        check_exposure(host, "secret")
        with pytest.raises(InputError, match="needs a token"):
            check_exposure(host, "")


def test_openapi_describes_every_endpoint(client):
    document = client.get("/openapi.json").json()
    assert set(document["paths"]) == {route.path for route in client.app.routes}
    body = document["paths"]["/v1/recommend"]["post"]["requestBody"]["content"]["application/json"]
    request = document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
    assert {"history", "candidates", "version"} <= set(request["properties"])
