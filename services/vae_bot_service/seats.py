"""The bot's side of the game: it takes every bot seat, and plays each with the calls that any player makes."""

import asyncio
import logging
from typing import TYPE_CHECKING

import grpc
import numpy as np
from tenacity import after_log, retry, retry_if_exception_type, wait_fixed

from vae_bot_service.trained_bot import TrainedBot, as_table, train
from wocbots.games.bots.vae import CollapsedError
from wocbots.rpc.address import Address
from wocbots.rpc.statuses import error_of
from wocbots.v1 import game_pb2 as pb

if TYPE_CHECKING:
    from wocbots.v1.game_pb2_grpc import GameServiceAsyncStub

log = logging.getLogger(__name__)

CALL_SECONDS = 10
POLL_SECONDS = 0.5
FAILED_CALL = retry_if_exception_type(grpc.aio.AioRpcError)


class HeldSeat:
    def __init__(self, game: "GameServiceAsyncStub", seat: pb.BotSeat) -> None:
        self.seat = seat
        self.bot: TrainedBot | None = None
        self._game = game

    @retry(retry=FAILED_CALL, wait=wait_fixed(POLL_SECONDS), after=after_log(log, logging.DEBUG))
    async def play(self) -> None:
        """Play until the game is over or the bot withdraws. After a failed call, the next view says what is owed."""
        view = pb.View()
        while not view.HasField("closing"):
            request = pb.WatchRequest(token=self.seat.token, after=view.version)
            view = (await self._game.Watch(request, timeout=CALL_SECONDS)).view
            try:
                await self._take_turn(view.turn)
            except CollapsedError as error:
                await self._withdraw(str(error))
                break

    async def _take_turn(self, turn: pb.Turn) -> None:
        if turn.phase != "interaction":
            return
        if self.bot is None:
            players = len(turn.training[0].values) if turn.training else 0
            self.bot = await train(self.seat.recipe, as_table(turn.training, players))
            log.info("trained", extra={"team": self.seat.team, "clusters": self.bot.clusters})
        if turn.asked:
            forecast = self.bot.forecast(turn.round, np.array(turn.firsts.values))
            answer = pb.AnswerRequest(
                token=self.seat.token, seat=turn.seat, round=turn.round, stage=turn.stage, forecast=forecast
            )
            await self._game.Answer(answer, timeout=CALL_SECONDS)

    async def _withdraw(self, reason: str) -> None:
        log.warning("withdrawing", extra={"team": self.seat.team, "reason": reason})
        request = pb.WithdrawRequest(token=self.seat.token, reason=reason)
        await self._game.Withdraw(request, timeout=CALL_SECONDS)


class Seats:
    """Holds whichever seats the game offers. The game may start later than the bot, or restart."""

    def __init__(self, game: "GameServiceAsyncStub", address: Address) -> None:
        self._game = game
        self._address = address
        self._held: dict[str, tuple[HeldSeat, asyncio.Task[None]]] = {}
        self._connected: bool | None = None

    @property
    def held(self) -> list[HeldSeat]:
        return [seat for seat, _ in self._held.values()]

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                if (offered := await self._offered()) is not None:
                    self._hold(offered, tasks)
                await asyncio.sleep(POLL_SECONDS)

    def _hold(self, offered: dict[str, pb.BotSeat], tasks: asyncio.TaskGroup) -> None:
        for token in self._held.keys() - offered:
            self._held.pop(token)[1].cancel()
        for token in offered.keys() - self._held:
            seat = HeldSeat(self._game, offered[token])
            self._held[token] = seat, tasks.create_task(seat.play())

    async def _offered(self) -> dict[str, pb.BotSeat] | None:
        try:
            response = await self._game.TakeBotSeats(pb.TakeBotSeatsRequest(), timeout=CALL_SECONDS)
        except grpc.aio.AioRpcError as failure:
            if self._connected is not False:
                reason = str(error_of(failure, "game", self._address))
                log.warning("waiting for the game", extra={"reason": reason})
            self._connected = False
            return None
        if not self._connected:
            log.info("joined the game", extra={"address": str(self._address)})
        self._connected = True
        return {seat.token: seat for seat in response.seats}
