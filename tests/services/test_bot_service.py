"""The bot takes its seat in a game and plays it over gRPC, both in this process. The game's clock is the test's."""

import asyncio
import math
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

import numpy as np
import pytest

from game_service.servicer import game_service
from tests.services.game_service.room import Room
from vae_bot_service.seats import Seats
from vae_bot_service.servicer import BotServicer
from wocbots.errors import InputError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_aio_channel
from wocbots.rpc.server import serving
from wocbots.v1 import bot_pb2, game_pb2
from wocbots.v1.game_pb2_grpc import GameServiceStub

SETTINGS = """
team.groups = [1, 1]
rounds = {{ training = 5, interaction = 2 }}
bots.treatments = ["{}"]
seed = 3
"""


@pytest.fixture
def room_with(tmp_path):
    """A team of two at its first round with a bot. Neither answered in training."""

    def make(treatment):
        room = Room(tmp_path / "study.db", SETTINGS.format(treatment), stack)
        room.enter(), room.enter()
        room.reach(6, "first")
        return room

    with ExitStack() as stack:
        yield make


@asynccontextmanager
async def bot_in(room):
    async with AsyncExitStack() as stack:
        address = await stack.enter_async_context(
            serving(game_service(room.controller), Address("127.0.0.1", 0), None)
        )
        stack.callback(room.controller.dismiss_watchers)
        channel = await stack.enter_async_context(open_aio_channel(address, None, ""))
        playing = asyncio.create_task((seats := Seats(GameServiceStub(channel), address)).run())
        yield BotServicer(seats)
        playing.cancel()
        await asyncio.wait([playing])


async def until(condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.01)


def test_the_bot_takes_its_seat_and_answers_once_the_players_have(room_with):
    async def play():
        async with bot_in(room) as bot:
            for token in room.connected:
                room.answer(token, 0.3)
            await until(lambda: room.game.step.stage == "revise")
            return await bot.ListSeats(bot_pb2.ListSeatsRequest(), None)

    room = room_with("random")
    (held,) = asyncio.run(play()).seats
    assert (held.team, held.strategy, held.trained) == ("team-01", "random", True)
    room.finish()
    assert 0 < room.records().query("kind == 'bot' and round == 6")["first"].item() < 1


def test_a_bot_with_nothing_to_learn_from_withdraws(room_with):
    async def play():
        async with bot_in(room):
            await until(lambda: not list(room.controller.bot_seats()))

    room = room_with("vae")
    assert room.bot
    asyncio.run(play())
    room.finish()
    assert set(room.records()["treatment"]) == {"none"}


def forecast(training, rounds, **recipe):
    request = bot_pb2.ForecastRequest(
        recipe=game_pb2.BotRecipe(**{"strategy": "sources", "gamma": 2, "sources": 2} | recipe),
        training=[game_pb2.Forecasts(values=each) for each in training],
        rounds=[game_pb2.Forecasts(values=each) for each in rounds],
    )
    return asyncio.run(BotServicer(None).Forecast(request, None))


def test_it_forecasts_for_a_team_that_is_in_no_game():
    random = np.random.default_rng(0)
    training = random.uniform(0.3, 0.7, (60, 2))[:, [0, 0, 0, 1, 1]] + random.normal(0, 0.03, (60, 5))
    answer = forecast(training, [[0.3] * 5, [0.7] * 5])
    assert answer.clusters == [0, 0, 0, 1, 1] and answer.forecasts[0] < 0.4 < 0.6 < answer.forecasts[1]


@pytest.mark.parametrize(
    ("training", "rounds", "recipe", "message"),
    [
        ([], [], {}, "no round to forecast"),
        ([[0.5]], [[0.5, 0.5]], {}, "each of the 2 players"),
        ([], [[50]], {}, "from 0 to 1"),
        ([], [[0.5]], {"strategy": "vea"}, 'Did you mean "vae"'),
        ([], [[0.5]], {"gamma": math.inf}, "finite number"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(training, rounds, recipe, message):
    with pytest.raises(InputError, match=message):
        forecast(training, rounds, **recipe)
