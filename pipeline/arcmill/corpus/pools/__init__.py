"""Where tasks run: in one child process, or on a Dask cluster."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from arcmill.errors import MachineFault, is_machine_fault

# A worker has one core. Libraries read these when they load.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Died(Exception):
    """The process that ran a task has died. `status` is its exit status, where that is known."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class Task(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    needs_gpu: bool = False


def for_the_driver(error: Exception) -> Exception:
    """A task's error. A fault of the machine needs no library of the worker's to be understood."""
    if isinstance(error, MachineFault | OSError) or not is_machine_fault(error):
        return error
    lines = str(error).strip().splitlines()
    return MachineFault(": ".join([type(error).__name__, *lines[:1]]))


class Pool(Protocol):
    @property
    def room(self) -> int:
        """How many tasks can run at once, as of now."""

    def submit(self, key: str, task: Task) -> None: ...

    def wait(self, seconds: float) -> list[tuple[str, Any]]:
        """The key and the result or exception of each task that ends within this time."""

    def close(self) -> None: ...


def available_cores() -> int:
    """Those that this process may use, within a container's quota too."""
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) == 1:
        return 1
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)
