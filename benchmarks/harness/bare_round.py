"""The least that a round can cost: its messages over mutual TLS, and one row synced to disk, with no other work.

python -m benchmarks.harness.bare_round ADDRESS CERTS [CROWD]     (with a crowd file, it is the aggregator)
"""

import asyncio
import sqlite3
import sys
from functools import partial
from pathlib import Path

import grpc

from wocbots.access import AGGREGATOR
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.runtime import run_until_stopped
from wocbots.rpc.security.tls import Bundle, load_bundle

EXCHANGES = 2  # with private parties: the first opinion, and then both second thoughts
MESSAGE = bytes(100)


async def aggregator(address: str, bundle: Bundle, crowd: str) -> None:
    """`Predict` answers with the number of nodes that it asked. `Answer` does so with no round and no write."""
    streams = []
    database = sqlite3.connect(crowd, isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE decisions (said)"
    )

    async def attach(requests: object, stream: grpc.aio.ServicerContext) -> None:
        streams.append(stream)
        await asyncio.Future()

    async def exchange(stream: grpc.aio.ServicerContext) -> None:
        await stream.write(MESSAGE)
        await stream.read()

    async def predict(request: bytes, context: object) -> bytes:
        asked = streams[:]
        for _ in range(EXCHANGES):
            await asyncio.gather(*map(exchange, asked))
        await asyncio.to_thread(database.execute, "INSERT INTO decisions VALUES (?)", [MESSAGE])
        return bytes([len(asked)])

    async def answer(request: bytes, context: object) -> bytes:
        return bytes([len(streams)])

    calls = {
        "Answer": grpc.unary_unary_rpc_method_handler(answer),
        "Attach": grpc.stream_stream_rpc_method_handler(attach),
        "Predict": grpc.unary_unary_rpc_method_handler(predict),
    }
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("Bare", calls)])
    server.add_secure_port(address, bundle.for_server())
    await server.start()
    await server.wait_for_termination()


async def node(address: str, bundle: Bundle) -> None:
    channel = open_aio_channel(Address.parse(address), bundle, AGGREGATOR.host)
    async for message in (stream := channel.stream_stream("/Bare/Attach")(wait_for_ready=True)):
        await stream.write(message)


if __name__ == "__main__":
    address, certs, *crowd = sys.argv[1:]
    run_until_stopped(partial(aggregator if crowd else node, address, load_bundle(Path(certs)), *crowd))
