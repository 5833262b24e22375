"""Errors whose message is meant for the user: the command line prints it with no traceback."""

import re
import traceback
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
_STORE_CLIENT = re.compile(
    r"(s3fs|(aio)?botocore|gcsfs|google\.(auth|api_core|cloud)|grpc|adlfs|azure|ossfs|(aio)?oss2"
    r"|ftplib|paramiko|smbprotocol|aiohttp|urllib3)\b"
)


def is_store_error(error: BaseException) -> bool:
    """Whether a store's client raised it. Some raise a plain ValueError or RuntimeError."""
    frames = traceback.walk_tb(error.__traceback__)
    modules = [type(error).__module__, *(f.f_globals.get("__name__") or "" for f, _ in frames)]
    return any(map(_STORE_CLIENT.match, modules))


def is_machine_fault(error: BaseException) -> bool:
    if isinstance(error, MachineFault | OSError | MemoryError) or is_store_error(error):
        return True
    kind = type(error)
    of_torch = isinstance(error, RuntimeError) or kind.__module__.startswith("torch")
    return of_torch and bool(
        _DEVICE_FAULT.search(f"{kind.__name__} {error}") or "OutOfMemory" in kind.__name__
    )


def is_for_the_user(error: BaseException) -> bool:
    """Whether the message is enough, with no traceback."""
    return isinstance(error, ArcmillError | OSError) or is_store_error(error)


def require_extra(module: str, extra: str, purpose: str = "this") -> None:
    """Say what to install when `module`, which comes with the optional `extra`, is absent."""
    if find_spec(module) is None:
        raise ArcmillError(f"{purpose} needs {module}, which {install_advice(extra)}")


def install_advice(extra: str) -> str:
    return (
        f"comes with the '{extra}' extra, arcmill[{extra}]: "
        f"run pip install '.[{extra}]' in a clone of Arcmill"
    )
