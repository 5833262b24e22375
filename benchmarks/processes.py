"""Runs a command, and measures it from outside."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

from arcmill.corpus.pools import ONE_THREAD

_SAMPLE_SECONDS = 0.25


class Measured(NamedTuple):
    seconds: float
    # Peak resident memory of the command's own process, and of its largest descendant.
    main_mib: int
    worker_mib: int
    output: str

    @property
    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = json.loads(self.output)
        return figures


def measure(command: Sequence[str], cores: int, skip: int = 0) -> Measured:
    """The whole process, from its start to its end, pinned to that many cores after `skip`."""
    chosen = sorted(os.sched_getaffinity(0), reverse=True)[skip : skip + cores]
    peaks: dict[int, int] = {}
    started = time.perf_counter()
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **ONE_THREAD},
        preexec_fn=lambda: os.sched_setaffinity(0, chosen),
    ) as process:
        while True:
            try:
                output = process.communicate(timeout=_SAMPLE_SECONDS)[0]
                break
            except subprocess.TimeoutExpired:
                peaks |= _peaks(process.pid)
    seconds = time.perf_counter() - started
    if process.returncode:
        sys.exit(f"{' '.join(command[:6])} ended with status {process.returncode}")
    return Measured(seconds, peaks.pop(process.pid, 0), max(peaks.values(), default=0), output)


def parse(inputs: Sequence[str], *options: str, workers: int = 1, skip: int = 0) -> Measured:
    """`arcmill parse` into a new folder, on a core for each worker."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "arcmill", "parse", *inputs, f"--out={out}", "--json"]
        return measure([*command, f"--workers={workers}", *options], workers, skip)


def _peaks(pid: int) -> dict[int, int]:
    """The kernel keeps each process's high-water mark, so sampling misses no peak but the last."""
    peaks = {}
    with suppress(psutil.NoSuchProcess, OSError, IndexError):
        for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
            with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
                peaks[process.pid] = int(status.read().split("VmHWM:")[1].split()[0]) // 1024
    return peaks
