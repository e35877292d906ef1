import json
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest
from live_server import live_server, logged
from toy_bundle import publish

from slatewise.components.registry import Registry
from slatewise.components.serving.server import serve
from slatewise.data_contracts.errors import InputError


@pytest.fixture
def registry(tmp_path):
    registry = Registry(tmp_path)
    publish(registry, "v0")
    return registry


def post(connection, path, body):
    connection.request("POST", path, json.dumps(body))
    response = connection.getresponse()
    assert response.status == 200
    return json.loads(response.read())


def test_twenty_switches_under_load_fail_no_request(registry):
    done, latest = threading.Event(), [None]

    def load(port, user):
        connection, count = HTTPConnection("127.0.0.1", port, timeout=20), 0
        while not done.is_set():
            page = post(connection, "/v1/recommend", {"candidates": [user], "user_id": user})
            assert page["items"] == [user]
            latest[0], count = page["version"], count + 1
        connection.close()
        return count

    with live_server(registry.workdir) as (_, port), ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(load, port, f"u{number}") for number in range(8)]
        try:
            for switch in range(1, 21):
                if switch % 4:
                    publish(registry, f"v{switch}")
                    champion = registry.promote().champion
                else:
                    champion = registry.rollback().champion
                deadline = time.monotonic() + 20
                while latest[0] != champion:
                    assert time.monotonic() < deadline
                    time.sleep(0.01)
        finally:
            done.set()
        answered = sum(client.result() for client in clients)
    assert answered == len(logged(registry.workdir))


def test_acknowledged_feedback_survives_a_kill(registry):
    with live_server(registry.workdir) as (process, port):
        connection = HTTPConnection("127.0.0.1", port, timeout=20)
        for number in range(20):
            post(connection, "/v1/feedback", {"request_id": number, "item_id": "i1", "feedback": "click"})
        process.kill()
        connection.close()
    assert [int(event["request_id"]) for event in logged(registry.workdir)] == list(range(20))


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_leaves_no_half_line(registry):
    import resource

    with live_server(registry.workdir) as (process, port):
        connection = HTTPConnection("127.0.0.1", port, timeout=20)
        for room in (resource.RLIM_INFINITY, 1000, resource.RLIM_INFINITY):  # a page takes about 850 bytes
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            post(connection, "/v1/recommend", {})
        connection.close()
    assert [event["position"] for event in logged(registry.workdir)] == [0, 1, 2] * 2


def test_ctrl_c_stops_the_server_cleanly(registry):
    with live_server(registry.workdir) as (process, port):
        connection = HTTPConnection("127.0.0.1", port, timeout=20)
        post(connection, "/v1/recommend", {})
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0
        assert "Traceback" not in process.stderr.read()
        connection.close()


def test_a_port_in_use_is_an_input_error(registry):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="Cannot listen"):
        serve(registry.workdir, port=taken.getsockname()[1])
