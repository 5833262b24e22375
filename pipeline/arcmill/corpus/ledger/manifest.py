"""What a corpus holds: an entry for each published shard, and a number for each source.

A shard is published once its entry exists. Parts without one are what a dead run left behind.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from arcmill.corpus.inputs.sources import Source
from arcmill.corpus.ledger.shards import Piece
from arcmill.settings import Settings
from arcmill.storage.folders import Storage

_ENTRIES = "_arcmill/shards"
_SOURCES = "_arcmill/sources.json"


class Part(NamedTuple):
    rows: int
    size: int
    sha256: str


class Entry(Settings):
    name: str
    model: str
    # A digest of the options that decide what the rows are.
    reading: str
    pieces: tuple[Piece, ...]
    # By table.
    parts: dict[str, Part]
    # Rejects by reason.
    reasons: dict[str, int]
    # A worker's time, by stage.
    seconds: dict[str, float]
    # Inputs that were planned for the shard and could not be read.
    failures: tuple[str, ...] = ()
    confidence: float = 0
    # The parts may still hold rows of a source that `pieces` no longer has.
    shedding: bool = False

    def counts(self) -> Counter[str]:
        counts = Counter({table: part.rows for table, part in self.parts.items()})
        counts["words"] = counts.pop("arcs")
        for piece in self.pieces:
            counts.update(piece.tally._asdict())
        return counts


def entry_file(name: str) -> str:
    return f"{_ENTRIES}/{name}.json"


def entry_names(storage: Storage) -> list[str]:
    return [file.removesuffix(".json") for file in storage.sizes(_ENTRIES)]


def read_entries(storage: Storage, names: Iterable[str] | None = None) -> Iterator[Entry]:
    """The entries of these shards, or of all; those that there are."""
    for name in entry_names(storage) if names is None else names:
        if entry := storage.load(entry_file(name), Entry):
            yield entry


Holdings = dict[str, list[tuple[Entry, Piece]]]


def holdings_of(entries: Iterable[Entry]) -> Holdings:
    """The published pieces of each source, by its path."""
    holdings: Holdings = defaultdict(list)
    for entry in entries:
        for piece in entry.pieces:
            holdings[piece.source.path].append((entry, piece))
    return dict(holdings)


def is_whole(pieces: list[Piece]) -> bool:
    """Whether these are all the pieces of one source, each once."""
    places = sorted((piece.place, piece.last) for piece in pieces)
    return places == [(place, place == len(pieces) - 1) for place in range(len(pieces))]


def number_sources(storage: Storage, sources: Iterable[Source]) -> list[Source]:
    """The sources by number. One that is new gets the next number, and keeps it for good."""
    numbers = {path: number for number, path in enumerate(storage.read_json(_SOURCES) or [], 1)}
    known = len(numbers)
    numbered = [s._replace(number=numbers.setdefault(s.path, len(numbers) + 1)) for s in sources]
    if len(numbers) > known:
        storage.write_json(_SOURCES, list(numbers))
    return sorted(numbered, key=lambda source: source.number)
