"""A Room behind the service's real pages. Its clock stands still, so no test races a deadline."""

import asyncio
import threading
from contextlib import AsyncExitStack

from game_service.main import TICK_SECONDS, GameSetup, game_app
from tests.services.game_service.room import Room
from wocbots.launch.ports import reserve
from wocbots.rpc.address import Address
from wocbots.web.site import Site, serving_pages


class ServedRoom(Room):
    """Once it is up, use the Room only through `do`, which runs on the server's thread."""

    def __init__(self, path, toml, stack):
        super().__init__(path, toml, stack)
        self._site = Site(reserve(Address("127.0.0.1", 0)))
        self._loop = asyncio.new_event_loop()
        self._running = AsyncExitStack()
        thread = threading.Thread(target=self._loop.run_forever)
        thread.start()
        stack.callback(self._loop.close)
        stack.callback(thread.join)
        stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        stack.callback(self.go_down)
        self.come_up()

    def do(self, function, *arguments, **keywords):
        async def call():
            return function(*arguments, **keywords)

        return self._run(call())

    def come_up(self):
        self._run(self._serve())

    def go_down(self):
        self._run(self._running.aclose())
        self.now += 1  # a page knows of a restart by the new deadline

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _serve(self):
        self.restart()
        app = game_app(self.controller, GameSetup(self.path, None, self._site, None))
        self.url = await self._running.enter_async_context(serving_pages(app, self._site))
        self._running.callback(self.controller.dismiss_watchers)
        self._running.callback(asyncio.create_task(self._tick()).cancel)

    async def _tick(self):
        while True:
            self.controller.tick()
            await asyncio.sleep(TICK_SECONDS)
