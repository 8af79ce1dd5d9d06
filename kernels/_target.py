"""What the standard kernels need to know of the target that they are compiled for."""

import tilelang.language as T
import torch
from tilelang.carver.arch import driver
from tilelang.rocm.target import target_is_rdna
from tilelang.utils.target import determine_target


def on_gpu():
    return determine_target("auto") != "llvm"


def on_amd():
    return determine_target("auto") == "hip"


def on_rdna() -> bool:
    return target_is_rdna(None)


def on_hopper():
    return on_gpu() and torch.cuda.get_device_capability()[0] == 9


def multiprocessors():
    return driver.get_num_sms()


def shared_kib():
    """The most shared memory that a block may have."""
    return driver.get_max_dynamic_shared_size_bytes() // 1024


def by_target(hopper, gpu, cpu, amd=None):
    """The value that is meant for this target; `gpu` is for any GPU that has none of its own."""
    if amd and on_amd():
        return amd
    if on_hopper():
        return hopper
    return gpu if on_gpu() else cpu


@T.macro
def follow_previous_kernel():
    """Comes first in every launch. If the caller allows it, a kernel's start then overlaps the end of the last."""
    T.pdl_sync()
    T.pdl_trigger()
