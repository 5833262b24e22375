"""What differs between the CPU and CUDA: copying to the device, and its precision."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from arcmill.arrays import Offsets

_ROUND_WORDS = 64
_threads = threading.local()


def to_device(values: NDArray[Any], device: torch.device) -> Tensor:
    """From pinned memory a copy does not block, so the host prepares the next batch meanwhile."""
    tensor = torch.from_numpy(values)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def to_host(tensor: Tensor) -> Tensor:
    """From a GPU the copy is only queued: read it after `own_stream`'s block."""
    if tensor.device.type == "cpu":
        return tensor
    pinned = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
    return pinned.copy_(tensor, non_blocking=True)


@contextmanager
def own_stream(device: torch.device) -> Iterator[None]:
    """Queue the block's work apart from other threads', and wait for it at the end.

    So one thread's copies overlap another's computing.
    """
    if device.type == "cpu":
        yield
        return
    if not hasattr(_threads, "stream"):
        _threads.stream = torch.cuda.Stream(device)
    # The weights were copied on the default stream.
    _threads.stream.wait_stream(torch.cuda.default_stream(device))
    with torch.cuda.stream(_threads.stream):
        yield
    _threads.stream.synchronize()


def reduced_precision(
    device: torch.device, dtype: torch.dtype, *, cpu: bool = False
) -> AbstractContextManager[Any]:
    """Always on CUDA. With `cpu`, also on a CPU where bfloat16 is faster than float32."""
    if device.type == "cuda" or (cpu and has_native_bf16()):
        return torch.autocast(device.type, dtype)
    return nullcontext()


def with_filler(lengths: Offsets) -> Offsets:
    """One more sentence makes a round number of words: bfloat16 products compile for each shape."""
    return np.append(lengths, _ROUND_WORDS - lengths.sum() % _ROUND_WORDS)


@cache
def has_native_bf16() -> bool:
    # Older releases of torch cannot tell, and stay with float32.
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Use `count` threads within the block; 0 changes nothing."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
