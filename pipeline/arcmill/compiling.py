"""How kernels are compiled: for which instructions, into which cache, and by one process only."""

import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import event
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

from arcmill.errors import UsageError

INSTRUCTIONS_VARIABLE = "ARCMILL_INSTRUCTIONS"
# From the fastest to the plainest, each with the feature of the CPU that it needs.
_NEEDS = {"vnni": "avx512vnni", "avx512": "avx512bw", "avx2": "avx2", "portable": None}
# Turning a feature off turns off all that build on it.
_TURNS_OFF = {"vnni": "", "avx512": "-avx512vnni", "avx2": "-avx512f", "portable": "-avx2"}
NOTICE = "compiling for this CPU: it takes some seconds, and later runs are spared it"
# Workers take turns at compiling, and only the first of them says so.
_NOTICE_SECONDS = 120
_PACKAGE = Path(__file__).parent
# Kernels of every folder may call into these.
_SHARED = [_PACKAGE / "string_table.py"]


def compile_kernel(function: Callable[..., Any], signature: Any, options: dict[str, Any]) -> Any:
    """A numba dispatcher whose code is cached on disk."""
    instructions()
    root, before = cache_root(), numba.config.CACHE_DIR
    # numba notices a change only in the kernel's own file, and not in those that it calls.
    sources = _digest(_family(Path(function.__code__.co_filename)))
    numba.config.CACHE_DIR = str(root / sources) if root else before
    try:
        dispatcher = numba.njit(cache=bool(root), nogil=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = before
    if root and hasattr(dispatcher, "compile"):
        dispatcher.compile = _in_turn(dispatcher.compile, root)
    if signature:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


def supported_instructions() -> list[str]:
    """Those that this CPU has, the fastest first."""
    features = _features().split(",")
    return [name for name, need in _NEEDS.items() if not need or f"+{need}" in features]


@cache
def instructions() -> str:
    """The fastest that this CPU has, or those that the environment holds every kernel to."""
    supported = supported_instructions()
    wanted = os.environ.get(INSTRUCTIONS_VARIABLE) or supported[0]
    if wanted not in supported:
        raise UsageError(f"{INSTRUCTIONS_VARIABLE}={wanted}: this CPU has {', '.join(supported)}")
    if wanted != supported[0]:
        numba.config.CPU_FEATURES = f"{_features()},{_TURNS_OFF[wanted]}"
    return wanted


@cache
def _features() -> str:
    """Those that numba compiles for. `NUMBA_ENABLE_AVX=0` takes some of the CPU's away."""
    chosen: str | None = numba.config.CPU_FEATURES
    return get_host_cpu_features() if chosen is None else chosen


def _in_turn(compile_for: Callable[[Any], Any], root: Path) -> Callable[[Any], Any]:
    """While one process compiles, the others wait, and then find the code in the cache."""

    def compile_once(signature: Any) -> Any:
        notice = event.install_listener("numba:compile", _Notice(root / "notice"))
        with global_compiler_lock, _lock(root, os.getpid()), notice:
            return compile_for(signature)

    return compile_once


@cache
def _lock(root: Path, process: int) -> FileLock:
    """One for each process, since a kernel's compilation takes it again for those that it calls."""
    return FileLock(root / "lock")


class _Notice(event.Listener):  # type: ignore[misc]
    def __init__(self, last: Path) -> None:
        self._last = last

    def on_start(self, _: Any) -> None:
        if not self._last.exists() or time.time() > self._last.stat().st_mtime + _NOTICE_SECONDS:
            print(NOTICE, file=sys.stderr, flush=True)
        self._last.touch()

    def on_end(self, _: Any) -> None:
        pass


@cache
def cache_root() -> Path | None:
    """The first folder that can be written to."""
    for folder in _cache_folders():
        root = folder / "kernels"
        try:
            root.mkdir(parents=True, exist_ok=True)
            for name in ("lock", "notice"):
                if (root / name).exists():
                    (root / name).open("a").close()
            tempfile.TemporaryFile(dir=root).close()
        except OSError:
            continue
        return root
    return None


def _cache_folders() -> Iterator[Path]:
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR)
    yield Path(__file__).with_name("__pycache__")
    yield user_cache_path("arcmill")
    # The cache holds code, so a folder that anyone else could have filled will not do.
    own = Path(tempfile.gettempdir(), f"arcmill-{os.getuid()}")
    own.mkdir(mode=0o700, exist_ok=True)
    status = own.lstat()
    if status.st_uid == os.getuid() and not status.st_mode & 0o077:
        yield own


def _family(file: Path) -> Path:
    """The folder of all that a kernel may call: its part of Arcmill, or a plug-in's own folder."""
    return next((folder for folder in file.parents if folder.parent == _PACKAGE), file.parent)


@cache
def _digest(folder: Path) -> str:
    files = folder.glob("**/*.py" if folder.parent == _PACKAGE else "*.py")
    sources = b"".join(path.read_bytes() for path in [*sorted(files), *_SHARED])
    return hashlib.sha256(sources).hexdigest()[:12]
