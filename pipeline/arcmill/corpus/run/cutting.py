"""Parses a run's shards, and a large compressed file's first ones while its rest is being read.

One task cuts such a file, and leaves word of each shard in the corpus. Another hashes it, since no
row of it is published before the corpus can know the file again.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from arcmill.corpus.format.faults import InputFault
from arcmill.corpus.format.hashes import Fingerprint
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.shards import Piece, Shard
from arcmill.corpus.job import Job
from arcmill.corpus.plan.sharding import Outline, announced, cut, hashed
from arcmill.corpus.pools import Task
from arcmill.corpus.progress import ShardProgress
from arcmill.corpus.run.driver import Driver, Work, run_all, shard_work
from arcmill.corpus.run.publishing import Finished, Publisher
from arcmill.inputs.sources import shown


@dataclass
class _File:
    whole: Piece
    published: frozenset[int]
    fingerprint: Fingerprint | None
    # The place of the next shard, and the weight that the run still expects of the file.
    place: int = 0
    weight: int = 0
    # Parsed, and waiting for the fingerprint.
    held: list[Finished] = field(default_factory=list)


class Parsing:
    def __init__(self, ledger: Ledger, job: Job, publisher: Publisher, sketch: Outline) -> None:
        self._storage, self._job, self._publisher = ledger.storage, job, publisher
        self._tasks, self._ready = sketch.tasks, deque(sketch.shards)
        self._shards = {shard.name: shard for shard in sketch.shards}
        self._files = {
            number: _File(p, frozenset(ledger.register[number].places), p.fingerprint, 0, p.weight)
            for p in sketch.uncut
            for number in [p.source.number]
        }
        self._unopened, self._open = deque(self._files), dict[int, _File]()
        self._weight = sum(shard.weight for shard in sketch.shards)
        self._weight += sum(piece.weight for piece in sketch.uncut)
        self._room = 1
        self.faults: list[InputFault] = []

    def run(self, driver: Driver, predicts: bool) -> None:
        if not self._tasks:
            return
        options = self._job.options
        pool = driver.open(self._tasks, options if predicts else None)
        works = self._works(predicts and options.device == "cuda")
        title = "parse" if predicts else "publish"
        with closing(ShardProgress(title, len(self._shards), self._weight)) as progress:

            def tick(workers: int) -> None:
                self._room = workers
                progress.expect(len(self._shards), self._weight)
                progress.tick(workers)
                self._publisher.tick()

            for key, result in run_all(pool, works, self._tasks, tick):
                if shard := self._shards.get(key):
                    progress.advance(shard.weight, result.words)
                    self._parsed((shard, result))
                else:
                    self._read(key, result)

    def _works(self, needs_gpu: bool) -> Iterator[Work | None]:
        """None while there is nothing to do but wait."""
        while True:
            # Cutting is much faster than parsing, so few files at a time keep all workers busy.
            hungry = len(self._ready) <= self._room or len(self._unopened) == len(self._files)
            if self._unopened and hungry and 4 * len(self._open) <= self._room:
                yield from self._opening(self._unopened.popleft())
                continue
            for file in () if self._ready else self._open.values():
                while shard := announced(
                    self._storage, self._job, file.whole, file.published, file.place
                ):
                    self._add(file, shard)
            ready = self._ready.popleft() if self._ready else None
            yield shard_work(self._job, ready, "publish", needs_gpu) if ready else None

    def _opening(self, number: int) -> Iterator[Work]:
        self._open[number] = file = self._files[number]
        path = shown(file.whole.source.path)
        yield Work(
            f"cut {number}", path, (Task(cut, (self._job, file.whole, file.published, True)),) * 2
        )
        if not file.fingerprint:
            yield Work(f"hash {number}", path, (Task(hashed, (file.whole.source,)),) * 2)

    def _add(self, file: _File, shard: Shard) -> None:
        self._ready.append(shard)
        self._shards[shard.name], file.place = shard, shard.pieces[0].place + 1
        self._expect(1, max(shard.weight - file.weight, 0))
        file.weight = max(file.weight - shard.weight, 0)

    def _expect(self, shards: int, weight: int) -> None:
        self._weight += weight
        self._publisher.expect(shards, weight)

    def _read(self, key: str, result: Any) -> None:
        task, number = key.split()
        file = self._files[int(number)]
        if isinstance(result, InputFault):
            self.faults.append(result)
        elif task == "hash":
            file.fingerprint, held, file.held = result, file.held, []
            for finished in held:
                self._parsed(finished)
        else:
            shards: Sequence[Shard] = result
            for shard in (shard for shard in shards if shard.name not in self._shards):
                self._add(file, shard)
        if task == "cut":
            self._expect(0, -self._open.pop(int(number)).weight)

    def _parsed(self, finished: Finished) -> None:
        shard, result = finished
        if file := self._files.get(shard.pieces[0].source.number):
            if not file.fingerprint:
                file.held.append(finished)
                return
            pieces = tuple(p._replace(fingerprint=file.fingerprint) for p in result.counts.pieces)
            result = result.model_copy(
                update={"counts": result.counts.model_copy(update={"pieces": pieces})}
            )
        self._publisher.add(shard, result)
