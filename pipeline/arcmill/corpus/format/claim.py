"""One run at a time writes to a corpus: the one that holds its claim.

Claims are numbered files, and the highest counts. To take one is to create the next file, which
only one of two rivals can. A claim lapses at once when its process is seen to be dead, and
otherwise when its lease runs out. A retry of the same run need not wait for that: if the earlier
try still lives, it finds a higher number before it writes, and stops.
"""

import json
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from arcmill.errors import ArcmillError, UsageError
from arcmill.settings import Settings
from arcmill.storage.folders import Storage

_CLAIMS = "_arcmill/claims"
RENEWAL_THREAD = "claim"
# A claim's file is empty for a moment as it is created, and for good if its maker died just then.
_WRITING_SECONDS = 1.0
_RACES = 100


class Process(NamedTuple):
    machine: str
    pid: int
    started: float

    @classmethod
    def current(cls) -> "Process":
        return cls(_machine(), os.getpid(), psutil.Process().create_time())

    def seen_dead(self) -> bool:
        if self.machine != _machine():
            return False
        try:
            process = psutil.Process(self.pid)
            # The number may have gone to another process since.
            return process.status() == "zombie" or abs(process.create_time() - self.started) > 2
        except psutil.Error as error:
            return isinstance(error, psutil.NoSuchProcess)


class Holder(Settings):
    run_id: str
    # None between two stages of a run.
    process: Process | None
    expires: float

    @property
    def live(self) -> bool:
        return time.time() < self.expires and not (self.process and self.process.seen_dead())

    def yields_to(self, run_id: str) -> bool:
        """To the run's next stage, or to its retry when this process cannot be seen from here."""
        return run_id == self.run_id and not (self.process and self.process.machine == _machine())


class Claim:
    def __init__(self, number: int) -> None:
        self.number = number
        # Set to have the run keep its claim after this process, for its next stage.
        self.outlasts_process = False


def new_run_id(command: str) -> str:
    return f"{command}-{uuid.uuid4().hex[:8]}"


def holder_of(storage: Storage) -> Holder | None:
    """Who holds the claim now."""
    return _live_holder(storage, _latest(storage))


@contextmanager
def claimed(storage: Storage, run_id: str, lease: float) -> Iterator[Claim]:
    """Hold the claim within the block, or refuse if another run or process does."""

    def holding(process: Process | None, seconds: float) -> Holder:
        return Holder(run_id=run_id, process=process, expires=time.time() + seconds)

    def renew() -> None:
        while not done.wait(lease / 5):
            # Whatever a store's client raises in an outage, the next renewal may get through.
            with suppress(Exception):
                if _latest(storage) > claim.number:
                    return
                storage.save(_file(claim.number), holding(Process.current(), lease))

    claim, done = Claim(_take(storage, holding(Process.current(), lease))), threading.Event()
    renewal = threading.Thread(target=renew, name=RENEWAL_THREAD, daemon=True)
    renewal.start()
    try:
        yield claim
    finally:
        done.set()
        renewal.join()
        # On a full disk this fails, and the claim lapses with this process instead.
        with suppress(OSError):
            if _latest(storage) == claim.number:
                storage.save(_file(claim.number), holding(None, lease * claim.outlasts_process))


def check_claim(storage: Storage, number: int) -> None:
    """Stop a worker whose run has lost its claim, before it writes."""
    if _latest(storage) != number:
        raise ArcmillError(f"another run has taken over {storage.url}, so this one stops")


def release(storage: Storage, run_id: str, force: bool = False) -> bool:
    """End that run's claim, or with `force` anyone's, and say whether there was one."""
    holder = holder_of(storage)
    if holder is None or not (force or holder.run_id == run_id):
        return False
    _take(storage, Holder(run_id=run_id, process=None, expires=0), force)
    return True


def _take(storage: Storage, own: Holder, force: bool = False) -> int:
    content = json.dumps(own.model_dump()).encode()
    for race in range(_RACES):
        time.sleep(random.uniform(0, 0.01 * race))
        latest = _latest(storage)
        holder = _live_holder(storage, latest)
        if holder and not (force or holder.yields_to(own.run_id)):
            raise ArcmillError(_refusal(storage, holder))
        file = _file(latest + 1)
        # A client that got no answer sends its request again, and loses the race to itself.
        if not _create(storage, file, content) and storage.read_bytes(file) != content:
            continue
        overwrites = _create(storage, file, content)
        # A slow rival can create a file that was used and removed meanwhile.
        if (numbers := _numbers(storage))[-1:] == [latest + 1]:
            if overwrites:
                storage.remove([file])
                raise _cannot_exclude(storage)
            storage.remove(map(_file, numbers[:-1]))
            return latest + 1
    raise OSError(f"{storage.url} neither grants the claim nor shows who holds it: try again")


def _create(storage: Storage, file: str, content: bytes) -> bool:
    try:
        storage.create(file, content)
    except FileExistsError:
        return False
    except NotImplementedError:
        raise _cannot_exclude(storage) from None
    return True


def _cannot_exclude(storage: Storage) -> UsageError:
    return UsageError(
        f"{storage.url} is on a store that cannot create a file exclusively, so two runs could "
        "write there at once and damage the corpus: write it elsewhere, and copy it there"
    )


def _refusal(storage: Storage, holder: Holder) -> str:
    busy = f"{storage.url} is in use by the run '{holder.run_id}'"
    if process := holder.process:
        where = f"{busy}, process {process.pid} on {process.machine.split()[0]}"
        advice = ": if that is dead, `arcmill stage release --force` ends its claim"
        return where + ("" if process.machine == _machine() else advice)
    return (
        f"{busy}, which is between two stages: its claim lapses in "
        f"{holder.expires - time.time():.0f} s, or `arcmill stage release --force` ends it"
    )


def _live_holder(storage: Storage, number: int) -> Holder | None:
    for wait in (_WRITING_SECONDS, 0):
        try:
            holder = storage.load(_file(number), Holder)
            return holder if holder and holder.live else None
        except OSError:
            # Unless the file is there and unfinished, it is the storage that failed.
            if storage.sizes(_CLAIMS).get(f"{number}.json") and not wait:
                raise
            time.sleep(wait)
    return None


def _numbers(storage: Storage) -> list[int]:
    stems = (name.removesuffix(".json") for name in storage.sizes(_CLAIMS))
    return sorted(int(stem) for stem in stems if stem.isdecimal())


def _latest(storage: Storage) -> int:
    return max(_numbers(storage), default=0)


def _file(number: int) -> str:
    return f"{_CLAIMS}/{number}.json"


def _machine() -> str:
    """Process numbers mean the same to two processes for which this is the same.

    Cloned hosts share their name, and every Linux host has the same first namespace.
    """
    boot, namespace = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    kernel = boot.read_text().strip() if boot.exists() else uuid.getnode()
    processes = namespace.readlink() if namespace.is_symlink() else ""
    return f"{socket.gethostname()} {kernel} {processes}"
