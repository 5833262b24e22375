"""Queries run in child processes, so that one can always be stopped: its process is killed."""

import asyncio
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from arcmill.explorer.messages import OUT_OF_MEMORY, CorpusFiles, Fragment, PageRequest, problem

_TICK = 0.02


class Limits(NamedTuple):
    seconds: float = 60
    # Of the server and its workers together.
    memory_mb: int = 1800
    workers: int = 3

    @property
    def query_mb(self) -> int:
        """DuckDB's share in one worker. The rest is for Python, and for rows on their way out."""
        return self.memory_mb // (self.workers + 3)


class _Worker:
    def __init__(self, source: CorpusFiles, limits: Limits, scratch: Path) -> None:
        # A killed query cannot remove what it spilled to disk.
        self._folder = tempfile.mkdtemp(dir=scratch)
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(
            target=_work, args=(theirs, source, limits.query_mb, self._folder), daemon=True
        )
        self.process.start()
        theirs.close()

    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).memory_info().rss
        return 0

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()
        shutil.rmtree(self._folder, ignore_errors=True)


class Workers:
    """A few warm processes. A job waits for a free one, and its time counts from then."""

    def __init__(self, source: CorpusFiles, limits: Limits) -> None:
        self._source, self._limits = source, limits
        self.scratch = Path(tempfile.mkdtemp(prefix="arcmill-serve-"))
        self._turns = asyncio.Semaphore(limits.workers)
        self._idle = [self._start()]
        self._busy: list[_Worker] = []

    def close(self) -> None:
        while self._idle or self._busy:
            (self._idle or self._busy).pop().kill()
        shutil.rmtree(self.scratch, ignore_errors=True)

    async def run(self, job: PageRequest, give: Callable[[Fragment], None]) -> None:
        """Hand each part to `give`. Cancelling the task ends the query."""
        async with self._turns:
            while self._idle and not self._idle[-1].process.is_alive():
                self._idle.pop().kill()
            worker = self._idle.pop() if self._idle else self._start()
            self._busy.append(worker)
            finished = False
            try:
                finished = await self._watch(worker, job, give)
            except (EOFError, ConnectionError):
                advice = "Its process ended. The terminal that runs the server may say why."
                give(problem(500, "This query failed", advice))
            finally:
                if worker in self._busy:
                    self._busy.remove(worker)
                    if finished:
                        self._idle.append(worker)
                    else:
                        worker.kill()

    def _start(self) -> _Worker:
        return _Worker(self._source, self._limits, self.scratch)

    async def _watch(
        self, worker: _Worker, job: PageRequest, give: Callable[[Fragment], None]
    ) -> bool:
        """Whether the job came to its end."""
        deadline = time.monotonic() + self._limits.seconds
        worker.pipe.send(job)
        while True:
            while worker.pipe.poll():
                if (part := worker.pipe.recv()) is None:
                    return True
                give(part)
            if time.monotonic() > deadline:
                heading = f"This query was stopped after {self._limits.seconds:g} seconds"
                advice = (
                    "Narrow it, run its command in a terminal, "
                    "or start the server with a higher --timeout."
                )
                give(problem(504, heading, advice))
                return False
            if self._must_give_way(worker):
                give(OUT_OF_MEMORY)
                return False
            await asyncio.sleep(_TICK)

    def _must_give_way(self, worker: _Worker) -> bool:
        """DuckDB's limit misses Arrow and Python. Idle workers go first, then the largest query."""
        sizes = {each: each.memory() for each in (*self._idle, *self._busy)}
        excess = sum(sizes.values()) + psutil.Process().memory_info().rss
        excess -= self._limits.memory_mb * 10**6
        while excess > 0 and self._idle:
            excess -= sizes[self._idle[0]]
            self._idle.pop(0).kill()
        return excess > 0 and worker is max(self._busy, key=sizes.__getitem__)


def _work(pipe: "Connection[Any, Any]", source: CorpusFiles, query_mb: int, folder: str) -> None:
    # Ctrl-C reaches every process of the terminal, and the server ends its workers itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_server, args=(folder,), daemon=True).start()
    tempfile.tempdir = folder
    # The server itself needs none of what this imports.
    from arcmill.explorer.answers import answering

    answer = answering(source, query_mb, Path(folder).parent)
    with suppress(EOFError, ConnectionError):
        while True:
            for part in answer(pipe.recv()):
                pipe.send(part)
            pipe.send(None)


def _end_with_the_server(folder: str) -> None:
    if server := multiprocessing.parent_process():
        server.join()
        shutil.rmtree(Path(folder).parent, ignore_errors=True)
        os._exit(1)
