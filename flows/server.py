"""Reaching Prefect's server, or a temporary one where none is configured."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

import httpx

from slatewise.flows.workers import SPAWN, deaf_children, follow_parent

if TYPE_CHECKING:  # the server's process imports this module before it may import Prefect
    from prefect.client.orchestration import SyncPrefectClient

BOOT_SECONDS = 300


class TemporaryServer:
    """Unlike Prefect's own, it boots while the run prepares, records a Ctrl-C, and ends with a killed run."""

    def __init__(self) -> None:
        lifeline, self._anchor = SPAWN.Pipe(duplex=False)
        # Requests wait in the socket's backlog until the server is ready.
        with socket.create_server(("127.0.0.1", 0)) as listener, deaf_children():
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            self._process = SPAWN.Process(target=_serve, args=(listener, lifeline))
            self._process.start()

    def wait(self) -> None:
        try:
            httpx.get(f"{self.url}/health", timeout=BOOT_SECONDS, trust_env=False).raise_for_status()
        except httpx.HTTPError as error:
            raise ConnectionError(
                "Prefect's temporary server did not start. PREFECT_HOME must be writable, with free space."
            ) from error

    def stop(self) -> None:
        self._anchor.close()
        self._process.join()


@contextmanager
def connection() -> Iterator["SyncPrefectClient"]:
    """A client of the configured server. Losing it is a ConnectionError."""
    from prefect import get_client

    with get_client(sync_client=True) as client:
        try:
            yield client
        except httpx.TransportError as error:
            raise ConnectionError(f"No Prefect server answers at {client.api_url}: {error}") from error


@contextmanager
def prefect_server() -> Iterator[TemporaryServer | None]:
    """Point Prefect at a temporary server, unless the user has configured one."""
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    if get_current_settings().api.url:
        with connection() as client:
            if failure := client.api_healthcheck():
                raise failure
        yield None
        return
    server = TemporaryServer()
    try:
        with temporary_settings({PREFECT_API_URL: server.url}):
            yield server
    finally:
        server.stop()


def await_records(flow_run_id: str, tasks: list[str]) -> None:
    """Task states reach the server as events, after a delay. Wait a little for the last of them."""
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()
    run = FlowRunFilter.model_validate({"id": {"any_": [flow_run_id]}})
    deadline = time.monotonic() + 10
    with connection() as client:
        while time.monotonic() < deadline:
            recorded = client.read_task_runs(flow_run_filter=run)
            if sum(bool(task.state and task.state.is_final()) for task in recorded) >= len(tasks):
                return
            time.sleep(0.1)


def _serve(listener: socket.socket, lifeline: Connection) -> None:
    follow_parent(lifeline)
    os.environ.update(PREFECT_UI_ENABLED="0", PREFECT_SERVER_LOGGING_LEVEL="CRITICAL")
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on")).run([listener])
