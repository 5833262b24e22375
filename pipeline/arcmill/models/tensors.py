"""A file of weights: half precision, or matrices in 8 bits with a scale for each row."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

WeightBits = Literal[8, 16]
Tensors = dict[str, NDArray[Any]]

_SCALES, _TOP = "/scales", 127


def save_tensors(tensors: Mapping[str, NDArray[Any]], path: Path, bits: WeightBits) -> None:
    stored: Tensors = {}
    for name, values in tensors.items():
        if values.dtype.kind != "f":
            stored[name] = values
        elif bits == 8 and values.ndim == 2 and values.size:
            exact = values.astype(np.float32)
            scales = np.abs(exact).max(axis=1, keepdims=True) / _TOP
            stored[name] = np.rint(exact / np.where(scales, scales, 1)).astype(np.int8)
            stored[name + _SCALES] = scales
        else:
            stored[name] = values.astype(np.float16)
    # `save_file` would leave the file readable by its owner alone.
    path.write_bytes(save({name: np.asarray(v, order="C") for name, v in stored.items()}))


def load_tensors(path: Path, as_stored: tuple[str, ...] = ()) -> Tensors:
    """A matrix whose name begins with one of `as_stored` keeps its 8 bits, and its scales."""
    stored = load_file(path)
    for name in [name for name in stored if name + _SCALES in stored]:
        if not name.startswith(as_stored):
            stored[name] = stored[name] * stored.pop(name + _SCALES)
    return stored
