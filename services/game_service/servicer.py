"""The game's calls, for bots and for programs that take a player's seat."""

from game_service.controller import StudyController
from game_service.signup import Signup
from wocbots.access import BOT
from wocbots.errors import InputError
from wocbots.games.rules.game import Game, Slot
from wocbots.games.rules.plan import Seat
from wocbots.rpc.security.identity import Context
from wocbots.rpc.server import Service
from wocbots.v1 import game_pb2 as pb
from wocbots.v1 import game_pb2_grpc

LONGEST_REASON = 500
PLAYERS, BOTS = ("operator", "client", "party"), (BOT.host,)
ACCESS = {
    "Enter": PLAYERS,
    "Watch": PLAYERS + BOTS,
    "Answer": PLAYERS + BOTS,
    "TakeBotSeats": BOTS,
    "Withdraw": BOTS,
}


class GameServicer(game_pb2_grpc.GameServiceServicer):
    def __init__(self, controller: StudyController) -> None:
        self._controller = controller

    async def Enter(self, request: pb.EnterRequest, context: Context) -> pb.EnterResponse:
        signup = Signup(name=request.name, passphrase=request.passphrase)
        self._controller.enter(request.token, signup, "agent")
        return pb.EnterResponse()

    async def Watch(self, request: pb.WatchRequest, context: Context) -> pb.WatchResponse:
        return pb.WatchResponse(view=await self._controller.watch(request.token, request.after))

    async def Answer(self, request: pb.AnswerRequest, context: Context) -> pb.AnswerResponse:
        if not request.HasField("forecast"):
            raise InputError("The answer has no forecast.")
        slot = Slot(request.seat, request.round, request.stage)
        return pb.AnswerResponse(forecast=self._controller.answer(request.token, slot, request.forecast))

    async def TakeBotSeats(
        self, request: pb.TakeBotSeatsRequest, context: Context
    ) -> pb.TakeBotSeatsResponse:
        return pb.TakeBotSeatsResponse(seats=[_bot_seat(*each) for each in self._controller.bot_seats()])

    async def Withdraw(self, request: pb.WithdrawRequest, context: Context) -> pb.WithdrawResponse:
        self._controller.withdraw(request.token, request.reason[:LONGEST_REASON])
        return pb.WithdrawResponse()


def game_service(controller: StudyController) -> Service:
    add = game_pb2_grpc.add_GameServiceServicer_to_server
    return Service("wocbots.v1.GameService", GameServicer(controller), add, ACCESS)


def _bot_seat(token: str, game: Game, seat: Seat) -> pb.BotSeat:
    gamma, sources = game.settings.bots.gamma, game.settings.sources
    recipe = pb.BotRecipe(strategy=game.plan.treatment, gamma=gamma, sources=sources, seed=seat.seed)
    return pb.BotSeat(token=token, team=game.name, seat=seat.number, recipe=recipe)
