"""Makes a run's shards: packs small files together, and cuts large ones."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, count
from typing import NamedTuple

from arcmill.corpus.format.faults import InputFault, unreadable
from arcmill.corpus.format.hashes import Fingerprint, fingerprint
from arcmill.corpus.format.manifest import Manifest
from arcmill.corpus.format.parts import Draft
from arcmill.corpus.format.shards import (
    RECORDS,
    WORK,
    Piece,
    Shard,
    default_shard_bytes,
    pack,
    shard_name,
    work_file,
)
from arcmill.corpus.job import Job
from arcmill.corpus.pools import Died
from arcmill.corpus.pools.child import Child
from arcmill.errors import UsageError
from arcmill.inputs.options import MIB
from arcmill.inputs.preflight import FIRST_FILES, first_languages
from arcmill.inputs.reader import open_reader
from arcmill.inputs.records import Counts, Interpreter, Record, Tally, batches, take_records
from arcmill.inputs.sources import Source, SourceError, open_source
from arcmill.settings import Settings
from arcmill.storage.folders import Storage

PLAN_FILE = f"{WORK}/plan.json"
# A file is cut only if that gives shards worth having.
_CUT_ABOVE = 1.5
_ANNOUNCEMENT = "cut.json"


class Plan(Settings):
    job: Job
    shards: tuple[Shard, ...]
    # The files that are cut while the run parses.
    uncut: tuple[Piece, ...] = ()


class Outline(NamedTuple):
    """A plan whose large files are still to be cut."""

    shards: list[Shard]
    uncut: list[Piece]

    @property
    def tasks(self) -> int:
        pieces = sum(large.weight // large.cut_bytes + 1 for large in self.uncut)
        return len(self.shards) + pieces


def outline(job: Job, pending: Sequence[Piece]) -> Outline:
    weights = [piece.weight for piece in pending]
    size = shard_bytes(job, weights)
    if size < min(sum(weights), shard_bytes(job, weights, len(job.routes))):
        size = shard_bytes(job, weights, _models_needed(job, pending))
    small, uncut = [], []
    for piece in pending:
        if piece.cut_bytes or piece.weight > _CUT_ABOVE * size:
            uncut.append(piece._replace(cut_bytes=piece.cut_bytes or size, span=None))
        else:
            small.append(piece)
    return Outline(list(pack(small, size, job.signature)), uncut)


def _models_needed(job: Job, pending: Sequence[Piece]) -> int:
    """By the first records. In a child, since the detector would stay in this process's memory."""
    sources = [piece.source for piece in pending[:FIRST_FILES]]
    with closing(Child()) as child, suppress(Died):
        return len(child.call(first_languages, sources, job.options) & job.routes.keys())
    # The shard that holds the record finds it.
    return 1


def shard_bytes(job: Job, weights: Sequence[int], languages: int = 1) -> int:
    shard_mb = job.options.shard_mb
    return max(int(shard_mb * MIB), 1) if shard_mb else default_shard_bytes(weights, languages)


def kept_columns(manifest: Manifest, wanted: dict[str, str], out: str) -> dict[str, str]:
    """The corpus's kept columns after a run that keeps these. It may add some, and drop none."""
    if not any(bundle.rows("documents") for bundle in manifest.bundles):
        return wanted
    if not manifest.kept.items() <= wanted.items():
        listed = ",".join(f"{name}:{kind}" for name, kind in manifest.kept.items())
        raise UsageError(
            f"{out} keeps {listed}: give the same --keep, to which you may add, or another --out"
        )
    return manifest.kept | wanted


def cut(
    job: Job, whole: Piece, published: Collection[int], announcing: bool = False
) -> list[Shard] | InputFault:
    """The shards of about `cut_bytes` whose places are not `published`; or why there are none.

    When `announcing`, each copied one is `announced` at once, and the file is not hashed first.
    """
    source = whole.source
    try:
        if not announcing:
            whole = whole._replace(fingerprint=whole.fingerprint or fingerprint(source))
        with open_source(source) as stream:
            spans = open_reader(source.format, stream, job.options).spans(whole.cut_bytes)
        if spans is None:
            return list(_copy(job, whole, published, announcing))
    except SourceError as error:
        return unreadable(error)
    spans = spans[sum(span.first_position <= whole.after + 1 for span in spans[1:]) :]
    last, weight = len(spans) - 1, whole.weight // len(spans) + 1
    pieces = (whole._replace(place=i, last=i == last, span=s) for i, s in enumerate(spans))
    return [_shard(job, piece, weight) for piece in pieces if piece.place not in published]


def hashed(source: Source) -> Fingerprint | InputFault:
    try:
        return fingerprint(source)
    except SourceError as error:
        return unreadable(error)


def announced(
    storage: Storage, job: Job, whole: Piece, published: Collection[int], first: int
) -> Shard | None:
    """The first shard from that place on, if it has been cut by now."""
    place = next(place for place in count(first) if place not in published)
    name = shard_name([whole._replace(place=place)], job.signature)
    return storage.load(work_file(name, _ANNOUNCEMENT), Shard)


def _shard(job: Job, piece: Piece, weight: int) -> Shard:
    return Shard(name=shard_name([piece], job.signature), pieces=(piece,), weight=weight)


def _copy(job: Job, whole: Piece, published: Collection[int], announcing: bool) -> Iterator[Shard]:
    storage, counts, before, source = Storage(job.out), Counts(), Tally(), whole.source
    # How far the file has been read, in its own bytes, is all that tells a shard's share of it.
    reached = 0

    def read() -> Iterator[Record]:
        nonlocal reached
        with open_source(source) as stream:
            reader = open_reader(source.format, stream, job.options)
            for record in interpreter.interpret(reader, source, counts, whole.after):
                reached = stream.file.tell()
                yield record

    interpreter = Interpreter(job.options, job.language)
    ahead = next(records := read(), None)
    start = min(reached, source.size - 1) if whole.after else 0
    scale = whole.weight / max(source.size - start, 1)
    for place in count():
        with Draft() as draft:
            own = take_records(chain(filter(None, [ahead]), records), whole.cut_bytes)
            for batch in batches(own, job.options):
                draft.add(batch)
            after = counts.total()
            if (ahead := next(records, None)) is None:
                after = counts.total()
            tally = Tally(*(late - early for late, early in zip(after, before, strict=True)))
            piece = whole._replace(place=place, last=ahead is None, tally=tally)
            shard = _shard(job, piece, max(int((reached - start) * scale), 1))
            if place not in published:
                draft.put(storage, work_file(shard.name, RECORDS))
                if announcing:
                    storage.save(work_file(shard.name, _ANNOUNCEMENT), shard)
                yield shard
        if ahead is None:
            return
        before, start = after, max(reached, start)
