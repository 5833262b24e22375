"""The process that holds a run's claim hands out its work, and hears how each piece of it ends."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from arcmill.corpus.job import Job
from arcmill.corpus.ledger.shards import Shard
from arcmill.corpus.options import RunOptions, Stage
from arcmill.corpus.pools import Pool, Task
from arcmill.corpus.pools.dispatch import Work, open_pool, run_all
from arcmill.corpus.progress import ShardProgress
from arcmill.corpus.worker.isolation import run_shard_carefully
from arcmill.corpus.worker.shard_run import Milestone, run_shard
from arcmill.store.check import gpus_for
from arcmill.store.options import ParserOptions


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
    ) -> Iterator[tuple[str, Milestone]]:
        """Take shards, whose weights are given by name, to the end of `stage`."""
        if not weights:
            return
        pool, needs_gpu = self.open(len(weights), parser), bool(parser and parser.device == "cuda")
        works = (_work(job, shard, stage, needs_gpu) for job, shard in tasks)
        with closing(ShardProgress(title, len(weights), sum(weights.values()))) as progress:

            def ticking(workers: int) -> None:
                progress.tick(workers)
                tick()

            for name, result in run_all(pool, works, len(weights), ticking):
                progress.advance(weights[name], result.words)
                yield name, result


def _work(job: Job, shard: Shard, stage: Stage, needs_gpu: bool) -> Work:
    plain, careful = (
        Task(function, (job, shard, stage), needs_gpu)
        for function in (run_shard, run_shard_carefully)
    )
    # A worker may die of anything, so only the second death raises suspicion of the shard.
    return Work(shard.name, shard.pieces[0].source.path, (plain, plain, careful, careful))
