"""Progress on stderr: a bar at a terminal, and a line now and then in a log."""

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_LOG_SECONDS = 20


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class ShardProgress:
    def __init__(self, title: str, shards: int, weight: int) -> None:
        self._title, self._shards, self._weight = title, shards, weight
        self._started = self._logged = time.monotonic()
        self._shards_done = self._weight_done = self._words = 0
        self._rate, self._left = 0.0, 0.0
        self._idle = False
        self._bar = _start_bar(title, weight) if sys.stderr.isatty() else None

    def expect(self, shards: int, weight: int) -> None:
        if self._bar and weight != self._weight:
            self._bar.update(self._bar.task_ids[0], total=weight)
        self._shards, self._weight = shards, weight

    def advance(self, weight: int, words: int) -> None:
        self._shards_done += 1
        self._weight_done += weight
        self._words += words
        elapsed = time.monotonic() - self._started
        self._rate = self._words / elapsed
        self._left = elapsed * max(self._weight - self._weight_done, 0) / self._weight_done

    def tick(self, workers: int) -> None:
        if not workers and not self._idle:
            say("the cluster has no workers: waiting for one to join")
        self._idle = not workers
        if self._bar:
            done = {"completed": self._weight_done, "state": self._state()}
            self._bar.update(self._bar.task_ids[0], refresh=True, **done)  # type: ignore[arg-type]
        elif time.monotonic() > self._logged + _LOG_SECONDS:
            self._logged = time.monotonic()
            say(f"{self._title}: {self._state()}")

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _state(self) -> str:
        state = f"{self._shards_done:,} of {self._shards:,} shards"
        if not self._words:
            return state
        return f"{state}, {self._rate:,.0f} words/s, {timedelta(seconds=round(self._left))} left"


def _start_bar(title: str, total: int) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = (title, BarColumn(), TaskProgressColumn(), "{task.fields[state]}")
    # No thread of its own, and no hold on the streams: a worker may be forked from this process.
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(title, total=total, state="")
    bar.start()
    return bar
