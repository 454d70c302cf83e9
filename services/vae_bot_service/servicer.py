"""The bot's own calls."""

from vae_bot_service.seats import HeldSeat, Seats
from vae_bot_service.trained_bot import as_table, train
from wocbots.errors import InputError
from wocbots.rpc.security.identity import Context
from wocbots.rpc.server import Service
from wocbots.v1 import bot_pb2 as pb
from wocbots.v1 import bot_pb2_grpc


class BotServicer(bot_pb2_grpc.BotServiceServicer):
    def __init__(self, seats: Seats) -> None:
        self._seats = seats

    async def ListSeats(self, request: pb.ListSeatsRequest, context: Context) -> pb.ListSeatsResponse:
        return pb.ListSeatsResponse(seats=map(_described, self._seats.held))

    async def Forecast(self, request: pb.ForecastRequest, context: Context) -> pb.ForecastResponse:
        if not request.rounds:
            raise InputError("There is no round to forecast. Give at least one.")
        players = len(request.rounds[0].values)
        training, rounds = as_table(request.training, players), as_table(request.rounds, players)
        bot = await train(request.recipe, training)
        forecasts = [bot.forecast(*each) for each in enumerate(rounds, start=len(training) + 1)]
        return pb.ForecastResponse(forecasts=forecasts, clusters=bot.clusters)


def bot_service(seats: Seats) -> Service:
    access = {"ListSeats": ("operator",), "Forecast": ("operator", "train")}
    add = bot_pb2_grpc.add_BotServiceServicer_to_server
    return Service("wocbots.v1.BotService", BotServicer(seats), add, access)


def _described(held: HeldSeat) -> pb.HeldSeat:
    return pb.HeldSeat(
        team=held.seat.team,
        seat=held.seat.seat,
        strategy=held.seat.recipe.strategy,
        trained=held.bot is not None,
        clusters=held.bot.clusters if held.bot else (),
    )
