"""The policies that a server holds, kept in step with the registry."""

import asyncio
import hashlib
import logging
import threading
import time
from dataclasses import dataclass

from slatewise.components.registry import Registry, Status
from slatewise.components.serving.recommender import CHUNK_ROWS, Recommender, row_count
from slatewise.data_contracts.config.learning import Device
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.request import Page, Request

IDLE_SECONDS = 600.0  # before a version that gets no traffic is unloaded
RETRY_SECONDS = 5.0  # before a bundle that failed to load is tried again

logger = logging.getLogger(__name__)


class Policy:
    """One version. Requests that reach it in the same turn of the event loop share a call of its graph."""

    def __init__(self, recommender: Recommender) -> None:
        self.recommender = recommender
        self.version = recommender.manifest.version
        self.known_items = frozenset(recommender.manifest.item_ids)
        self.last_used = time.monotonic()
        self._waiting: list[tuple[Request, asyncio.Future[Page]]] = []

    async def page(self, request: Request) -> Page:
        self.last_used = time.monotonic()
        if row_count(request) > CHUNK_ROWS:  # it would hold up every other request
            return (await asyncio.to_thread(self.recommender.fill, [request]))[0]
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        future: asyncio.Future[Page] = loop.create_future()
        self._waiting.append((request, future))
        return await future

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        self._answer([(request, future) for request, future in waiting if not future.cancelled()])

    def _answer(self, waiting: list[tuple[Request, asyncio.Future[Page]]]) -> None:
        try:
            pages = self.recommender.fill([request for request, _ in waiting])
        except Exception as error:
            if len(waiting) == 1:
                waiting[0][1].set_exception(error)
            else:  # one request must not fail its neighbours
                for entry in waiting:
                    self._answer([entry])
        else:
            for (_, future), page in zip(waiting, pages, strict=True):
                future.set_result(page)


@dataclass(frozen=True)
class Lineup:
    """Who serves whom. It is replaced whole, so a request never sees half of a switch."""

    status: Status
    champion: Policy
    canary: Policy | None
    feedback_names: list[str]  # of every version, so that a rollback makes no request invalid

    def policy_for(self, user: str) -> Policy:
        """The same user gets the same side on every replica, and a new draw for each canary."""
        if not (self.canary and self.status.canary):
            return self.champion
        digest = hashlib.blake2b(f"{self.canary.version}/{user}".encode(), digest_size=8).digest()
        return self.canary if int.from_bytes(digest) < self.status.canary.share * 2**64 else self.champion


class Policies:
    def __init__(self, registry: Registry, *, explore: float, device: Device) -> None:
        registry.require_champion()
        self.registry = registry
        self.loaded: dict[str, Policy] = {}
        self.load_failures = 0
        self._explore, self._device = explore, device
        self._failed: dict[str, tuple[float, str]] = {}  # version -> when, and why
        self._lock = threading.RLock()
        status = registry.status()
        champion = next(filter(None, map(self._try_load, reversed(status.champions))), None)
        if champion is None:
            raise InputError(self._failed[status.champions[-1]][1])
        self.lineup = self._line_up(status, champion)

    def refresh(self) -> None:
        """Follow the registry. Whatever cannot be read or loaded leaves the old policy serving."""
        with self._lock:
            try:
                status = self.registry.status()
            except (InputError, OSError) as error:
                self._fail("", str(error))
                return
            if status.champion:
                champion = self._try_load(status.champion) or self.lineup.champion
                if champion.version != self.lineup.champion.version:
                    logger.info("Now serving %s", champion.version)
                self.lineup = self._line_up(status, champion)

    def named(self, version: str) -> Policy | None:
        """Load a published version. None if there is no such version; an InputError if it is damaged."""
        with self._lock:
            self.refresh()
            if version not in self.lineup.status.releases:
                return None
            if policy := self._try_load(version):
                return policy
            raise InputError(self._failed[version][1])

    def _line_up(self, status: Status, champion: Policy) -> Lineup:
        names = dict.fromkeys(name for release in status.releases.values() for name in release.feedback)
        canary = self._try_load(status.canary.version) if status.canary else None
        for version, policy in list(self.loaded.items()):
            if version not in status.live and time.monotonic() > policy.last_used + IDLE_SECONDS:
                del self.loaded[version]
        return Lineup(status, champion, canary, list(names))

    def _try_load(self, version: str) -> Policy | None:
        if version not in self.loaded and not self._failed_lately(version):
            try:
                folder = self.registry.bundle(version)
                recommender = Recommender.load(folder, explore=self._explore, device=self._device)
                recommender.recommend([{}])  # proves that it runs, and spares a user the slow first call
                self.loaded[version] = Policy(recommender)
            except Exception as error:
                self._fail(version, f"Cannot load {version}: {error}")
        return self.loaded.get(version)

    def _failed_lately(self, version: str) -> bool:
        return version in self._failed and time.monotonic() < self._failed[version][0] + RETRY_SECONDS

    def _fail(self, version: str, reason: str) -> None:
        if version not in self._failed:
            logger.error("%s", reason)
        self.load_failures += 1
        self._failed[version] = (time.monotonic(), reason)
