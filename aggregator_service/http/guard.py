"""What stands before every HTTP handler. It checks who is calling before it reads a byte of the body."""

from collections.abc import Awaitable, Callable, Collection, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic_core import ValidationError, from_json
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect

from aggregator_service.http.errors import (
    MalformedError,
    MediaTypeError,
    TooLargeError,
    first_fault,
    response_to,
)
from wocbots.access import Identity, require_allowed
from wocbots.aggregator.disclosure import ACCESS
from wocbots.errors import DeniedError, TokenError
from wocbots.rpc.guard import serving_call
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.security.tokens import verified_identity
from wocbots.rpc.statuses import CallError
from wocbots.web.security import is_loopback_host

BODY_BYTES = 32 * 2**20
ROW_BYTES = 2**10  # of a body, that take about as long to read as one row takes to decide
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
OPEN_TO_ANYONE = ("Check", "OpenApi")  # health, and the description


@dataclass(frozen=True)
class Callers:
    """Tells who sent a request. With no bundle there are no tokens, and every program on this machine is trusted."""

    bundle: Bundle | None
    shut_out: Collection[str]  # it changes while the aggregator runs

    def refuse_web_pages(self, headers: Headers) -> None:
        """Raise if a page in a browser sent the request. An address that the user typed is no page's."""
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise DeniedError("Web pages may not call this API. Call it from the page's server.")
        # A site can point its own name at 127.0.0.1. Its GETs then have neither header, but they do bear that name.
        if not (self.bundle or is_loopback_host(headers.get("host", ""))):
            raise DeniedError(
                "Call this aggregator as localhost or 127.0.0.1, since it runs without --certs."
            )

    def admit(self, headers: Headers, operation: str) -> Identity | None:
        """Return the caller, or raise unless its token allows the operation."""
        if self.bundle is None:
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise TokenError(
                'The request has no token. Send the header "Authorization: Bearer TOKEN", '
                "with a token from `wocbots certs token`."
            )
        caller = verified_identity(token.strip(), self.bundle.credentials().authority)
        require_allowed(caller, operation, ACCESS[operation], self.shut_out)
        return caller


class GuardedRoute(APIRoute):
    """A route whose `name` is the gRPC call that does the same. It admits, counts and logs calls under that name."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                with serving_call(self.name, None, lambda: request.client.host if request.client else ""):
                    response = await self._answer(request, handle)
            except CallError as error:
                response = response_to(error)
            response.headers.update(HEADERS)
            return response

        return guarded

    async def _answer(self, request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        callers: Callers = request.app.state.callers
        callers.refuse_web_pages(request.headers)
        if self.name not in OPEN_TO_ANYONE:
            request.state.caller = callers.admit(request.headers, self.name)
        self._require_known_parameters(request)
        try:
            return await handle(await self._with_body(request))
        except RequestValidationError as error:
            raise first_fault(error.errors()) from None

    async def _with_body(self, request: Request) -> Request:
        """Read and check any body. A big one is read on a thread, since FastAPI would do it on the event loop."""
        if not self.body_field:
            return request
        content, kind = await _read(request), self.body_field.field_info.annotation
        read: Request = await request.app.state.compute(
            partial(_ReadRequest, request, content, kind), len(content) // ROW_BYTES, request.state.caller
        )
        return read

    def _require_known_parameters(self, request: Request) -> None:
        """Refuse what would be ignored, or `/v1/predict?question=churn` would answer another question."""
        known = [each.alias for each in self.dependant.query_params]
        for name in request.query_params:
            if name not in known:
                advice = (
                    "Put it in the body." if self.body_field else f"It takes {' and '.join(known) or 'none'}."
                )
                raise MalformedError(f'This path takes no parameter "{name}". {advice}')
            if len(request.query_params.getlist(name)) > 1:
                raise MalformedError(f'The parameter "{name}" is given twice.')


class _ReadRequest(Request):
    """A request whose body has been read, as strict JSON. Python's own parser lets NaN and broken Unicode pass."""

    def __init__(self, request: Request, content: bytes, kind: Any) -> None:
        super().__init__(request.scope, request.receive)
        self._content = content
        try:
            self._parsed = kind.model_validate(from_json(content, allow_inf_nan=False))
        except ValidationError as error:
            raise first_fault([{**each, "loc": ("body", *each["loc"])} for each in error.errors()]) from None
        except ValueError as error:
            raise MalformedError(f"The body is not JSON: {error}.") from None

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Any:
        return self._parsed


async def _read(request: Request) -> bytes:
    """Return the body. One that is too long is refused by its stated length, or else as soon as it passes the limit."""
    _require_short(int(request.headers.get("content-length", 0)))
    # No form can send this type, and a script can send it to another site only if that site agrees.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise MediaTypeError('Send the body as JSON, with the header "Content-Type: application/json".')
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            _require_short(len(content))
    except ClientDisconnect:
        raise MalformedError("The connection was closed before the body ended.") from None
    return bytes(content)


def _require_short(length: int) -> None:
    if length > BODY_BYTES:
        raise TooLargeError(f"The body is past the limit of {BODY_BYTES >> 20} MB. Send its rows in parts.")
