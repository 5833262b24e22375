"""Hands a run's tasks to a pool, a bounded number at a time, and retries those that fail."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from arcmill.corpus.format.shards import Shard
from arcmill.corpus.job import Job
from arcmill.corpus.options import RunOptions, Stage
from arcmill.corpus.pools import Died, Pool, Task, available_cores
from arcmill.corpus.pools.child import Child
from arcmill.corpus.progress import ShardProgress
from arcmill.corpus.worker.isolation import run_shard_carefully
from arcmill.corpus.worker.shard import ShardResult, run_shard
from arcmill.errors import ArcmillError, MachineFault, is_machine_fault
from arcmill.models.options import ParserOptions
from arcmill.models.routes import gpus_for

_WAIT_SECONDS = 0.5
# They are threads of one process, so more than this many would only wait for the GIL.
_WORKERS_A_GPU = 4
# Before each new try of a task that met a fault of the machine.
FAULT_WAITS = (0.0, 2.0)


class Work(NamedTuple):
    key: str
    # What the user knows it by.
    subject: str
    # Tried in turn, each after the one before has crashed.
    attempts: tuple[Task, ...]
    # The faults of the machine that it has met. They use up no attempt.
    faults: int = 0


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
    pool: Pool, works: Iterable[Work | None], count: int, tick: Callable[[int], None]
) -> Iterator[tuple[str, Any]]:
    """Each of about `count` works' key and result, as they end.

    A None among them says that no more can start before one that runs has ended, or got further.
    `tick` hears how many can run at once.
    """
    waiting, again = iter(works), deque[Work]()
    running: dict[str, Work] = {}
    while True:
        room = pool.room
        # A task in reserve spares a worker the wait for its next, but near the end it would be
        # one that another worker could have had.
        window = max(2 * room if count > 4 * room else room, 1)
        while len(running) < window and (work := again.popleft() if again else next(waiting, None)):
            running[work.key] = work
            pool.submit(work.key, work.attempts[0])
        if not running:
            return
        tick(room)
        for key, result in pool.wait(_WAIT_SECONDS):
            work = running.pop(key)
            if isinstance(result, Exception):
                again.append(_next_try(work, result))
            else:
                count -= 1
                yield key, result


def _next_try(work: Work, error: Exception) -> Work:
    if is_machine_fault(error):
        if work.faults < len(FAULT_WAITS):
            time.sleep(FAULT_WAITS[work.faults])
            return work._replace(faults=work.faults + 1)
        if isinstance(error, OSError):
            raise error
        raise MachineFault(
            f"the machine failed on {work.subject}, {work.faults + 1} times: {error}. "
            "Nothing was rejected for it, and the same command goes on from here"
        ) from error
    if isinstance(error, ArcmillError):
        raise error
    if not work.attempts[1:]:
        cause = error if isinstance(error, Died) else repr(error)
        raise ArcmillError(f"the work on {work.subject} fails each time: {cause}") from error
    return work._replace(attempts=work.attempts[1:])


class Driver:
    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._pool: Pool | None = None

    def close(self) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def open(self, tasks: int, parser: ParserOptions | None) -> Pool:
        """The first call decides. With a `parser`, the pool can predict on its device."""
        if self._pool is None:
            gpus = gpus_for(parser) if parser and not self._options.scheduler else []
            needs_gpu = bool(parser and parser.device == "cuda")
            self._pool = open_pool(self._options, tasks, gpus, needs_gpu)
        return self._pool

    def map(
        self, title: str, function: Callable[..., Any], calls: Mapping[str, tuple[Any, ...]]
    ) -> Iterator[tuple[str, Any]]:
        """Each call's key, which says what it is about, and its result, as they end."""
        works = (Work(key, key, (Task(function, call),) * 2) for key, call in calls.items())
        with closing(ShardProgress(title, len(calls), len(calls))) as progress:
            for result in run_all(self.open(len(calls), None), works, len(calls), progress.tick):
                progress.advance(1, 0)
                yield result

    def run(
        self,
        title: str,
        tasks: Iterable[tuple[Job, Shard]],
        weights: Mapping[str, int],
        stage: Stage,
        parser: ParserOptions | None,
        tick: Callable[[], None] = lambda: None,
    ) -> Iterator[tuple[str, ShardResult]]:
        """Take shards, whose weights are given by name, to the end of `stage`."""
        if not weights:
            return
        pool, needs_gpu = self.open(len(weights), parser), bool(parser and parser.device == "cuda")
        works = (shard_work(job, shard, stage, needs_gpu) for job, shard in tasks)
        with closing(ShardProgress(title, len(weights), sum(weights.values()))) as progress:

            def ticking(workers: int) -> None:
                progress.tick(workers)
                tick()

            for name, result in run_all(pool, works, len(weights), ticking):
                progress.advance(weights[name], result.words)
                yield name, result


def shard_work(job: Job, shard: Shard, stage: Stage, needs_gpu: bool) -> Work:
    plain, careful = (
        Task(function, (job, shard, stage), needs_gpu)
        for function in (run_shard, run_shard_carefully)
    )
    # A worker may die of anything, so only the second death raises suspicion of the shard.
    return Work(shard.name, shard.pieces[0].source.path, (plain, plain, careful, careful))
