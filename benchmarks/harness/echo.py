"""A bare gRPC server that answers with what it was sent: the unit that a served crowd's latency is counted in."""

import asyncio

import grpc


async def echo(request: bytes, context: object) -> bytes:
    return request


async def main() -> None:
    server = grpc.aio.server(
        handlers=[
            grpc.method_handlers_generic_handler("Echo", {"Echo": grpc.unary_unary_rpc_method_handler(echo)})
        ]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()


asyncio.run(main())
