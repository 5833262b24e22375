"""Dask as a `Pool`."""

import json
import os
import pickle
import queue
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from distributed import Future, KilledWorker

import arcmill
from arcmill.corpus.pools import Died, Task, for_the_driver
from arcmill.corpus.pools.clients import dask_client
from arcmill.corpus.pools.pauses import Pauses
from arcmill.errors import ArcmillError, MachineFault, UsageError
from arcmill.storage.urls import PASSWORDS

GPU = "GPU"
_RECOUNT_SECONDS = 2


class Cluster:
    def __init__(
        self, workers: int, scheduler: str | None, gpus: Sequence[str], needs_gpu: bool
    ) -> None:
        self._futures: dict[Future[Any], str] = {}
        self._finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._room, self._counted, self._own = 0, -float("inf"), not scheduler
        self._has_own_gpus = bool(gpus) and self._own
        with ExitStack() as stack:
            self._client = stack.enter_context(dask_client(workers, scheduler, gpus))
            if scheduler:
                self._check_workers(scheduler, needs_gpu)
            self._pauses = stack.enter_context(closing(Pauses(self._client)))
            self._resources = stack.pop_all()

    def _check_workers(self, address: str, needs_gpu: bool) -> None:
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        if needs_gpu and not any(worker["resources"].get(GPU) for worker in workers):
            raise UsageError(
                f"--device cuda was given, but the cluster at {address} has no GPU worker: "
                f"start one with --resources {GPU}=1"
            )
        answers = self._client.run(run_checked, arcmill.__version__, on_error="return")
        for worker, fault in answers.items():
            if isinstance(fault, ImportError | AttributeError | ArcmillError):
                raise ArcmillError(f"the worker {worker} is refused: {fault}")

    @property
    def room(self) -> int:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            self._room, self._counted = sum(self._client.nthreads().values()), time.monotonic()
            if not self._own:
                self._pauses.end()
        return self._room

    def submit(self, key: str, task: Task) -> None:
        future = self._client.submit(
            run_checked,
            arcmill.__version__,
            pickle.dumps((task, os.getenv(PASSWORDS))),
            pure=False,
            resources={GPU: 1} if task.needs_gpu and not self._own else None,
        )
        self._futures[future] = key
        future.add_done_callback(self._finished.put)

    def wait(self, seconds: float) -> list[tuple[str, Any]]:
        try:
            future = self._finished.get(timeout=seconds)
        except queue.Empty:
            return []
        if future.cancelled():
            raise ArcmillError("the connection to the Dask scheduler was lost")
        try:
            result = future.result()
        except KilledWorker:
            result = Died("it killed its Dask worker")
        except Exception as error:
            result = error
        if isinstance(result, MachineFault) and self._has_own_gpus:
            # After an error, a CUDA context is of no use for as long as its process lives.
            holders = self._client.who_has([future]).get(future.key, [])
            key = self._futures.pop(future)
            future.release()
            self._client.restart_workers(list(holders), raise_for_error=False)
            return [(key, result)]
        return [(self._futures.pop(future), result)]

    def close(self) -> None:
        self._client.cancel(list(self._futures))
        self._resources.close()


def run_checked(version: str, task: bytes | None = None) -> Any:
    """Any release can take these arguments, so a worker of another one can say what is wrong."""
    if arcmill.__version__ != version:
        raise ArcmillError(f"a worker has Arcmill {arcmill.__version__}, and this run {version}")
    if task is None:
        return None
    (function, arguments, _), passwords = pickle.loads(task)
    if passwords:
        os.environ[PASSWORDS] = json.dumps(
            json.loads(os.getenv(PASSWORDS, "{}")) | json.loads(passwords)
        )
    try:
        return function(*arguments)
    except Exception as error:
        # As a result, or the worker would log it with a traceback beside the run's own message.
        return for_the_driver(error)
