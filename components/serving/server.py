"""`slatewise serve`: the service as an ASGI application, and a server to run it."""

import asyncio
import gc
import ipaddress
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette

from slatewise.components.registry import Registry
from slatewise.components.serving.journal import Journal
from slatewise.components.serving.policies import Policies
from slatewise.components.serving.service import Service
from slatewise.data_contracts.config.learning import Device
from slatewise.data_contracts.errors import InputError

EXPLORE = 0.05
POLL_SECONDS = 0.25
MAX_CONNECTIONS = 1024

logger = logging.getLogger(__name__)


def create_app(
    workdir: Path,
    *,
    explore: float = EXPLORE,
    log_folder: Path | None = None,
    token: str | None = None,
    device: Device = "auto",
) -> Starlette:
    """Serve the working folder's champion, and follow its changes for as long as the application runs."""
    policies = Policies(Registry(workdir), explore=explore, device=device)
    service = Service(policies, Journal((log_folder or workdir / "served").absolute()))

    async def follow_registry() -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(policies.refresh)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        champion = policies.lineup.champion
        logger.info("Serving %s with %s", champion.version, champion.recommender.bundle.provider)
        logger.info("Impressions and feedback go to %s", service.journal.folder)
        follower = asyncio.create_task(follow_registry())
        yield
        follower.cancel()
        service.journal.sync()

    routes = [endpoint.route(token, service.metrics.seconds) for endpoint in service.endpoints]
    return Starlette(routes=routes, lifespan=lifespan)


def serve(
    workdir: Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    explore: float = EXPLORE,
    log_folder: Path | None = None,
    token: str | None = None,
    device: Device = "auto",
) -> None:
    """Serve until interrupted. Port 0 takes a free one."""
    check_exposure(host, token)
    app = create_app(workdir, explore=explore, log_folder=log_folder, token=token, device=device)
    run(app, host, port)


def check_exposure(host: str, token: str | None) -> None:
    try:
        loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        loopback = host == "localhost"
    if not (loopback or token):
        raise InputError(
            f"Other machines can reach {host or 'every address'}, so serving there needs a token. "
            "Set SLATEWISE_TOKEN, and have clients send `Authorization: Bearer TOKEN`."
        )


def run(app: Starlette, host: str, port: int) -> None:
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {name}:{port}: {error}. Choose another port or host.") from error
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    logger.info("Listening on http://%s:%d", name, listener.getsockname()[1])
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=75,  # longer than load balancers', so that they close first
        timeout_graceful_shutdown=15,
    )
    gc.freeze()  # full collections of what is loaded by now would stall requests
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
