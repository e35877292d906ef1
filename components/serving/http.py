"""What all endpoints share: the token, limits, JSON in and out, and their OpenAPI description."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from prometheus_client import Histogram
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from slatewise.components.serving.recommender import describe
from slatewise.data_contracts.errors import InputError

MAX_BODY_BYTES = 4 * 2**20
BODY_SECONDS = 10


@dataclass(frozen=True)
class Endpoint:
    """A POST of JSON to `handler`, or a GET where it `takes` nothing. Its docstring is the description."""

    path: str
    handler: Callable[..., Awaitable[object]]
    takes: TypeAdapter[Any] | None = None
    gives: TypeAdapter[Any] | None = None
    public: bool = False  # needs no token

    @property
    def method(self) -> str:
        return "POST" if self.takes else "GET"

    def route(self, token: str | None, seconds: Histogram) -> Route:
        async def respond(request: Request) -> Response:
            start = time.perf_counter()
            status = 500
            try:
                response = await self._respond(request, token)
                status = response.status_code
                return response
            finally:
                seconds.labels(self.path, status).observe(time.perf_counter() - start)

        return Route(self.path, respond, methods=[self.method])

    async def _respond(self, request: Request, token: str | None) -> Response:
        try:
            if not self.public:
                _authorise(request, token)
            arguments = [self.takes.validate_json(await _body(request))] if self.takes else []
            result = await self.handler(*arguments)
            return result if isinstance(result, Response) else _json(result)
        except HTTPException as error:
            return _json({"error": error.detail}, error.status_code, error.headers)
        except ValidationError as error:
            return _json({"error": describe(error, "request")}, 422)
        except InputError as error:
            return _json({"error": str(error)}, 422)


def openapi(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    schemas, shared = TypeAdapter.json_schemas(
        [
            ((endpoint.path, part), "validation", adapter)
            for endpoint in endpoints
            for part, adapter in (("takes", endpoint.takes), ("gives", endpoint.gives))
            if adapter
        ],
        ref_template="#/components/schemas/{model}",
    )

    def content(endpoint: Endpoint, part: str) -> dict[str, Any]:
        schema = schemas.get(((endpoint.path, part), "validation"))
        return {"content": {"application/json": {"schema": schema}}} if schema else {}

    def operation(endpoint: Endpoint) -> dict[str, Any]:
        return {
            "operationId": endpoint.handler.__name__,
            "description": endpoint.handler.__doc__,
            "security": [] if endpoint.public else [{"token": []}, {}],
            "responses": {
                "200": {"description": "Done.", **content(endpoint, "gives")},
                "default": {"description": "Refused: a JSON object whose `error` names the cause."},
            },
            **({"requestBody": {"required": True, **content(endpoint, "takes")}} if endpoint.takes else {}),
        }

    return {
        "openapi": "3.1.0",
        "info": {"title": "Slatewise", "version": version("slatewise")},
        "paths": {endpoint.path: {endpoint.method.lower(): operation(endpoint)} for endpoint in endpoints},
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _authorise(request: Request, token: str | None) -> None:
    if token:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode("latin-1"), token.encode()):
            raise HTTPException(401, "Send `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})
    elif "origin" in request.headers:  # any web page open on this machine could otherwise write to the logs
        raise HTTPException(403, "Requests from web pages need a token: set SLATEWISE_TOKEN.")


async def _body(request: Request) -> bytearray:
    size, body = int(request.headers.get("content-length", 0)), bytearray()
    try:
        if size <= MAX_BODY_BYTES:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        break
                else:
                    return body
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None
    raise HTTPException(413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send fewer rows or candidates.")


def _json(content: object, status: int = 200, headers: Any = None) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")
