"""The units of work. A shard is one piece of a large file, or several small files whole."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from arcmill.corpus.inputs.readers.base import Span
from arcmill.corpus.inputs.sources import Source
from arcmill.corpus.inputs.tally import Tally
from arcmill.corpus.options import MIB
from arcmill.settings import Settings

# Enough shards for a small input to keep many cores busy, and parts of a good size for a large one.
_WANTED_SHARDS, _SMALLEST_BYTES, _LARGEST_BYTES = 64, MIB // 4, 16 * MIB
# About what text gains when it is decompressed.
_EXPANSION = 3
# What opening a file counts for, which bounds the number of files in a shard.
_FILE_BYTES = 1024
WORK = "_arcmill/work"
SHARD_NAME = re.compile(r"\d{9}-\d{7,}-[0-9a-f]{10}")


class Piece(NamedTuple):
    source: Source
    # Its place among the pieces of its source, which was cut every `cut_bytes`; 0 if it was not.
    place: int = 0
    last: bool = True
    cut_bytes: int = 0
    # Where it lies in the source. A piece of a cut source that has none is a copy of its records.
    span: Span | None = None
    tally: Tally = Tally()

    @property
    def copied(self) -> bool:
        return bool(self.cut_bytes) and self.span is None


class Shard(Settings):
    name: str
    pieces: tuple[Piece, ...]
    # About the bytes of text in it, for the progress bar.
    weight: int


def work_file(shard: str, name: str) -> str:
    return f"{WORK}/{shard}.{name}"


def weight_of(source: Source) -> int:
    packed = source.compression or source.format == "parquet"
    return source.size * (_EXPANSION if packed else 1)


def default_shard_bytes(sources: Iterable[Source]) -> int:
    share = sum(weight_of(source) + _FILE_BYTES for source in sources) // _WANTED_SHARDS
    return min(max(share, _SMALLEST_BYTES), _LARGEST_BYTES)


def shard_name(pieces: Sequence[Piece], recipe: str) -> str:
    """Sorts by `doc_key`, and differs whenever the rows might. `recipe` says how they are made."""
    identity = repr([recipe, *((piece.source, piece.cut_bytes) for piece in pieces)])
    digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
    return f"{pieces[0].source.number:09d}-{pieces[0].place:07d}-{digest}"


def pack(sources: Iterable[Source], shard_bytes: int, recipe: str) -> Iterator[Shard]:
    """Shards of whole files, in the order given."""
    pieces: list[Piece] = []
    weight = 0
    for source in sources:
        pieces.append(Piece(source))
        if (weight := weight + weight_of(source) + _FILE_BYTES) >= shard_bytes:
            yield Shard(name=shard_name(pieces, recipe), pieces=tuple(pieces), weight=weight)
            pieces, weight = [], 0
    if pieces:
        yield Shard(name=shard_name(pieces, recipe), pieces=tuple(pieces), weight=weight)
