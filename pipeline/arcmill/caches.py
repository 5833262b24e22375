"""One allowance of memory for the caches of words of all the models in a process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

# One model's caches fit when they are full. Those of twenty would take over a gigabyte.
_ALLOWANCE = 96 << 20


class Cache(Protocol):
    @property
    def nbytes(self) -> int: ...


Own = TypeVar("Own", bound=Cache)

# By owner, with its size. The one that was used longest ago comes first.
_idle = WeakKeyDictionary[Any, tuple[Any, int]]()
_lock = threading.Lock()


@contextmanager
def cache_of(owner: Any, empty: Callable[[], Own]) -> Iterator[Own]:
    """The owner's cache, or an empty one if that had to make room. It must not refer to `owner`.

    No other thread can reach it meanwhile. After an error it is dropped, since it may be wrong.
    """
    with _lock:
        found = _idle.pop(owner, None)
    cache = found[0] if found else empty()
    yield cache
    with _lock:
        room = _ALLOWANCE - cache.nbytes
        for other, (_, size) in reversed(list(_idle.items())):
            if (room := room - size) < 0:
                del _idle[other]
        _idle[owner] = cache, cache.nbytes
