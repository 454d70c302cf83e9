"""The one form of error, and the HTTP status that each of our errors gets."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from wocbots.errors import (
    AgentError,
    BusyError,
    DeniedError,
    InputError,
    LimitError,
    NotFoundError,
    StateError,
    StorageError,
    TokenError,
    UnavailableError,
    UnreachableError,
)
from wocbots.rpc.statuses import CallError


class MalformedError(InputError):
    """The request doesn't fit the OpenAPI description."""


class MediaTypeError(InputError):
    """The body is not declared as JSON."""


class TooLargeError(LimitError):
    """The body is past the limit."""


class Error(BaseModel):
    code: str = Field(description="The name of the status that gRPC gives the same refusal.")
    message: str = Field(description="The cause of the error and, where there is one, the fix.")


class ErrorResponse(BaseModel):
    error: Error = Field(description="What went wrong.")


_STATUSES: dict[type, int] = {
    MalformedError: 400,
    TokenError: 401,
    DeniedError: 403,
    NotFoundError: 404,
    StateError: 409,
    TooLargeError: 413,
    MediaTypeError: 415,
    InputError: 422,
    LimitError: 422,
    BusyError: 429,
    StorageError: 503,
    UnavailableError: 503,
    UnreachableError: 503,
    AgentError: 503,
    object: 500,
}
_MEANINGS = {
    400: "The request doesn't fit this description.",
    401: "The token is missing, damaged, expired or revoked.",
    403: "The caller's role and grants don't allow the call, its name is shut out, or a web page sent it.",
    404: "There is no such question, release or decision.",
    409: "The crowd can't do that now, as when it is untrained.",
    413: "The body is over 32 MB.",
    415: "The body is not declared as application/json.",
    422: "The request doesn't fit the crowd, as when a column is missing.",
    429: "Too many requests are under way. Try again.",
    500: "A fault, whose details are only in the aggregator's log.",
    503: "The aggregator is starting or stopping, or can't store decisions now. Try again.",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def described(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI description of these errors, or else of all."""
    return {each: {"model": ErrorResponse, "description": _MEANINGS[each]} for each in statuses or _MEANINGS}


def response_to(error: CallError) -> Response:
    status = next(_STATUSES[kind] for kind in type(error.__cause__).__mro__ if kind in _STATUSES)
    return _response(status, error.code().name, error.details(), _HEADERS.get(status))


async def no_such_path(request: Request, error: Exception) -> Response:
    return _response(404, "NOT_FOUND", "There is no such path. /openapi.json describes those that there are.")


async def wrong_method(request: Request, error: Any) -> Response:
    message = f"This path takes {error.headers['Allow']}, and not {request.method}."
    return _response(405, "UNIMPLEMENTED", message, error.headers)


def first_fault(faults: Sequence[Mapping[str, Any]]) -> MalformedError:
    """Return one of pydantic's findings as an error, such as "rows[2].age: Input should be a number"."""
    # A mistyped name is both unknown and missing, and the former says more.
    fault = min(faults, key=lambda each: each["type"] != "extra_forbidden")
    part, *steps = fault["loc"]
    place = "".join(f"[{each}]" if isinstance(each, int) else f".{each}" for each in steps).removeprefix(".")
    return MalformedError(f"{place or f'The {part}'}: {_WORDING.get(fault['type'], fault['msg'])}.")


_WORDING = {
    "extra_forbidden": "There is no such field",
    "model_type": "Input should be a JSON object",
    "dict_type": "Input should be a JSON object",
}


def _response(status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse(ErrorResponse(error=Error(code=code, message=message)).model_dump(), status, headers)
