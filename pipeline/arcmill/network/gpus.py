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
        if not find_spec("torch"):
            advice = install_advice("gpu")
            raise UsageError(f"--device cuda was given, but torch is not installed. It {advice}")
        raise UsageError("--device cuda was given, but torch finds no CUDA GPU on this machine")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else list(map(str, range(count)))


def pick_device(device: str) -> str:
    """`cuda` or `cpu`."""
    return "cuda" if usable_gpus(device) else "cpu"


def for_prediction(device: str, config: NetworkConfig) -> str:
    """`device`, but `cpu` in place of `auto` for a network that a GPU would not speed up."""
    small = not config.needs_torch and config.encoder.multiply_adds < _WORTH_A_GPU
    return "cpu" if device == "auto" and small else device


@cache
def has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


@cache
def _count() -> int:
    if not has_driver() or not find_spec("torch"):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
