"""Keeps the workers of a user's cluster from pausing for good.

Near its memory limit a Dask worker takes no task until it has spilled results to disk. Arcmill's
memory is a model and bounded caches, none of which can spill, so the worker would wait for ever.
"""

from contextlib import suppress

from distributed import Client, Worker
from distributed.core import Status

from arcmill.corpus.progress import say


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
