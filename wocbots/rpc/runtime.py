"""Running a service's process, with the interpreter set up so that heavy work delays a small request very little."""

import asyncio
import ctypes
import gc
import platform
import signal
import sys
from collections.abc import Awaitable, Callable

import uvloop

# A request takes the interpreter's lock hundreds of times, and waits this long each time if another thread is busy.
# Shorter still, the event loop and the store's writer would lose time in handing the lock to and fro.
SWITCH_SECONDS = 0.0005
# How many new objects start a collection. With Python's 700, a big job brings on many full ones.
YOUNG_OBJECTS = 10_000
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # as in mallopt(3)
REUSED_BYTES = 30 * 2**20


def run_until_stopped(main: Callable[[], Awaitable[None]]) -> None:
    """Run a service's main coroutine. SIGTERM or Ctrl-C cancels it, so that its `finally` blocks run."""

    async def stoppable() -> None:
        task = asyncio.ensure_future(main())
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, lambda: task.cancelling() or task.cancel())
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # a collection stops every thread, and need not look through the loaded modules
    gc.set_threshold(YOUNG_OBJECTS)
    keep_freed_memory()
    uvloop.run(stoppable())


def keep_freed_memory() -> None:
    """Have glibc reuse the buffers of big messages. Asking the system for new pages adds an eighth to a big round."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)
        mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BYTES)
