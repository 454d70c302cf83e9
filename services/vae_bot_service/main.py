"""Start-up of the bot service."""

from vae_bot_service.seats import Seats
from vae_bot_service.servicer import bot_service
from wocbots.access import BOT, GAME
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import serving
from wocbots.v1.game_pb2_grpc import GameServiceStub


async def serve_bot(game: Address, listen: Address, bundle: Bundle | None) -> None:
    if bundle:
        bundle.require(BOT.host)
    async with open_aio_channel(game, bundle, GAME.host) as channel:
        seats = Seats(GameServiceStub(channel), game)
        async with serving(bot_service(seats), listen, bundle):
            await seats.run()
