"""Names for the array types that cross package borders, and the one way to compile a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from arcmill.compiling import Kernel

Offsets = NDArray[np.int64]
Ids = NDArray[np.int32]
Scores = NDArray[np.float32]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, *, signature: Any = None, **options: Any) -> Function:
    """Compile `function` with numba on first use, cached on disk and free of the GIL.

    With a `signature` it is compiled for that alone. `options` are numba's.
    """
    return cast(Function, Kernel(function, signature, options))


def offsets_of(lengths: NDArray[Any]) -> Offsets:
    """Where each run starts, then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Offsets:
    """`range(start, start + length)` for each pair, one after another."""
    offsets = offsets_of(lengths)
    indices: Offsets = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return indices
