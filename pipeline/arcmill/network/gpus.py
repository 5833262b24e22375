"""Which GPUs there are. Imports torch only on a machine that has NVIDIA's driver."""

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec

from arcmill.errors import UsageError, install_advice
from arcmill.network.config import NetworkConfig

# Multiply-adds a word. Below this, a few cores with the 8-bit engine outrun the one process that
# feeds a GPU, and spare the seconds that torch takes to start.
_WORTH_A_GPU = 2_000_000


def usable_gpus(device: str) -> list[str]:
    """What `CUDA_VISIBLE_DEVICES` calls each GPU that `--device` lets a run use."""
    count = 0 if device == "cpu" else _count()
    if device == "cuda" and not count:
        raise UsageError(f"--device cuda was given, but {_why_no_gpu()}")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else list(map(str, range(count)))


def pick_device(device: str) -> str:
    """`cpu`, or `cuda` with torch set up for it."""
    if not usable_gpus(device):
        return "cpu"
    import torch

    # cuDNN's attention builds a plan for each new shape, and nearly every batch has one. The
    # switch is for the whole process, so a block that restored it would race with other threads.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return "cuda"


def for_prediction(device: str, config: NetworkConfig) -> str:
    """`device`, but `cpu` in place of `auto` for a network that a GPU would not speed up."""
    small = not config.needs_torch and config.encoder.multiply_adds < _WORTH_A_GPU
    return "cpu" if device == "auto" and small else device


def has_driver() -> bool:
    return _driver() is not None


@cache
def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def _why_no_gpu() -> str:
    if not find_spec("torch"):
        return f"torch is not installed. It {install_advice('gpu')}"
    if (driver := _driver()) is None:
        return "torch finds no CUDA GPU on this machine, which has no NVIDIA driver"
    import torch

    if not (built := torch.version.cuda):
        return f"torch {torch.__version__} was built without CUDA: install its CUDA build"
    # 12080 is CUDA 12.8. Within a major version, an older driver runs a newer build.
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.pointer(version))
    major, minor = divmod(version.value // 10, 100)
    if 0 < major < int(built.partition(".")[0]):
        return (
            f"the NVIDIA driver is too old for this torch: it supports CUDA {major}.{minor}, and "
            f"torch was built for {built}. Update the driver, or install torch for CUDA {major}"
        )
    return "torch finds no CUDA GPU on this machine"


@cache
def _count() -> int:
    if not has_driver() or not find_spec("torch"):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
