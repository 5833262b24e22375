"""Dask as a `Pool`: the user's cluster, or one on this machine that lasts for the run."""

import json
import logging
import os
import pickle
import queue
import signal
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any

import dask
from distributed import Client, Future, KilledWorker, Nanny, Scheduler, SpecCluster, Worker
from distributed.core import Status

import arcmill
from arcmill.corpus.pools import ONE_THREAD, Died, Task, for_the_driver
from arcmill.corpus.progress import say
from arcmill.errors import ArcmillError, MachineFault, UsageError
from arcmill.storage.urls import PASSWORDS

_CONNECT_SECONDS = 10
_LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_WORKER = {**_LOOPBACK, "memory_limit": 0, "silence_logs": logging.CRITICAL}
_OWN_CLUSTER = {
    "logging.distributed": "critical",
    "distributed.scheduler.allowed-failures": 1,
    # A shard may hold the GIL for long, and a worker that dies here is seen to.
    "distributed.scheduler.worker-ttl": None,
    # On a busy machine, a worker may take longer to restart than Dask would wait.
    "distributed.deploy.lost-worker-timeout": "1h",
    # Nobody watches this cluster, so its cores need not spend time on watching themselves.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
    # Dask's own setting hands freed memory back at once, and each batch would fault it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # One heap for Arrow, numpy and all threads. Several would each keep their own peak.
    "distributed.nanny.pre-spawn-environ.ARROW_DEFAULT_MEMORY_POOL": "system",
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
    # Huge pages would fill the gaps between arrays.
    "distributed.nanny.pre-spawn-environ.NUMPY_MADVISE_HUGEPAGE": 0,
}


def dask_client(
    workers: int, scheduler: str | None, gpus: Sequence[str] = ()
) -> AbstractContextManager[Client]:
    """With `gpus`, its own workers are threads of one process for each, in one CUDA context."""
    if not scheduler:
        return _own_cluster(workers, gpus)
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ArcmillError(f"no Dask scheduler answers at {scheduler}: {error}") from None


@contextmanager
def _own_cluster(workers: int, gpus: Sequence[str]) -> Iterator[Client]:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    pins = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus[:workers]] or [{}] * workers
    shares = (len(range(number, workers, len(pins))) for number in range(len(pins)))
    nannies = {
        number: {"cls": Nanny, "options": _WORKER | {"env": ONE_THREAD | pin, "nthreads": threads}}
        for number, (pin, threads) in enumerate(zip(pins, shares, strict=True))
    }
    with (
        tempfile.TemporaryDirectory(prefix="arcmill-dask-") as folder,
        dask.config.set(_OWN_CLUSTER, temporary_directory=folder),
    ):
        with _ctrl_c_ignored():
            cluster = SpecCluster(nannies, {"cls": Scheduler, "options": _LOOPBACK | {"port": 0}})
        with cluster, Client(cluster, set_as_default=False) as client:
            yield client


@contextmanager
def _ctrl_c_ignored() -> Iterator[None]:
    """Processes that start meanwhile go on ignoring it, and leave it to the run."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


class Pauses:
    def __init__(self, client: Client) -> None:
        self._client = client
        # The share of its limit at which each resumed worker was set to pause.
        self._fractions: dict[str, float] = {}

    def end(self) -> None:
        """Resume the workers that have paused. A nanny still ends one that passes its limit."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        paused = [name for name, worker in workers.items() if worker["status"] == "paused"]
        if not paused:
            return
        for name, fraction in self._client.run(_resume, workers=paused, on_error="ignore").items():
            if fraction:
                self._fractions[name] = fraction
                limit = workers[name]["memory_limit"] >> 20
                say(f"the worker {name} is near its memory limit of {limit:,} MiB: give it more")

    def close(self) -> None:
        for name, fraction in self._fractions.items():
            # The worker may have left, or the scheduler.
            with suppress(OSError, KeyError):
                self._client.run(_pause_at, fraction, workers=[name], on_error="ignore")


def _resume(dask_worker: Worker) -> float:
    fraction = dask_worker.memory_manager.memory_pause_fraction
    if fraction and dask_worker.status == Status.paused:
        dask_worker.memory_manager.memory_pause_fraction = False
        dask_worker.status = Status.running
        return float(fraction)
    return 0


def _pause_at(fraction: float, dask_worker: Worker) -> None:
    dask_worker.memory_manager.memory_pause_fraction = fraction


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
