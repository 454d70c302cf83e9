"""Choosing a device, and giving its memory back, as far as a machine with no GPU can show."""

import gc
import weakref
from contextlib import suppress

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.services.trainer_service.jobs import job
from wocbots.errors import InputError, LimitError, StateError
from wocbots.learners.networks import batched
from wocbots.learners.networks.memory import room_for

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(autouse=True)
def forget_devices():
    batched.find_device.cache_clear()
    yield
    batched.find_device.cache_clear()


def test_a_device_that_holds_tensors_but_computes_nothing_is_refused():
    assert torch.empty(0, device="meta").is_meta
    with pytest.raises(InputError, match='can\'t use the device "meta"'):
        batched.find_device("meta")


def test_a_card_that_the_build_has_no_kernels_for_is_refused_by_name_and_passed_over_by_auto(
    monkeypatch, caplog
):
    def ones(*size, device):
        if device == "cuda":
            raise RuntimeError(f"{NO_KERNEL}\nCompile with TORCH_USE_CUDA_DSA.")
        return torch.full(size, 1.0)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    with pytest.raises(InputError, match=f"{NO_KERNEL}. Use"):
        batched.find_device("cuda")
    assert batched.find_device("auto").type == "cpu"
    assert NO_KERNEL in caplog.records[-1].reason


@pytest.mark.parametrize("ending", [None, torch.OutOfMemoryError, StateError, KeyboardInterrupt])
def test_no_tensor_is_held_when_the_cache_is_emptied_however_a_training_ends(monkeypatch, ending):
    def tensors():
        return [each for each in gc.get_objects() if type(each) is torch.Tensor]

    def on_step(step):
        made.extend(weakref.ref(each) for each in tensors() if id(each) not in earlier)
        if ending:
            raise ending

    earlier, made, held, work = {id(each): each for each in tensors()}, [], [], job(steps=4)
    monkeypatch.setattr(
        torch.cuda, "empty_cache", lambda: held.append(sum(each() is not None for each in made))
    )
    with suppress(LimitError, StateError, KeyboardInterrupt), room_for(work, "cpu"):
        batched.train(work, "cpu", on_step)
    assert made and held == [0]


@pytest.mark.parametrize("shape", [{"hidden": (4, 1)}, {"rows": 1}], ids=["one unit", "one row"])
def test_no_product_with_an_inner_size_of_one_is_a_bmm_which_on_cuda_needs_a_compiler(shape):
    outer_products = set()

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            name = operation.overloadpacket.__name__
            if name in ("bmm", "matmul", "baddbmm", "baddbmm_") and args[-2].shape[-1] == 1:
                outer_products.add(name)
            return operation(*args, **(kwargs or {}))

    with Recording():
        batched.train(job(steps=2, **shape))
    assert outer_products and outer_products <= {"baddbmm", "baddbmm_"}
