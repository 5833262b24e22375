"""How kernels are compiled: for which instructions, into which cache, and by one process only.

numba is imported only to compile. A process that finds a kernel in the cache links it without.
"""

import hashlib
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, cached_property, partial, update_wrapper
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from arcmill.errors import UsageError

INSTRUCTIONS_VARIABLE = "ARCMILL_INSTRUCTIONS"
# From the fastest to the plainest, each with the feature of the CPU that it needs.
_NEEDS = {"vnni": "avx512vnni", "avx512": "avx512bw", "avx2": "avx2", "portable": None}
# Turning a feature off turns off all that build on it.
_TURNS_OFF = {"vnni": "", "avx512": "-avx512vnni", "avx2": "-avx512f", "portable": "-avx2"}
NOTICE = "compiling for this CPU: it takes some seconds, and later runs are spared it"
# Workers take turns at compiling, and only the first of them says so.
_NOTICE_SECONDS = 120
_NOT_LINKABLE = b"through numba"
_PACKAGE = Path(__file__).parent
# Kernels of every folder may call into the first, and are stored as the others say.
_SHARED = [_PACKAGE / name for name in ("string_table.py", "compiling.py", "linking.py")]
_NUMBERS = {bool, float, type(None), *(np.dtype(code).type for code in "?bBhHiIlLqQfd")}
# By the flags of C order, of Fortran order and of a writable array.
_LAYOUTS = {
    order | writable: layout + " read-only" * (not writable)
    for order, layout in enumerate("ACFC")
    for writable in (0, 0x400)
}
_linking = threading.Lock()
# What numba has yet to be told.
_registrations: list[Callable[[], Any]] = []


class _OnDemand:
    """A module that is imported when it is first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(import_module(self._name), name)


numba: Any = _OnDemand("numba")
types: Any = _OnDemand("numba.types")
cgutils: Any = _OnDemand("numba.core.cgutils")
extending: Any = _OnDemand("numba.extending")


def before_compiling(register: Callable[[], Any]) -> None:
    _registrations.append(register)


def jitable(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `register_jitable`: for a plain function that kernels may call."""

    def deferred(function: Callable[..., Any]) -> Callable[..., Any]:
        # With no options at all, it would take itself for the decorator.
        before_compiling(lambda: extending.register_jitable(inline="never", **options)(function))
        return function

    return deferred


def intrinsic(typed: Callable[..., Any]) -> Any:
    """numba's `intrinsic`: for a function that writes its own LLVM code."""
    return _Intrinsic(typed)


class _Intrinsic:
    def __init__(self, typed: Callable[..., Any]) -> None:
        self._typed = typed

    @cached_property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target

        made = extending.intrinsic(self._typed)
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(made)


class Kernel:
    """A function that is compiled for each set of types that it is called with.

    Arrays, numbers and tuples of them are linked from the cache. Any other argument, and any code
    that cannot be linked, goes through numba's own dispatcher and cache.
    """

    def __init__(self, function: Callable[..., Any], signature: Any, options: dict[str, Any]):
        if os.environ.get(INSTRUCTIONS_VARIABLE):
            instructions()
        update_wrapper(self, function)
        self.py_func, self._signature, self._options = function, signature, options
        self._by_types: dict[Any, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if named:
            return self._through_numba(*arguments, **named)
        kinds = _kinds(arguments)
        if not (code := self._by_types.get(kinds)):
            code = self._by_types[kinds] = self._linked(kinds, arguments) or self._through_numba
        return code(*arguments)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    @cached_property
    def _numba_type_(self) -> Any:
        """For other kernels, which need no way in from Python."""
        self._inner = self._jitted(no_cpython_wrapper=True, no_cfunc_wrapper=True)
        return numba.typeof(self._inner)

    def _jitted(self, **options: Any) -> Any:
        return numba.njit(nogil=True, **options, **self._options)(self.py_func)

    def _linked(self, kinds: Any, arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
        function, root = self.py_func, cache_root()
        plain = not (self._signature or function.__closure__ or "<unknown>" in repr(kinds))
        if not root or not plain or len(arguments) != function.__code__.co_argcount:
            return None
        place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        key = hashlib.sha256(repr((place, kinds, self._options, _platform())).encode())
        file = root / self._sources / f"{function.__name__}-{key.hexdigest()[:24]}.code"
        with suppress(Exception):
            return self._link(file.read_bytes())
        with _turn(root):
            # Another process may have had its turn first. A damaged file is made again.
            with suppress(Exception):
                return self._link(file.read_bytes())
            return self._compiled(arguments, file)

    def _link(self, exported: bytes) -> Callable[..., Any] | None:
        from arcmill.linking import link

        with _linking:
            return link(exported, self.py_func) if exported != _NOT_LINKABLE else None

    def _compiled(self, arguments: tuple[Any, ...], file: Path) -> Callable[..., Any] | None:
        from arcmill.linking import export

        dispatcher = self._jitted(no_cfunc_wrapper=True)
        if numba.config.DISABLE_JIT:
            return None
        dispatcher.compile(signature := tuple(map(numba.typeof, arguments)))
        try:
            exported = export(dispatcher.overloads[signature])
            linked = self._link(exported)
        except Exception:
            # As when a release of numba has changed what `linking` knows of it.
            exported, linked = _NOT_LINKABLE, None
        # Only the holder of the turn writes. On a full disk, the next run compiles again.
        with suppress(OSError):
            file.parent.mkdir(exist_ok=True)
            with (draft := file.with_suffix(".draft")).open("wb") as content:
                content.write(exported)
                content.flush()
                os.fsync(content.fileno())
            draft.replace(file)
        return linked

    def _through_numba(self, *arguments: Any, **named: Any) -> Any:
        given = (each._dispatcher if isinstance(each, Kernel) else each for each in arguments)
        return self._dispatcher(*given, **named)

    @cached_property
    def _dispatcher(self) -> Any:
        with _turn(None):
            root, before = cache_root(), numba.config.CACHE_DIR
            numba.config.CACHE_DIR = str(root / self._sources) if root else before
            try:
                dispatcher = self._jitted(cache=bool(root))
            finally:
                numba.config.CACHE_DIR = before
        if not numba.config.DISABLE_JIT:
            dispatcher.compile = partial(_in_turn, dispatcher.compile, root)
            if self._signature:
                dispatcher.compile(self._signature)
                dispatcher.disable_compile()
        return dispatcher

    @property
    def _sources(self) -> str:
        """numba would notice a change only in the kernel's own file, and not in those it calls."""
        return _digest(_family(Path(self.py_func.__code__.co_filename)))


def _kinds(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """All that numba's types of these values depend on."""
    kinds: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is np.ndarray:
            kinds.append((value.dtype, value.ndim, _LAYOUTS[value.flags.num & 0x403]))
        elif kind in _NUMBERS or (kind is int and value.bit_length() < 64):
            kinds.append(kind)
        elif isinstance(value, tuple):
            kinds.append((kind, getattr(kind, "_fields", None), _kinds(value)))
        else:
            kinds.append("<unknown>")
    return tuple(kinds)


@cache
def _platform() -> str:
    """All else that the machine code depends on."""
    from arcmill.linking import package_folder, processor

    # Each of these files names its package's version.
    versions = [(package_folder(n) / "_version.py").read_bytes() for n in ("numba", "llvmlite")]
    settings = {
        name: value
        for name, value in sorted(os.environ.items())
        if name.startswith(("NUMBA_", INSTRUCTIONS_VARIABLE))
        and name not in ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS")
    }
    whole = repr((sys.version, sys.abiflags, np.__version__, versions, processor(), settings))
    return hashlib.sha256(whole.encode()).hexdigest()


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
    from numba.core.codegen import get_host_cpu_features

    chosen: str | None = numba.config.CPU_FEATURES
    return get_host_cpu_features() if chosen is None else chosen


@contextmanager
def _turn(root: Path | None) -> Iterator[None]:
    """While one process compiles, the others wait, and then find the code in the cache."""
    from numba.core import event
    from numba.core.compiler_lock import global_compiler_lock

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            if root:
                _announce(root / "notice")

        def on_end(self, _: Any) -> None:
            pass

    with global_compiler_lock, _lock(root, os.getpid()) if root else nullcontext():
        instructions()
        while _registrations:
            _registrations.pop(0)()
        with event.install_listener("numba:compile", Notice()):
            yield


def _in_turn(compile_for: Callable[[Any], Any], root: Path | None, signature: Any) -> Any:
    with _turn(root):
        return compile_for(signature)


@cache
def _lock(root: Path, process: int) -> Any:
    """One for each process, since a kernel's compilation may take it again."""
    from filelock import FileLock

    return FileLock(root / "lock")


def _announce(last: Path) -> None:
    if not last.exists() or time.time() > last.stat().st_mtime + _NOTICE_SECONDS:
        print(NOTICE, file=sys.stderr, flush=True)
    last.touch()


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
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    yield Path(__file__).with_name("__pycache__")
    from platformdirs import user_cache_path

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
