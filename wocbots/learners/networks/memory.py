"""Whether a job fits in memory. Linux kills a process that takes too much, so this is worked out beforehand."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from math import inf
from pathlib import Path
from traceback import clear_frames

import numpy as np
import torch

from wocbots.errors import LimitError
from wocbots.learners.networks.batched import GROUP_STEPS, find_device
from wocbots.learners.networks.job import Job
from wocbots.learners.networks.stack import widths

FIX = "Train on fewer rows, with fewer or smaller agents, or on a larger machine."
CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
FLOAT_BYTES = 4
INDEX_BYTES = 8


def free_bytes(device: str = "cpu") -> float:
    """Return the free memory, which is infinite where the system doesn't say."""
    if (place := find_device(device)).type == "cuda":
        reusable = torch.cuda.memory_reserved(place) - torch.cuda.memory_allocated(place)
        return torch.cuda.mem_get_info(place)[0] + reusable
    free = inf
    with suppress(OSError):
        free = _reported("/proc/meminfo", "MemAvailable")
    for limit in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            free = min(free, int(limit.read_text()) - _reported("/proc/self/status", "RssAnon"))
    return max(free, 0)


def bytes_needed(job: Job) -> int:
    """Return roughly what training takes, beyond the job itself."""
    sizes = [
        max(layer) for layer in zip(*(widths(spec, job.target.outputs) for spec in job.specs), strict=True)
    ]
    networks, batch = len(job.specs) * job.copies, min(job.schedule.batch, len(job.inputs))
    tables = sum(each.nbytes for each in vars(job).values() if isinstance(each, np.ndarray))
    # Each weight comes with its gradient and Adam's two moments.
    weights = 4 * networks * sum(n * m for n, m in pairwise(sizes))
    signals = batch * (len(job.specs) * sizes[0] + 3 * networks * sum(sizes[1:]))
    # One group of steps is gathered while the one before it is still held.
    gathered = 2 * GROUP_STEPS * batch * (job.inputs.shape[1] + len(job.specs) + networks)
    return (
        tables + FLOAT_BYTES * (weights + signals + gathered) + 3 * INDEX_BYTES * job.schedule.steps * batch
    )


def require_room(needed: int, free: float) -> None:
    if needed > free:
        raise LimitError(f"Training needs about {_size(needed)} of memory, and {_size(free)} is free. {FIX}")


@contextmanager
def room_for(job: Job, device: str) -> Iterator[None]:
    """Refuse a job that can't fit, and explain one that turns out not to."""
    require_room(bytes_needed(job), free_bytes(device))
    try:
        yield
    except BaseException as error:
        clear_frames(error.__traceback__)  # they hold the training's tensors for as long as the error is kept
        # On the CPU, torch has no class for this.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise LimitError(f'Training ran out of memory on "{device}". {FIX}') from None
        raise
    finally:
        torch.cuda.empty_cache()  # or other users of the GPU would go without


def _reported(file: str, field: str) -> float:
    found = re.search(rf"^{field}:\s*(\d+) kB", Path(file).read_text(), re.MULTILINE)
    if not found:
        raise OSError(f"{file} has no {field}")
    return 1024 * int(found[1])


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
