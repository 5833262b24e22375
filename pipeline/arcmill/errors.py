"""Errors whose message is meant for the user: the command line prints it with no traceback."""

import re
from importlib.util import find_spec


class ArcmillError(Exception):
    """The work failed or is incomplete."""

    exit_status = 1


class UsageError(ArcmillError):
    """The request itself is wrong: a bad option, recipe key or query."""

    exit_status = 2


class CorpusChanged(ArcmillError):
    """A writer replaced files that were being read. Read again from the start."""


class MachineFault(ArcmillError):
    """A device, a disk, the memory or the network failed. No record is to blame."""


# torch raises most faults of a device as a plain RuntimeError.
_DEVICE_FAULT = re.compile(
    r"cuda|cudnn|cublas|nccl|nvidia|nvml|\bhip\b|device-side|\bgpu|out of memory|allocate memory"
    r"|bad_alloc|can't start new thread|AcceleratorError",
    re.IGNORECASE,
)
_NETWORK_CLIENTS = ("botocore", "aiobotocore", "aiohttp", "urllib3")


def is_machine_fault(error: BaseException) -> bool:
    if isinstance(error, MachineFault | OSError | MemoryError):
        return True
    kind = type(error)
    if kind.__module__.partition(".")[0] in _NETWORK_CLIENTS:
        return True
    of_torch = isinstance(error, RuntimeError) or kind.__module__.startswith("torch")
    return of_torch and bool(
        _DEVICE_FAULT.search(f"{kind.__name__} {error}") or "OutOfMemory" in kind.__name__
    )


def is_for_the_user(error: BaseException) -> bool:
    """Whether the message is enough, with no traceback. S3's client has errors of its own."""
    return isinstance(error, ArcmillError | OSError) or "botocore" in type(error).__module__


def require_extra(module: str, extra: str, purpose: str = "this") -> None:
    """Say what to install when `module`, which comes with the optional `extra`, is absent."""
    if find_spec(module) is None:
        raise ArcmillError(f"{purpose} needs {module}, which {install_advice(extra)}")


def install_advice(extra: str) -> str:
    return (
        f"comes with the '{extra}' extra, arcmill[{extra}]: "
        f"run pip install '.[{extra}]' in a clone of Arcmill"
    )
