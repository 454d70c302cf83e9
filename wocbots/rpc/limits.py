"""The limits that every service keeps to."""

from wocbots.errors import LimitError

MESSAGE_BYTES = 128 * 2**20
MESSAGE_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.max_send_message_length", MESSAGE_BYTES),
]
ROWS_A_REQUEST = 100_000  # of predictions or outcomes; a stream may hold any number of requests
TRAINING_ROWS = 1_000_000
AGENTS = 1000
AGENTS_A_PARTY = 100
HEARTBEAT_SECONDS = 1


def require_within(count: int, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise LimitError(f"{count:,} {what} is past the limit of {limit:,}. {fix}")
