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
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import dask
from distributed import Client, Future, KilledWorker, Nanny, Scheduler, SpecCluster, get_worker
from distributed.client import ClosedClientError

import arcmill
from arcmill.corpus.pools import ONE_THREAD, Died, Task, for_the_driver
from arcmill.corpus.pools.workers import Failures, Pauses
from arcmill.errors import ArcmillError, MachineFault, UsageError, is_store_error
from arcmill.storage.outages import Outage, Patience, is_outage, pause
from arcmill.storage.urls import PASSWORDS

_CONNECT_SECONDS = 10
_LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_WORKER = {
    **_LOOPBACK,
    "memory_limit": 0,
    "silence_logs": logging.CRITICAL,
    "preload": ["arcmill.corpus.pools.process"],
}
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
    # It logs tracebacks of a lost connection, beside the run's own line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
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


GPU = "GPU"
_RECOUNT_SECONDS, _FETCH_SECONDS = 2, 10


class _Submitted(NamedTuple):
    key: str
    task: Task
    # The only workers that may run it; None is any.
    workers: list[str] | None


class Cluster:
    """On the user's cluster, it outlasts a restart of the scheduler and an outage of the store."""

    def __init__(
        self, workers: int, scheduler: str | None, gpus: Sequence[str], needs_gpu: bool
    ) -> None:
        self._futures: dict[Future[Any], _Submitted] = {}
        # Those that the scheduler has not got, or has lost.
        self._unsent: dict[str, Task] = {}
        self._failures = Failures()
        self._workers: dict[str, dict[str, Any]] = {}
        self._finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._room, self._counted, self._own = 0, -float("inf"), not scheduler
        self._open_client = partial(dask_client, workers, scheduler, gpus)
        self._for_scheduler = Patience(f"the Dask scheduler at {scheduler}")
        self._for_store = Patience("the workers' store")
        with ExitStack() as stack:
            self._connect(stack)
            if scheduler:
                self._check_workers(scheduler, needs_gpu)
            self._resources = stack.pop_all()

    def _connect(self, stack: ExitStack) -> None:
        self._client = stack.enter_context(self._open_client())
        self._scheduler_id = self._client.scheduler_info(n_workers=0)["id"]
        self._pauses = stack.enter_context(closing(Pauses(self._client)))

    @contextmanager
    def _reconnecting(self) -> Iterator[None]:
        """If the block loses the scheduler, wait for it and submit again all that it had."""
        try:
            yield
        except (OSError, CancelledError, ClosedClientError):
            self._unsent |= {key: task for key, task, _ in self._futures.values()}
            self._futures.clear()
            self._workers, self._counted = {}, -float("inf")
            while not self._own and self._for_scheduler.lasts("its connection was lost"):
                with suppress(OSError):
                    self._resources.close()
                pause()
                with suppress(ArcmillError, OSError):
                    self._connect(self._resources)
                    self._for_scheduler.renew()
                    return
            raise ArcmillError("the connection to the Dask scheduler was lost") from None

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
            with self._reconnecting():
                self._recount()
        return self._room

    def _recount(self) -> None:
        info = self._client.scheduler_info(n_workers=-1)
        # The client hides a failure to ask, and may have found a new scheduler by itself.
        if self._client.status != "running" or info["id"] != self._scheduler_id:
            raise ConnectionError
        self._workers = info["workers"]
        self._room = sum(worker["nthreads"] for worker in self._workers.values())
        self._counted = time.monotonic()
        if not self._own:
            self._pauses.end(self._workers)
        for future, (key, task, workers) in list(self._futures.items()):
            # It would wait for ever for workers that have left.
            if workers and self._workers.keys().isdisjoint(workers) and not future.done():
                self._unsent[key] = task
                del self._futures[future]
                future.cancel()

    def submit(self, key: str, task: Task) -> None:
        self._unsent[key] = task
        with self._reconnecting():
            self._send_all()

    def _send_all(self) -> None:
        for key, task in list(self._unsent.items()):
            self._send(key, task)
            del self._unsent[key]

    def _send(self, key: str, task: Task) -> None:
        needs_gpu = task.needs_gpu and not self._own
        able = [n for n, w in self._workers.items() if w["resources"].get(GPU) or not needs_gpu]
        workers = self._failures.choose(key, able)
        future = self._client.submit(
            run_checked,
            arcmill.__version__,
            pickle.dumps((task, os.getenv(PASSWORDS))),
            pure=False,
            workers=workers,
            resources={GPU: 1} if needs_gpu else None,
        )
        self._futures[future] = _Submitted(key, task, workers)
        future.add_done_callback(self._finished.put)

    def wait(self, seconds: float) -> list[tuple[str, Any]]:
        with self._reconnecting(), suppress(queue.Empty):
            self._send_all()
            if (future := self._finished.get(timeout=seconds)) in self._futures:
                return self._collect(future)
        return []

    def _collect(self, future: "Future[Any]") -> list[tuple[str, Any]]:
        key, task, _ = self._futures[future]
        if future.status == "error":
            error = future.exception()
            del self._futures[future]
            killed = isinstance(error, KilledWorker)
            return [(key, Died("it killed its Dask worker") if killed else error)]
        try:
            worker, result = future.result(_FETCH_SECONDS)
        except TimeoutError:
            # Its worker has gone with the result. Dask runs it again, and the rest must not wait.
            future.add_done_callback(self._finished.put)
            return []
        except (OSError, CancelledError, ClosedClientError):
            raise
        except Exception as error:
            del self._futures[future]
            return [(key, error)]
        del self._futures[future]
        self._failures.note(key, worker, result)
        if isinstance(result, Outage) and self._for_store.lasts(f"{result}, on {worker}"):
            self._unsent[key] = task
            return []
        if not isinstance(result, Exception):
            self._for_store.renew()
        of_cuda = isinstance(result, MachineFault) and "cuda" in str(result).lower()
        if of_cuda and self._workers.get(worker, {}).get("nanny"):
            # After an error, a CUDA context is of no use for as long as its process lives.
            future.release()
            # Another task's fault may have restarted it.
            with suppress(KeyError, ValueError, OSError):
                self._client.restart_workers([worker], raise_for_error=False)
            self._counted = -float("inf")
        return [(key, result)]

    def close(self) -> None:
        with suppress(OSError, ClosedClientError):
            if self._futures and self._client.status == "running":
                self._client.cancel(list(self._futures))
        self._resources.close()


def run_checked(version: str, task: bytes | None = None) -> Any:
    """Any release can take these arguments, so a worker of another one can say what is wrong.

    Gives the worker's address, and the task's result or error.
    """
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
        return get_worker().address, function(*arguments)
    except Exception as error:
        # As a result, or the worker would log it with a traceback beside the run's own message.
        if not (is_outage(error) and is_store_error(error.__cause__ or error)):
            return get_worker().address, for_the_driver(error)
        # A worker that starts during an outage has never had an answer, and so has not waited.
        pause()
        return get_worker().address, Outage(str(for_the_driver(error)))
