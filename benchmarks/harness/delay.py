"""A loopback forwarder that delays every byte, as a long link does.

python -m benchmarks.harness.delay PORT SECONDS
"""

import asyncio
import sys


async def pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    loop = asyncio.get_running_loop()
    while chunk := await reader.read(2**16):
        loop.call_later(delay, writer.write, chunk)
    loop.call_later(delay, writer.close)


async def main(port: int, delay: float) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(
            pass_on(reader, far_writer, delay), pass_on(far_reader, writer, delay), return_exceptions=True
        )

    server = await asyncio.start_server(connect, "127.0.0.1")
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main(int(sys.argv[1]), float(sys.argv[2])))
