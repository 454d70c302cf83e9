"""A `Trainer` that works in this process."""

from wocbots.crowd.models.network import Network
from wocbots.errors import require_installed
from wocbots.learners.cancellation import stop_if_cancelled
from wocbots.learners.networks.job import Job, Trainer


def local_trainer(device: str) -> Trainer:
    """Return a trainer for this device. Torch is loaded now, and not on import."""
    require_installed("torch", needed_by="Training networks without a --trainer")
    from wocbots.learners.networks.batched import find_device, train
    from wocbots.learners.networks.memory import room_for

    def train_here(job: Job) -> list[Network]:
        with room_for(job, device):
            return train(job, device, lambda step: stop_if_cancelled())

    find_device(device)
    return train_here
