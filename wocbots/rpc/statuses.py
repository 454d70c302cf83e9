"""Our errors as gRPC statuses, and back."""

import grpc

from wocbots.errors import (
    AgentError,
    DeniedError,
    InputError,
    LimitError,
    NotFoundError,
    RemovedError,
    StateError,
    UnavailableError,
    UnreachableError,
    WocbotsError,
)

_CODES: dict[type[WocbotsError], grpc.StatusCode] = {
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    RemovedError: grpc.StatusCode.OUT_OF_RANGE,
    StateError: grpc.StatusCode.FAILED_PRECONDITION,
    LimitError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    DeniedError: grpc.StatusCode.PERMISSION_DENIED,
    UnreachableError: grpc.StatusCode.ABORTED,  # UNAVAILABLE would mean that this service itself is down
}
LONGEST_DETAILS = 2000  # a status travels in a header, and gRPC drops headers past 8 KB
_TRY_AGAIN = " Try again shortly."  # ends an UNAVAILABLE that a service sent, and so tells it from a failure to connect


class CallError(Exception):
    """The status of a failed call, for calls that gRPC itself doesn't carry."""

    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        super().__init__(code, details)

    def code(self) -> grpc.StatusCode:
        return self.args[0]

    def details(self) -> str:
        return self.args[1]


def status_of(error: WocbotsError) -> tuple[grpc.StatusCode, str]:
    if isinstance(error, AgentError):
        return grpc.StatusCode.ABORTED, error.reason
    details = str(error).encode()[:LONGEST_DETAILS].decode(errors="ignore")
    if isinstance(error, UnavailableError):
        return grpc.StatusCode.UNAVAILABLE, details + _TRY_AGAIN
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), grpc.StatusCode.UNKNOWN)
    return code, details


def error_of(failure: grpc.RpcError, service: str, address: object) -> WocbotsError:
    """Convert a failed call to one of our errors. `service` is what the user calls it, such as "aggregator"."""
    code, details = failure.code(), failure.details() or ""
    if code == grpc.StatusCode.DEADLINE_EXCEEDED:
        return UnreachableError(f"The {service} at {address} did not answer in time.")
    if code == grpc.StatusCode.UNIMPLEMENTED:
        return InputError(
            f"The service at {address} is no {service}, or an older one. Check the port, or upgrade it."
        )
    if code == grpc.StatusCode.UNAVAILABLE and details.endswith(_TRY_AGAIN):
        return UnavailableError(details)
    if code == grpc.StatusCode.UNAVAILABLE:
        return UnreachableError(
            f"No {service} answers at {address}. Check that it is running there and, if it uses TLS, "
            f"that --certs is a bundle from its authority. ({details.rpartition('last error: ')[2]})"
        )
    kind = next((kind for kind, known in _CODES.items() if known == code), WocbotsError)
    return kind(details)
