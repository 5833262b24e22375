"""The `arcmill` command, run for a task in a process of its own and with no shell."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

_PR_SET_PDEATHSIG = 1


class Ending(NamedTuple):
    status: int
    output: str
    last_message: str


@dataclass(frozen=True)
class Program:
    # With none, the Arcmill of this interpreter.
    executable: Sequence[str] = ()
    # Credentials travel here, since any user of the machine can read a command line.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Hidden wherever the program's messages quote them.
    secrets: Sequence[str] = field(default=(), repr=False)

    def run(self, arguments: Sequence[str], log: Callable[[str], None]) -> Ending:
        """The child stays in the task's process group, which Airflow signals to stop a task."""
        last_message = ""
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8") as output,
            subprocess.Popen(
                [*(self.executable or (sys.executable, "-P", "-m", "arcmill")), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env=self._environment(),
                preexec_fn=_ending_with_parent(),
            ) as process,
        ):
            assert process.stderr is not None
            try:
                for line in filter(None, map(str.rstrip, process.stderr)):
                    log(last_message := self._hidden(line))
                process.wait()
            finally:
                # The task's time ran out, if the child is still there.
                _stop(process)
            output.seek(0)
            return Ending(process.returncode, output.read(), last_message)

    def _environment(self) -> dict[str, str]:
        # These would lead another environment's Python to Airflow's packages.
        foreign = ("PYTHONPATH", "PYTHONHOME") if self.executable else ()
        merged = {**os.environ, **self.variables}
        # An empty value takes away one that Airflow's own environment has.
        removed = {*foreign, *(name for name, value in self.variables.items() if not value)}
        return {name: value for name, value in merged.items() if name not in removed}

    def _hidden(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def _ending_with_parent() -> Callable[[], object] | None:
    """The orphan of a killed task would hold the corpus against the task's next try."""
    if sys.platform != "linux":
        return None
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGTERM))


def _stop(process: "subprocess.Popen[str]") -> None:
    process.terminate()
    try:
        process.wait(30)
    except subprocess.TimeoutExpired:
        process.kill()
