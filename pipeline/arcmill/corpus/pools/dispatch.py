"""Hands tasks to a pool, a bounded number at a time, and deals with workers that die."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from arcmill.corpus.options import RunOptions
from arcmill.corpus.pools import Died, Pool, Task, available_cores
from arcmill.corpus.pools.child import Child
from arcmill.errors import ArcmillError

_WAIT_SECONDS = 0.5
# Each holds a CUDA context, and more than this many do not keep a GPU any busier.
_WORKERS_A_GPU = 8


class Work(NamedTuple):
    key: str
    # What the user knows it by.
    subject: str
    # Tried in turn, each after the one before has crashed.
    attempts: tuple[Task, ...]


def open_pool(options: RunOptions, tasks: int, gpus: list[str], needs_gpu: bool) -> Pool:
    """A pool for about this many tasks."""
    workers = min(options.workers or tasks, tasks)
    if workers > 1 and not options.workers:
        workers = min(workers, available_cores(), _WORKERS_A_GPU * len(gpus) or workers)
    if workers <= 1 and not options.scheduler:
        return Child()
    from arcmill.corpus.pools.cluster import Cluster

    return Cluster(workers, options.scheduler, gpus, needs_gpu)


def run_all(
    pool: Pool, works: Iterable[Work], count: int, tick: Callable[[int], None]
) -> Iterator[tuple[str, Any]]:
    """Each of `count` works' key and result, as they end. `tick` hears how many can run at once."""
    waiting, again = iter(works), deque[Work]()
    running: dict[str, Work] = {}
    while count:
        room = pool.room
        # A task in reserve spares a worker the wait for its next, but near the end it would be
        # one that another worker could have had.
        window = max(2 * room if count > 4 * room else room, 1)
        while len(running) < window and (work := again.popleft() if again else next(waiting, None)):
            running[work.key] = work
            pool.submit(work.key, work.attempts[0])
        tick(room)
        for key, result in pool.wait(_WAIT_SECONDS):
            work = running.pop(key)
            if isinstance(result, ArcmillError | OSError):
                raise result
            if not isinstance(result, Exception):
                count -= 1
                yield key, result
            elif work.attempts[1:]:
                again.append(work._replace(attempts=work.attempts[1:]))
            else:
                cause = result if isinstance(result, Died) else repr(result)
                raise ArcmillError(
                    f"the work on {work.subject} fails each time: {cause}"
                ) from result
