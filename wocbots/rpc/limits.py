"""The limits that every connection keeps to."""

MESSAGE_BYTES = 128 * 2**20
MESSAGE_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.max_send_message_length", MESSAGE_BYTES),
]
