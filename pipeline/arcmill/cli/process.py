"""Sets up the command's own process for parsing. A program that imports Arcmill is left alone."""

import ctypes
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


class _PandasHider:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)
