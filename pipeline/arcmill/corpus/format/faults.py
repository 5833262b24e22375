"""Inputs that cost the corpus something. Each stays listed until it is mended or acknowledged.

Runs write the list under their claim. Acknowledgements have their own file, and so need none.
"""

from collections.abc import Callable, Iterable
from typing import Literal

from arcmill.inputs.sources import SourceError, shown
from arcmill.settings import Settings
from arcmill.storage.folders import Storage

FAULTS_FILE = "_arcmill/faults.json"
ACKNOWLEDGED_FILE = "_arcmill/acknowledged.json"

FaultKind = Literal["damaged", "unreadable", "emptied", "overwritten", "skipped", "lost"]
# Every run meets these again.
_LASTING = ("unreadable", "overwritten")


class InputFault(Settings):
    source: str
    kind: FaultKind
    # What follows the file's name in a message.
    detail: str
    # The first run that met it, and when that started.
    run_id: str = ""
    since: float = 0

    def __str__(self) -> str:
        return f"{self.source} {self.detail}"


def unreadable(error: SourceError) -> InputFault:
    detail = f"{error.fault}: run the command again"
    return InputFault(source=shown(error.source.path), kind="unreadable", detail=detail)


class _Faults(Settings):
    faults: tuple[InputFault, ...] = ()


def known_faults(storage: Storage) -> list[InputFault]:
    """Those that were acknowledged too."""
    return _load(storage, FAULTS_FILE)


def open_faults(storage: Storage) -> list[InputFault]:
    faults = known_faults(storage)
    acknowledged = set(_load(storage, ACKNOWLEDGED_FILE) if faults else ())
    return [fault for fault in faults if fault not in acknowledged]


def acknowledge(storage: Storage, wanted: Callable[[str], bool]) -> list[str]:
    """Take the faults of the wanted files off the list, and name those files."""
    still_open = set(open_faults(storage))
    chosen = {fault for fault in still_open if wanted(fault.source)}
    if chosen:
        faults = (f for f in known_faults(storage) if f in chosen or f not in still_open)
        storage.save(ACKNOWLEDGED_FILE, _Faults(faults=tuple(faults)))
    return sorted({fault.source for fault in chosen})


def update_faults(
    storage: Storage, met: Iterable[InputFault], mended: Callable[[InputFault], bool]
) -> None:
    """Add what a run has met. An input that is at fault just as before keeps its first entry."""
    before = known_faults(storage)
    faults = {fault.source: fault for fault in before if not mended(fault)}
    for fault in met:
        earlier = faults.get(fault.source)
        if not (earlier and earlier.kind == fault.kind and fault.kind in _LASTING):
            faults[fault.source] = fault
    if list(faults.values()) != before:
        storage.save(FAULTS_FILE, _Faults(faults=tuple(faults.values())))


def edit_faults(storage: Storage, detail_of: Callable[[InputFault], str | None]) -> None:
    """Rewrite each fault's detail, acknowledged or not. None drops the fault."""
    for name in (FAULTS_FILE, ACKNOWLEDGED_FILE):
        before = _load(storage, name)
        details = zip(before, map(detail_of, before), strict=True)
        faults = [f.model_copy(update={"detail": detail}) for f, detail in details if detail]
        if faults != before:
            storage.save(name, _Faults(faults=tuple(faults)))


def _load(storage: Storage, name: str) -> list[InputFault]:
    return list((storage.load(name, _Faults) or _Faults()).faults)
