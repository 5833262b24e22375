"""A Dask client: of the user's cluster, or of one on this machine that lasts as long as it does."""

import logging
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import dask
from distributed import Client, Nanny, Scheduler, SpecCluster

from arcmill.corpus.pools import ONE_THREAD
from arcmill.errors import ArcmillError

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
