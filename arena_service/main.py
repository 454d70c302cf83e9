"""Start-up of the arena service."""

import asyncio

from arena_service.servicer import arena_service
from wocbots.access import ARENA
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import serving


async def serve_arena(listen: Address, bundle: Bundle | None) -> None:
    if bundle:
        bundle.require(ARENA.host)
    async with serving(arena_service(), listen, bundle):
        await asyncio.Event().wait()
