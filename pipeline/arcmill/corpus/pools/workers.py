"""Keeps a cluster's workers that fail, or that pause for good, from stopping a run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from distributed import Client, Worker
from distributed.core import Status

from arcmill.corpus.progress import say
from arcmill.storage.outages import Outage

# A worker gets no more tasks once this many in a row have failed on it and succeeded on another.
_STRIKES = 2


class Failures:
    """A broken worker is always free, since it fails at once, and so it would take every retry."""

    def __init__(self) -> None:
        # The workers that each task has failed on, and those whose latest task failed.
        self._tried: dict[str, dict[str, Exception]] = defaultdict(dict)
        self._failing, self._retired = set[str](), set[str]()
        self._strikes = Counter[str]()

    def choose(self, key: str, workers: Collection[str]) -> list[str] | None:
        """The workers that may run a task; None is any."""
        tried = self._tried.get(key, {}).keys()
        for shunned in (self._retired | tried | (self._failing if tried else set()), tried):
            if others := [worker for worker in workers if worker not in shunned]:
                return others if len(others) < len(workers) else None
        return None

    def note(self, key: str, worker: str, result: object) -> None:
        if isinstance(result, Exception):
            self._tried[key][worker] = result
            self._failing.add(worker)
            return
        self._failing.discard(worker)
        del self._strikes[worker]
        for other, error in self._tried.pop(key, {}).items():
            # An outage fails all workers, and the first to get through would retire the rest.
            self._strikes[other] += other in self._failing and not isinstance(error, Outage)
            if self._strikes[other] >= _STRIKES and other not in self._retired:
                self._retired.add(other)
                say(f"the worker {other} fails what others can do, and gets no more: {error}")


class Pauses:
    """Near its memory limit a Dask worker takes no task until it has spilled results to disk.

    Arcmill's memory is a model and bounded caches, which cannot spill, so it would wait for ever.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        # The share of its limit at which each resumed worker was set to pause.
        self._fractions: dict[str, float] = {}

    def end(self, workers: Mapping[str, Mapping[str, Any]]) -> None:
        """Resume the workers that have paused. A nanny still ends one that passes its limit."""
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
