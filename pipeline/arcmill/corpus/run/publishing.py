"""Puts finished shards into the manifest: additions soon, and a replacement when it is whole."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.change_log import ADDED, differences, keys_in
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Bundle
from arcmill.corpus.format.parts import read_batches
from arcmill.corpus.format.rewriting import bundles_holding, side_by_side, superseded
from arcmill.corpus.format.runs import RunRecord, Totals, row_counts
from arcmill.corpus.format.shards import DECISIONS, UNCHANGED, Piece, Shard, work_file
from arcmill.corpus.format.sources import TALLIES, SourceEntry
from arcmill.corpus.job import Job
from arcmill.corpus.run.lifecycle import with_faults
from arcmill.corpus.worker.shard import ShardResult
from arcmill.errors import ArcmillError
from arcmill.inputs.sources import KEYS_PER_SOURCE, shown
from arcmill.storage.folders import Storage

# After a commit, the next waits this many times as long as it took. A kill loses that much work.
_PATIENCE, _LONGEST_WAIT = 200, 60
# Each file that waits takes a kilobyte, so a crowd of them waits only the shortest time.
_HASTE, _CROWD = 5, 4096

Finished = tuple[Shard, ShardResult]


class Queue:
    """Finished shards that wait for a commit."""

    def __init__(self) -> None:
        self.waiting: list[Finished] = []
        self._next = self._soonest = 0.0

    def is_due(self) -> bool:
        files = sum(len(shard.pieces) for shard, _ in self.waiting)
        return files > 0 and time.monotonic() >= (self._soonest if files > _CROWD else self._next)

    @contextmanager
    def committing(self) -> Iterator[list[Finished]]:
        taken, self.waiting, started = self.waiting, [], time.monotonic()
        yield taken
        spent = time.monotonic() - started
        self._soonest = time.monotonic() + _HASTE * spent
        self._next = max(self._soonest, time.monotonic() + min(_PATIENCE * spent, _LONGEST_WAIT))


class Publisher:
    def __init__(self, ledger: Ledger, job: Job, run: RunRecord, shards: Sequence[Shard]) -> None:
        self._ledger, self._job, self.run = ledger, job, run
        self._additions, self._replacements = Queue(), Queue()
        # For each source that is cut and replaced: its number of shards, and those that are done.
        self._needed = Counter(s.pieces[0].source.number for s in shards if _is_slice(s))
        self._slices: dict[int, list[Finished]] = defaultdict(list)
        self._sound = True

    def add(self, shard: Shard, result: ShardResult) -> None:
        if not _is_slice(shard):
            queue = self._replacements if shard.replaces else self._additions
            queue.waiting.append((shard, result))
            return
        done = self._slices[number := shard.pieces[0].source.number]
        done.append((shard, result))
        if len(done) == self._needed[number]:
            if not all(result.counts.pieces for _, result in done):
                done[:] = [(shard, _withdrawn(result)) for shard, result in done]
            self._replacements.waiting += self._slices.pop(number)

    def expect(self, shards: int, weight: int) -> None:
        """Beyond the plan's."""
        planned = self.run.planned_shards + shards, self.run.planned_weight + weight
        sizes = dict(zip(("planned_shards", "planned_weight"), planned, strict=True))
        self.run = self.run.model_copy(update=sizes)

    def tick(self) -> None:
        self._commit(queue for queue in (self._additions, self._replacements) if queue.is_due())

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """What has finished is kept, even if the block fails."""
        self._drop_obsolete()
        try:
            yield
        except BaseException:
            with suppress(OSError, ArcmillError):
                self._commit([self._additions] * self._sound)
            raise
        self._commit([self._additions, self._replacements])

    def _commit(self, queues: Iterable[Queue]) -> None:
        for queue in filter(lambda queue: queue.waiting, queues):
            # After a commit that failed, the state in memory is not that on disk.
            self._sound = False
            with queue.committing() as finished:
                self._enter(finished, staged=queue is self._replacements)
            self._sound = True

    def _enter(self, finished: list[Finished], staged: bool) -> None:
        ledger, pieces = self._ledger, defaultdict(list)
        for _, result in finished:
            for piece in result.counts.pieces:
                pieces[piece.source.number].append(piece)
        faults = [fault for _, result in finished for fault in result.counts.faults]
        replaced, read, resumed, removed = set(), [], [], 0
        retracted: dict[int, int] = {}
        for number, own in pieces.items():
            before = ledger.register[number]
            ledger.register.put(after := _entered(before, own, self._job))
            if own[0].supersedes:
                replaced.add(number)
                removed += after.removed - before.removed
            elif 0 < own[0].after < before.records:
                retracted[number] = before.records
            if own[0].replaces or before.state == "new":
                read.append(after.path)
            elif after.state == "whole":
                resumed.append(after.path)
        old, new = self._without(replaced, [shard for shard, _ in finished], retracted)
        parsed = [result.bundle for _, result in finished if result.bundle]
        logged = chain(
            differences(ledger.storage, old, new), keys_in(ledger.storage, ADDED, parsed, staged)
        )
        self.run = with_faults(ledger.storage, advanced(self.run, finished), faults, read, resumed)
        self.run = self.run.counting(removed=removed)
        ledger.commit(new + parsed, old, staged=staged, logged=logged, run=self.run.model_dump())

    def _without(
        self, sources: set[int], shards: Sequence[Shard], retracted: Mapping[int, int]
    ) -> tuple[list[Bundle], list[Bundle]]:
        """The bundles of these sources, and what is left of them beside the shards' own.

        `retracted` has the position of one reject that is to go for each of some other sources.
        """
        storage, manifest = self._ledger.storage, self._ledger.manifest
        paths = {number: shown(self._ledger.register[number].path) for number in sources}
        reusing = [(s, p.unchanged_keys) for s in shards for p in s.pieces if p.unchanged]

        def remainder(bundle: Bundle) -> Bundle:
            low, high = bundle.keys
            near = {s.stem for s, (first, last) in reusing if first <= high and low <= last}
            unchanged = [rows for stem in near for rows in _unchanged(storage, stem, low, high)]
            own = pa.concat_tables(unchanged) if unchanged else None
            return superseded(storage, manifest.kept, bundle, paths, own, retracted)

        held = set(map(id, bundles_holding(manifest, sources)))
        old = [
            b
            for b in manifest.bundles
            if id(b) in held or any(n in retracted for n, _ in b.rejected)
        ]
        return old, list(side_by_side(remainder, old))

    def _drop_obsolete(self) -> None:
        """The rows of files that were overwritten by another source's content."""
        register = self._ledger.register
        if obsolete := register.in_state("obsolete"):
            old, new = self._without({entry.number for entry in obsolete}, (), {})
            for entry in obsolete:
                emptied = entry.emptied("copy" if entry.copy_of else "new")
                emptied = emptied._replace(removed=entry.removed + entry.documents)
                register.put(emptied._replace(copy_of=entry.copy_of, digest=entry.digest))
            self.run = self.run.counting(removed=sum(entry.documents for entry in obsolete))
            logged = differences(self._ledger.storage, old, new)
            self._ledger.commit(new, old, logged=logged, run=self.run.model_dump())


def advanced(run: RunRecord, finished: Iterable[Finished]) -> RunRecord:
    """The run's record with these shards in it."""
    totals, done, weight = run.totals, list(run.done), run.done_weight
    first_reject, doubts = run.first_reject, dict(run.doubts)
    for shard, result in finished:
        found, bundle = result.counts, result.bundle or Bundle(parts={})
        counts = Counter(row_counts(bundle))
        counts += Counter(unread_graphs=found.unread_graphs)
        for piece in found.pieces:
            counts.update(piece.tally._asdict())
            counts.update(duplicates=piece.outcome.duplicates, deleted=piece.outcome.deleted)
            counts.update(unchanged=piece.unchanged)
        totals += Totals.model_construct(
            shards=bool(found.pieces),
            counts=counts,
            reasons=bundle.reasons,
            languages=found.languages,
            unsupported=found.unsupported,
            unparsed=found.unparsed,
            seconds=result.seconds,
            confidence=result.confidence,
        )
        done.append(shard.name)
        weight += shard.weight
        first_reject = first_reject or found.first_reject
        doubts = {column: text for column, text in doubts.items() if column not in found.filled}
    progress = {"totals": totals, "done": tuple(done), "done_weight": weight}
    remarks = {"first_reject": first_reject, "doubts": doubts}
    return run.model_copy(update={**progress, **remarks, "updated": time.time()})


def _unchanged(storage: Storage, stem: str, low: int, high: int) -> Iterator[pa.Table]:
    """The key and the position of each unchanged document of a shard, between two keys."""
    for rows in read_batches(storage, work_file(stem, DECISIONS)):
        rows = rows.filter(pc.equal(rows["fate"], UNCHANGED))
        keys, positions = rows["new_key"].to_numpy(), rows["key"].to_numpy() % KEYS_PER_SOURCE
        near = (low <= keys) & (keys <= high)
        yield pa.table({"doc_key": keys[near], "position": positions[near]})


def _is_slice(shard: Shard) -> bool:
    return shard.replaces and bool(shard.pieces[0].cut_bytes)


def _withdrawn(result: ShardResult) -> ShardResult:
    """Another piece of its source could not be read, so the old rows stay."""
    found = result.counts.model_copy(
        update={
            "pieces": (),
            "languages": {},
            "unsupported": {},
            "unparsed": {},
            "first_reject": "",
        }
    )
    return result.model_copy(update={"counts": found, "bundle": None, "confidence": 0})


def _entered(entry: SourceEntry, pieces: list[Piece], job: Job) -> SourceEntry:
    first, had = pieces[0], entry.documents
    in_place = first.in_place and (entry.in_place or not first.after)
    if first.after:
        # A last record that is read again was a reject.
        rejects = entry.rejects - (entry.records - first.after)
        entry = entry.at(first.source)._replace(
            records=first.after, rejects=rejects, places=(), last_place=-1
        )
    elif first.replaces or entry.state == "new":
        entry = entry.at(first.source).emptied("new")
    counts = Counter({name: getattr(entry, name) for name in TALLIES})
    for piece in pieces:
        counts.update(piece.tally._asdict())
        counts.update(piece.outcome._asdict())
        counts.update(documents=piece.unchanged)
    places = [*entry.places, *(piece.place for piece in pieces)]
    last = max([entry.last_place, *(piece.place for piece in pieces if piece.last)])
    whole = len(places) == last + 1
    assert first.fingerprint is not None
    # A document may also go because its record is a reject now.
    removed = max(first.removes, had - counts["documents"]) if first.replaces else 0
    return (
        entry.holding(first.fingerprint)
        ._replace(
            state="whole" if whole else "partial",
            removed=entry.removed + removed,
            options_id=job.options_id,
            imported=job.importing,
            top=max([entry.top, *(piece.outcome.top for piece in pieces)]),
            in_place=in_place,
            cut_bytes=first.cut_bytes,
            places=() if whole else places,
            last_place=last,
            depends_on=sorted(
                {*entry.depends_on, *(n for piece in pieces for n in piece.depends_on)}
            ),
        )
        .counting({name: counts[name] for name in TALLIES})
    )
