"""The aggregator's hold on its crowd file. All of its work is done in turn, on one thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from wocbots.crowd.crowd import Crowd
from wocbots.errors import StateError
from wocbots.store.crowd_file import CrowdFile

T = TypeVar("T")


class StoreWriter:
    def __init__(self, file: CrowdFile) -> None:
        self.latest = file.latest()
        self.shut_out = file.shut_out.names()
        self._file = file
        self._thread = ThreadPoolExecutor(1)

    @property
    def crowd(self) -> Crowd:
        if self.latest is None:
            raise StateError(
                "The crowd is not trained yet. Once the parties have joined, run `wocbots train`."
            )
        return self.latest

    async def use(self, work: Callable[[CrowdFile], T]) -> T:
        """Do `work` in a transaction. Whatever it wrote is on disk when this returns."""
        return await asyncio.wrap_future(self._thread.submit(copy_context().run, self._use, work))

    async def change(self, work: Callable[[CrowdFile], T]) -> T:
        """As `use`, for work that changes the crowd. It is read again even if the caller has stopped waiting."""

        def changing() -> T:
            result = self._use(work)
            self.latest = self._file.latest()
            shut_out = self._file.shut_out.names()
            self.shut_out |= shut_out  # in place, since the guard holds this set
            self.shut_out &= shut_out
            return result

        return await asyncio.wrap_future(self._thread.submit(changing))

    def close(self) -> None:
        self._thread.shutdown()

    def _use(self, work: Callable[[CrowdFile], T]) -> T:
        with self._file.transaction():
            return work(self._file)
