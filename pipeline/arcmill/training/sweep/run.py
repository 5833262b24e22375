"""Trains a sweep's runs on Dask. Each is `arcmill train` in a subprocess of a worker.

UDPipe holds the GIL while it trains, which a worker would not survive, and a training that
crashes or runs out of memory must take nothing else with it.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from distributed import Client, Status, as_completed, get_worker
from filelock import FileLock, Timeout

from arcmill.errors import ArcmillError
from arcmill.storage.drafts import appearing_whole
from arcmill.training.sweep.grid import Point

Figures = dict[str, Any]
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Run:
    point: Point
    seed: int
    folder: Path
    # The arguments of Python, and the folder from which their relative paths start.
    arguments: tuple[str, ...]
    working_folder: Path

    @property
    def name(self) -> str:
        return self.point.run_name(self.seed)

    @property
    def log(self) -> Path:
        return self.folder / "train.log"

    @property
    def result(self) -> Path:
        return self.folder / "result.json"

    def figures(self) -> Figures | None:
        """What the training printed, once it has finished."""
        try:
            figures: Figures = json.loads(self.result.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return figures


class Outcome(NamedTuple):
    """A run's figures, or else why it failed."""

    run: Run
    figures: Figures | None
    failure: str | None = None


def train_on_worker(run: Run) -> Figures:
    if not run.folder.is_dir():
        raise ArcmillError(f"the worker does not see {run.folder}: it needs the same file system")
    # Another sweep, or the rest of an interrupted one, may be at the same run.
    lock = FileLock(run.folder / "train.lock")
    while _is_wanted():
        with suppress(Timeout), lock.acquire(_POLL_SECONDS):
            return run.figures() or _train(run)
    raise ArcmillError("it was cancelled")


def _train(run: Run) -> Figures:
    # Dask has its workers hand freed memory back at once, which slows torch down.
    environment = {k: v for k, v in os.environ.items() if k != "MALLOC_TRIM_THRESHOLD_"}
    with (
        appearing_whole(run.result) as draft,
        draft.open("wb") as output,
        run.log.open("ab") as log,
    ):
        log_start = log.tell()
        process = subprocess.Popen(
            [sys.executable, *run.arguments],
            cwd=run.working_folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=log,
        )
        while process.poll() is None and _is_wanted():
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
        if process.returncode is None:
            _kill_with_children(process.pid)
        if status := process.wait():
            raise ArcmillError(_cause(status, run.log.read_bytes()[log_start:]))
    if (figures := run.figures()) is None:
        raise ArcmillError(f"{run.result} is not JSON")
    return figures


def _is_wanted() -> bool:
    """Dask cannot stop a task that has started, so the task polls for cancellation."""
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    closing = worker.status in (Status.closing, Status.closed)
    return not closing and task is not None and task.state != "cancelled"


def _kill_with_children(pid: int) -> None:
    training = psutil.Process(pid)
    for process in (training, *training.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _cause(status: int, log: bytes) -> str:
    if status < 0:
        return f"it was ended by signal {-status}"
    lines = log.decode(errors="replace").strip().splitlines()
    return lines[-1].removeprefix("arcmill: ") if lines else f"it ended with status {status}"


def train_runs(runs: Sequence[Run], client: Client) -> Iterator[Outcome]:
    """Each run's outcome as it ends. A failure takes no other run with it."""
    for run in runs:
        run.folder.mkdir(parents=True, exist_ok=True)
    futures = {
        client.submit(train_on_worker, run, pure=False, priority=-index): run
        for index, run in enumerate(runs)
    }
    try:
        for future in as_completed(futures, loop=client.loop):
            try:
                figures, failure = future.result(), None
            except Exception as error:  # whatever happened to the worker, the other runs count
                figures, failure = None, " ".join(str(error).split()) or type(error).__name__
            yield Outcome(futures[future], figures, failure)
    finally:
        client.cancel(list(futures))
