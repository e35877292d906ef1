"""The endpoints of `slatewise serve`."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from functools import partial

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.responses import Response

from slatewise.components.serving.feeds import best_bids, now_ms
from slatewise.components.serving.http import Endpoint, openapi
from slatewise.components.serving.journal import Journal
from slatewise.components.serving.metrics import Metrics
from slatewise.components.serving.policies import Policies, Policy
from slatewise.components.serving.recommender import check_feedback
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.request import Feedback, Page, Receipt, ServedPage, ServedRequest, Slot

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, policies: Policies, journal: Journal) -> None:
        self.policies, self.journal = policies, journal
        self.metrics = Metrics(policies)
        self.endpoints = [
            Endpoint("/v1/recommend", self.recommend, TypeAdapter(ServedRequest), TypeAdapter(ServedPage)),
            Endpoint("/v1/shown", self.shown, TypeAdapter(Receipt)),
            Endpoint("/v1/feedback", self.feedback, TypeAdapter(Feedback)),
            Endpoint("/healthz", self.health, public=True),
            Endpoint("/metrics", self.prometheus),
            Endpoint("/openapi.json", self.description),
        ]
        self._complained_at = 0

    async def recommend(self, request: ServedRequest) -> ServedPage:
        """Fill one page, and log it unless `shown` is false."""
        request_id = secrets.token_hex(16)
        user = request.get("user_id") or request.get("session_id")
        if not user:
            user = request["session_id"] = request_id
        policy = await self._policy(request.get("version"), user)
        policy.recommender.check(request, "request", self.policies.lineup.feedback_names)
        page = await policy.page(request)

        answer = ServedPage(
            request_id=request_id,
            items=page.items,
            propensities=page.propensities,
            version=page.version,
            ad=page.ad,
        )
        receipt = _receipt(request_id, request, page)
        if not request.get("shown", True):
            answer["receipt"] = receipt
        else:
            try:
                self.journal.record_page(receipt)
            except OSError as error:  # the user still gets a page
                self._log_failed(error)
        self.metrics.count_page(request, policy)
        return answer

    async def shown(self, receipt: Receipt) -> dict[str, bool]:
        """Log a page that was requested with `shown: false`. The body is that answer's `receipt`."""
        return await self._durably(partial(self.journal.record_page, receipt))

    async def feedback(self, feedback: Feedback) -> dict[str, bool]:
        """Record feedback on one item. It is on disk before the answer, and repeating it is harmless."""
        check_feedback(feedback["feedback"], self.policies.lineup.feedback_names, "request.feedback")
        answer = await self._durably(partial(self.journal.record_feedback, feedback))
        self.metrics.feedback.labels(feedback["feedback"]).inc()
        return answer

    async def health(self) -> dict[str, str | None]:
        """The versions that serve, and the ONNX Runtime provider that they really got."""
        lineup = self.policies.lineup
        return {
            "status": "ok" if lineup.champion.version == lineup.status.champion else "stale",
            "version": lineup.champion.version,
            "canary": lineup.canary.version if lineup.canary else None,
            "provider": lineup.champion.recommender.bundle.provider,
        }

    async def prometheus(self) -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def description(self) -> object:
        """This description."""
        return openapi(self.endpoints)

    async def _policy(self, version: str | None, user: str) -> Policy:
        if not version:
            return self.policies.lineup.policy_for(user)
        try:
            policy = self.policies.loaded.get(version) or await asyncio.to_thread(
                self.policies.named, version
            )
        except InputError as error:
            raise HTTPException(503, str(error)) from error
        if policy is None:
            raise HTTPException(404, f"No version {version!r} is published. `slatewise status` lists them.")
        return policy

    async def _durably(self, record: Callable[[], None]) -> dict[str, bool]:
        try:
            record()
            await asyncio.to_thread(self.journal.sync)
        except OSError as error:
            self._log_failed(error)
            raise HTTPException(503, "The event could not be written. Send it again later.") from error
        return {"recorded": True}

    def _log_failed(self, error: OSError) -> None:
        self.metrics.log_failures.inc()
        if now_ms() > self._complained_at + 60_000:
            self._complained_at = now_ms()
            logger.error("Events are not being logged: %s", error)


def _receipt(request_id: str, request: ServedRequest, page: Page) -> Receipt:
    described = [item for item in request.get("candidates") or [] if not isinstance(item, str)]
    categories = {item["item_id"]: item.get("category") for item in described}
    slots: list[Slot] = [
        {"item_id": item, "category": categories.get(item), "propensity": propensity}
        for item, propensity in zip(page.items, page.propensities, strict=True)
    ]
    if ad := page.ad:
        bid = best_bids(request)[ad.item_id]
        slots.insert(
            ad.slot, Slot(item_id=ad.item_id, category=None, propensity=ad.propensity, is_ad=True, bid=bid)
        )
    return Receipt(
        request_id=request_id,
        user_id=request.get("user_id"),
        session_id=request.get("session_id"),
        timestamp=request.get("timestamp") or now_ms(),
        scenario=request.get("scenario"),
        policy_version=page.version,
        context=request.get("context") or {},
        slots=slots,
    )
