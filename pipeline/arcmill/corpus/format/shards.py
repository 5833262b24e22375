"""The units of work. A shard is one piece of a large file, or several small files whole."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from arcmill.corpus.format.hashes import Fingerprint
from arcmill.inputs.options import MIB
from arcmill.inputs.reader import Span
from arcmill.inputs.records import Tally
from arcmill.inputs.sources import Source
from arcmill.settings import Settings

# Enough shards for a small input to keep many cores busy, and parts of a good size for a large one.
# The smallest is about a second of work. Less would not pay for a worker, or for its own files.
_WANTED_SHARDS, _SMALLEST_BYTES, _LARGEST_BYTES = 64, MIB, 16 * MIB
# Each language in a shard is a batch of its own, whose fixed cost is that of some 5,000 words.
_BYTES_A_LANGUAGE = MIB // 4
# About what text gains when it is decompressed.
_EXPANSION = 3
# What opening a file counts for, which bounds the number of files in a shard.
_FILE_BYTES = 1024
WORK = "_arcmill/work"
# The work files of a shard that hold its records, and the decisions on them.
RECORDS, DECISIONS = "records.parquet", "decisions.parquet"
# The fate of a record whose stored document stays.
UNCHANGED = "unchanged"


class PieceOutcome(NamedTuple):
    """What became of a piece's records, and the highest serial number among its keys."""

    documents: int = 0
    rejects: int = 0
    duplicates: int = 0
    deleted: int = 0
    top: int = 0


class Piece(NamedTuple):
    source: Source
    # Its place among the pieces of its source, which was cut every `cut_bytes`; 0 if it was not.
    place: int = 0
    last: bool = True
    cut_bytes: int = 0
    # Where it lies in the source. A piece of a cut source that has none is a copy of its records.
    span: Span | None = None
    tally: Tally = Tally()
    # Of the whole source, once that has been read.
    fingerprint: Fingerprint | None = None
    # It is of a new version of its source, which comes in one change; its keys are its positions.
    replaces: bool = False
    in_place: bool = True
    depends_on: tuple[int, ...] = ()
    # How many documents of the whole source will have no successor under their key.
    removes: int = 0
    outcome: PieceOutcome = PieceOutcome()
    # Of a source that was appended to: the records that it had, which are skipped, and its length.
    after: int = 0
    after_bytes: int = 0
    # Whether a record that is as it was keeps its rows; how many do; their least and greatest key.
    reuses: bool = False
    unchanged: int = 0
    unchanged_keys: tuple[int, int] = (0, 0)

    @property
    def supersedes(self) -> bool:
        """Whether the source's earlier rows go, but for those of unchanged records."""
        return self.replaces and not self.after

    @property
    def weight(self) -> int:
        if self.after and self.fingerprint:
            return self.fingerprint.length - self.after_bytes
        return weight_of(self.source)

    @property
    def copied(self) -> bool:
        return bool(self.cut_bytes) and self.span is None


class Shard(Settings):
    name: str
    pieces: tuple[Piece, ...]
    # About the bytes of text in it, for the progress bar.
    weight: int
    # A digest of its decisions, if it has any.
    decisions: str = ""

    @property
    def stem(self) -> str:
        """Begins the names of its work files but `RECORDS`, so that none outlives its decisions."""
        return f"{self.name}-{self.decisions}" if self.decisions else self.name

    @property
    def replaces(self) -> bool:
        return any(piece.replaces for piece in self.pieces)


def work_file(shard: str, name: str) -> str:
    return f"{WORK}/{shard}.{name}"


def weight_of(source: Source) -> int:
    packed = source.compression or source.format == "parquet"
    return source.size * (_EXPANSION if packed else 1)


def default_shard_bytes(weights: Iterable[int], languages: int = 1) -> int:
    share = sum(weight + _FILE_BYTES for weight in weights) // _WANTED_SHARDS
    return min(max(share, _SMALLEST_BYTES, languages * _BYTES_A_LANGUAGE), _LARGEST_BYTES)


def shard_name(pieces: Sequence[Piece], signature: str) -> str:
    """Sorts by `doc_key`, and differs whenever the rows might."""
    ways = ((p.source, p.cut_bytes, p.replaces, p.in_place, p.after) for p in pieces)
    identity = repr([signature, *ways])
    return f"{pieces[0].source.number:09d}-{pieces[0].place:07d}-{short_digest(identity)}"


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def pack(files: Iterable[Piece], shard_bytes: int, signature: str) -> Iterator[Shard]:
    """Shards of whole files, in the order given."""

    def shard() -> Shard:
        # Validation would copy every piece.
        name = shard_name(pieces, signature)
        return Shard.model_construct(name=name, pieces=tuple(pieces), weight=weight)

    pieces: list[Piece] = []
    weight = 0
    for piece in files:
        pieces.append(piece)
        if (weight := weight + piece.weight + _FILE_BYTES) >= shard_bytes:
            yield shard()
            pieces, weight = [], 0
    if pieces:
        yield shard()
