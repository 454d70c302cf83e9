"""What a channel asks of the server at its other end."""

from unittest.mock import patch

import pytest

from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel, open_channel

LEAST_PING_INTERVAL_MS = 300_000  # that a gRPC server allows by default


@pytest.mark.parametrize(("dial", "module"), [(open_channel, "grpc"), (open_aio_channel, "grpc.aio")])
def test_a_channel_pings_no_more_often_than_a_plain_server_allows(dial, module):
    with patch(f"{module}.insecure_channel") as opened:
        dial(Address.parse("127.0.0.1:50051"), None, "")
    options = dict(opened.call_args.args[1])
    assert options["grpc.keepalive_time_ms"] > LEAST_PING_INTERVAL_MS
    assert not options.get("grpc.keepalive_permit_without_calls")
