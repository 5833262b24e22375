"""The figures of a corpus's runs, a line each in one file."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Mapping
from typing import Any

from arcmill.storage.folders import Storage

HISTORY_FILE = "_arcmill/runs.jsonl.gz"
# Six weeks of hourly runs. Older documents still name their run and its time.
_MOST_RUNS = 1000


def read_history(storage: Storage) -> list[dict[str, Any]]:
    """What `--json` printed for each run that did or lost something, the oldest first."""
    return [{"removed": 0} | json.loads(line) for line in _lines(storage)[0]]


def history_is_whole(storage: Storage) -> bool:
    return _lines(storage)[1]


def record_run(storage: Storage, figures: Mapping[str, Any]) -> None:
    """A run that is recorded again, as after a kill, stands once."""
    lines = _lines(storage)[0]
    if lines and json.loads(lines[-1])["started"] == figures["started"]:
        lines.pop()
    _write(storage, [*lines, _line(figures)])


def mend_history(storage: Storage) -> None:
    _write(storage, _lines(storage)[0])


def edit_history(storage: Storage, edit: Callable[[str], str]) -> None:
    """Rewrite each run's faults, the only figures that name files and quote records."""
    runs = read_history(storage)
    edited = [run | {"faults": list(map(edit, run["faults"]))} for run in runs]
    if edited != runs:
        _write(storage, list(map(_line, edited)))


def _line(figures: Mapping[str, Any]) -> bytes:
    return json.dumps(figures, separators=(",", ":")).encode()


def _write(storage: Storage, lines: list[bytes]) -> None:
    content = b"".join(line + b"\n" for line in lines[-_MOST_RUNS:])
    storage.write(HISTORY_FILE, io.BytesIO(gzip.compress(content, 3, mtime=0)))


def _lines(storage: Storage) -> tuple[list[bytes], bool]:
    """Those that can be read, and whether that is all. Damage here must not stop a run."""
    if (packed := storage.read_bytes(HISTORY_FILE)) is None:
        return [], True
    unpacker = zlib.decompressobj(wbits=31)
    try:
        return unpacker.decompress(packed).split(b"\n")[:-1], unpacker.eof
    except zlib.error:
        return [], False
