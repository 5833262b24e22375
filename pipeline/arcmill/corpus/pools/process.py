"""Sets up Arcmill's own processes for parsing. A program that imports Arcmill is left alone."""

import ctypes
import gc
import os
import sys
from contextlib import suppress

_MEMORY = {
    # One heap for Arrow and numpy. Two would each keep their own peak.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # Huge pages would fill the gaps between arrays.
    "NUMPY_MADVISE_HUGEPAGE": "0",
}
# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD. With its own values, each batch would hand its
# arrays back to the system, and the next would fault them in again.
_MALLOC = {-1: 64 << 20, -3: 16 << 20}


def prepare_for_parsing() -> None:
    if "pyarrow" in sys.modules:
        return
    for name, value in _MEMORY.items():
        os.environ.setdefault(name, value)
    if sys.platform == "linux":
        with suppress(AttributeError):
            for setting in _MALLOC.items():
                ctypes.CDLL(None).mallopt(*setting)
    # Arrow imports pandas, if it is installed, to ask whether its first list is a Series.
    sys.meta_path.insert(0, hider := _PandasHider())
    try:
        import pyarrow as pa

        pa.array([""])
    finally:
        sys.meta_path.remove(hider)


def dask_setup(worker: object) -> None:
    """Dask calls this in each worker of the run's own cluster."""
    gc.set_threshold(50_000)
    prepare_for_parsing()


class _PandasHider:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)
