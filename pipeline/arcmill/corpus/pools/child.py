"""One worker with no cluster: a child process, so that a crash in native code spares the run.

Not `multiprocessing`, which refuses to start a child inside a Dask worker.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from arcmill.corpus.format.claim import RENEWAL_THREAD
from arcmill.corpus.pools import ONE_THREAD, Died, Task, for_the_driver
from arcmill.errors import MachineFault

_PARENT_CHECK_SECONDS = 0.1


class Child:
    """A `Pool` of one. The process starts with the first task, and again after it has died."""

    room = 1

    def __init__(self) -> None:
        self._waiting: deque[tuple[str, Task]] = deque()
        self._running: str | None = None
        self._process: tuple[int, Callable[[], int], Connection] | None = None

    def submit(self, key: str, task: Task) -> None:
        self._waiting.append((key, task))

    def wait(self, seconds: float) -> list[tuple[str, Any]]:
        self._process = self._process or _start()
        connection = self._process[2]
        try:
            if self._running is None:
                self._running, task = self._waiting.popleft()
                connection.send(task)
            if not connection.poll(seconds):
                return []
            result = connection.recv()
        except (EOFError, ConnectionError):
            status = self._process[1]()
            result = Died(_describe(status), status)
            connection.close()
            self._process = None
        if isinstance(result, MachineFault):
            # After an error, a CUDA context is of no use for as long as its process lives.
            self.close()
        key, self._running = str(self._running), None
        return [(key, result)]

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.submit("", Task(function, arguments))
        while not (finished := self.wait(60)):
            pass
        if isinstance(result := finished[0][1], Exception):
            raise result
        return result

    def close(self) -> None:
        if self._process:
            pid, reap, connection = self._process
            os.kill(pid, signal.SIGKILL)
            reap()
            connection.close()
            self._process = None


def _start() -> tuple[int, Callable[[], int], Connection]:
    """The child's id, a function that waits for its exit status, and the line to it."""
    ours, theirs = socket.socketpair()
    parent = os.getpid()
    with theirs:
        if not _can_fork():
            command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(parent)]
            process = subprocess.Popen(
                command,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env=ONE_THREAD | dict(os.environ),
                # Out of reach of Ctrl-C, which is the parent's to handle.
                process_group=0,
            )
            return process.pid, process.wait, Connection(ours.detach())
        if (pid := os.fork()) == 0:
            ours.close()
            _serve(theirs.fileno(), parent)
    return pid, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), Connection(ours.detach())


def _can_fork() -> bool:
    """A fork saves importing everything again, but is safe only with no busy thread."""
    threads = {thread.name for thread in threading.enumerate()} - {"MainThread", RENEWAL_THREAD}
    return sys.platform == "linux" and not threads and not {"torch", "duckdb"} & set(sys.modules)


def _serve(descriptor: int, parent: int) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        threading.Thread(target=_die_with, args=[parent], daemon=True).start()
        connection = Connection(descriptor)
        with suppress(EOFError, ConnectionError):
            while True:
                task = connection.recv()
                try:
                    connection.send(task.function(*task.arguments))
                except Exception as error:
                    error.add_note("".join(traceback.format_tb(error.__traceback__)))
                    connection.send(for_the_driver(error))
    finally:
        os._exit(1)


def _die_with(parent: int) -> NoReturn:
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)


def _describe(status: int) -> str:
    return f"it died of {signal.Signals(-status).name}" if status < 0 else f"it ended with {status}"


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
