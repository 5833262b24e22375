"""Parses stored documents again. They keep their keys, their kept values and their text."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.compaction import compact_if_crowded
from arcmill.corpus.format.change_log import ADDED, REMOVED
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Bundle, staged_file
from arcmill.corpus.format.parts import Draft, check_parts, read_batches, rows_of
from arcmill.corpus.format.rewriting import among, holdings, without
from arcmill.corpus.format.runs import RunRecord, Summary
from arcmill.corpus.format.shards import (
    RECORDS,
    Piece,
    Shard,
    shard_name,
    work_file,
)
from arcmill.corpus.format.sources import SourceEntry
from arcmill.corpus.job import HOW_TO_PARSE, Job
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.plan.models import keys_of_other_models, stored_languages
from arcmill.corpus.plan.sharding import shard_bytes
from arcmill.corpus.remembered import with_model
from arcmill.corpus.run.driver import Driver
from arcmill.corpus.run.lifecycle import begin_run, end_run
from arcmill.corpus.run.publishing import Finished, Queue, advanced
from arcmill.corpus.upkeep.stored_text import RecordMaker, read_stored
from arcmill.inputs.records import Tally, is_line_based
from arcmill.inputs.sources import KEYS_PER_SOURCE
from arcmill.models.options import AUTO
from arcmill.models.passages import Texts, find_passages

_BYTES_A_WORD = 6
_KEPT_OLD_ROWS = "a document that was rejected keeps its earlier rows"

# The job that parses a source's documents of a model, which is given by its id, and of the language
# that they were parsed in, which is AUTO if there were several. None leaves them.
JobChoice = Callable[[str, SourceEntry, str | None], Job | None]
# What is left of a bundle without the documents of some keys.
Remainder = Callable[[Bundle, np.ndarray], Bundle]


class _Task(NamedTuple):
    job: Job
    shard: Shard
    keys: np.ndarray


def reparse(ledger: Ledger, job: Job, wanted: np.ndarray | None) -> Summary:
    """The documents of other models than the job's, or those of them whose keys are `wanted`."""
    job_for, remembered = jobs_by_options(ledger, job), dict(ledger.manifest.remembered)

    def look(bundle: Bundle, keys: np.ndarray) -> np.ndarray:
        keys = keys if wanted is None else np.intersect1d(keys, wanted, assume_unique=True)
        return _with_passages(ledger, bundle, keys, partial(job_for, AUTO)) if len(keys) else keys

    keys = keys_of_other_models(ledger, job, look)
    keys = keys if wanted is None else np.intersect1d(keys, wanted, assume_unique=True)
    if wanted is None:
        remembered["parse"] = with_model(ledger.manifest, ledger.register, job.options)
    return parse_again(
        ledger,
        job,
        list(holdings(ledger.storage, ledger.manifest, keys)),
        lambda _, entry, __: job_for(job.options.model, entry.options_id),
        lambda bundle, done: without(ledger.storage, ledger.manifest.kept, bundle, done),
        chosen=tuple(dict.fromkeys([*ledger.manifest.chosen[:1], job.model])),
        remembered=remembered,
    )


def _with_passages(
    ledger: Ledger, bundle: Bundle, keys: np.ndarray, job_for: Callable[[str], Job]
) -> np.ndarray:
    """Those of the keys in whose text a job of some stored options would find a passage."""
    maker, found = RecordMaker(ledger), [keys[:0]]
    for stored in read_stored(ledger, bundle, with_words=False):
        own = stored.documents["doc_key"].to_numpy()
        wanted, numbers = among(own, keys), own // KEYS_PER_SOURCE
        for entry in map(ledger.register.__getitem__, np.unique(numbers[wanted]).tolist()):
            if entry.format == "conllu":
                continue
            job, by_line = job_for(entry.options_id), is_line_based(entry.source)
            records = maker.records(stored.only(wanted & (numbers == entry.number)), False, by_line)
            for language in records["language"].unique().to_pylist():
                rows = records.filter(pc.equal(records["language"], language))
                texts = Texts(rows["text"], job.options.counted_as(language))
                places = find_passages(texts, job.newlines(by_line), job.options.expected)
                found.append(rows["doc_key"].to_numpy()[list(places)])
    return np.concatenate(found)


def jobs_by_options(ledger: Ledger, run: Job) -> Callable[[str, str], Job]:
    """Gives the job for a model's name and the digest of some stored options.

    Those that were set for the `run` go before them.
    """
    given = run.options.model_dump(exclude_unset=True, exclude={"newlines"})
    given |= {"newlines": run.options.newlines} if run.newlines_given else {}
    earlier = {code: name for code, (name, _) in ledger.manifest.routes.items() if name != code}
    own_models = run.options.model_for if run.routes else earlier

    @cache
    def job_for(model: str, digest: str) -> Job:
        stored = ledger.manifest.options_by_id.get(digest, {})
        inherited = {name: stored[name] for name in stored.keys() & HOW_TO_PARSE}
        models = {"model": model, "model_for": own_models if model == AUTO else ()}
        job = Job.for_parsing(run.out, ParseOptions(**inherited | given | models), "space")
        own = {
            "kept": ledger.manifest.kept,
            "tables": ledger.manifest.tables,
            "claim": ledger.claim,
        }
        return job.begun(run.run_id, run.started).model_copy(update=own)

    return job_for


def parse_again(
    ledger: Ledger,
    job: Job,
    held: Sequence[tuple[Bundle, np.ndarray]],
    choose: JobChoice,
    remainder: Remainder,
    **changes: Any,
) -> Summary:
    """A bundle gives way when all of its shards are done, so a kill costs only those in hand."""
    weights = [bundle.rows("arcs") * len(keys) // bundle.rows("documents") for bundle, keys in held]
    size = shard_bytes(job, [_BYTES_A_WORD * sum(weights)])
    for bundle, _ in held:
        check_parts(ledger.storage, bundle, ["documents", "sentences"])
    plan = [(bundle, list(_tasks(ledger, bundle, keys, choose, size))) for bundle, keys in held]
    shards = {task.shard.name: task.shard for _, tasks in plan for task in tasks}
    numbers = (task.keys // KEYS_PER_SOURCE for _, tasks in plan for task in tasks)
    run = RunRecord(
        run_id=job.run_id,
        command="reparse",
        model=job.model,
        model_name=job.options.model,
        max_rejects=0,
        files=len({number for own in numbers for number in np.unique(own).tolist()}),
        started=job.started,
        planned=time.time(),
    )
    begin_run(ledger, job, run, list(shards.values()), **changes)
    swaps = _Swaps(ledger, plan, remainder)
    with closing(Driver(job.options)) as driver:
        sizes = {name: shard.weight for name, shard in shards.items()}
        work = _with_records(ledger, plan)
        for name, result in driver.run("reparse", work, sizes, "publish", job.options, swaps.tick):
            swaps.add((shards[name], result))
    swaps.commit()
    notes = (_KEPT_OLD_ROWS,) * bool(swaps.run.totals.count("rejects"))
    compacted = compact_if_crowded(ledger, job.options.compact_above)
    return end_run(
        ledger, swaps.run.model_copy(update={"closing_notes": notes, "compacted": compacted})
    )


def _tasks(
    ledger: Ledger, bundle: Bundle, wanted: np.ndarray, choose: JobChoice, size: int
) -> Iterator[_Task]:
    """Shards of about `size` bytes, each of documents that are parsed in one way."""
    batches = rows_of(ledger.storage, bundle, "documents", ["doc_key", "words", "model"])
    rows = pa.Table.from_batches(b.filter(among(b["doc_key"].to_numpy(), wanted)) for b in batches)
    keys, weights = rows["doc_key"].to_numpy(), _BYTES_A_WORD * (rows["words"].to_numpy() + 1)
    stored = stored_languages(ledger, bundle)
    languages = pc.if_else(stored["several"], AUTO, stored["language"])
    languages = languages.take(pc.index_in(keys, stored["doc_key"]))
    columns = [keys // KEYS_PER_SOURCE, rows["model"], languages, np.arange(len(keys))]
    groups = pa.table(columns, list("nmlr")).group_by(list("nml"), use_threads=False)
    groups = groups.aggregate([("r", "list")]).select([*"nml", "r_list"])
    ways: dict[tuple[int, bool, bool], tuple[Job, SourceEntry, list[int]]] = {}
    for number, model, language, own in zip(*groups.to_pydict().values(), strict=True):
        if job := choose(model, entry := ledger.register[number], language):
            way = id(job), entry.format == "conllu", is_line_based(entry.source)
            ways.setdefault(way, (job, entry, []))[2].extend(own)
    for job, entry, own in ways.values():
        chosen = np.sort(own)
        places = (np.cumsum(weights[chosen]) - weights[chosen]) // size
        for part in np.split(chosen, np.flatnonzero(np.diff(places)) + 1):
            # It stands for a copy of records, which the worker finds under the shard's name.
            piece = Piece(entry.source, cut_bytes=size, tally=Tally(len(part)), replaces=True)
            name = shard_name([piece], f"{job.run_id} {job.started} {keys[part[0]]}")
            shard = Shard(name=name, pieces=(piece,), weight=int(weights[part].sum()))
            yield _Task(job, shard, keys[part])


def _with_records(
    ledger: Ledger, plan: Iterable[tuple[Bundle, list[_Task]]]
) -> Iterator[tuple[Job, Shard]]:
    """Writes a bundle's records only as the workers come to it."""
    maker = RecordMaker(ledger)
    for bundle, tasks in plan:
        sources = [task.shard.pieces[0].source for task in tasks]
        with_words = any(source.format == "conllu" for source in sources)
        check_parts(ledger.storage, bundle, ["arcs"] * with_words)
        with ExitStack() as stack:
            drafts = [stack.enter_context(Draft()) for _ in tasks]
            for stored in read_stored(ledger, bundle, with_words) if tasks else ():
                for task, source, draft in zip(tasks, sources, drafts, strict=True):
                    if (own := among(stored.documents["doc_key"].to_numpy(), task.keys)).any():
                        kind = source.format == "conllu", is_line_based(source)
                        draft.add(maker.records(stored.only(own), *kind))
            for task, draft in zip(tasks, drafts, strict=True):
                draft.put(ledger.storage, work_file(task.shard.name, RECORDS))
        yield from ((task.job, task.shard) for task in tasks)


class _Swaps:
    def __init__(
        self, ledger: Ledger, plan: list[tuple[Bundle, list[_Task]]], remainder: Remainder
    ) -> None:
        self._ledger, self._plan, self._remainder = ledger, plan, remainder
        self._place = {t.shard.name: i for i, (_, tasks) in enumerate(plan) for t in tasks}
        self._done: dict[int, list[Finished]] = defaultdict(list)
        self._queue, run = Queue(), RunRecord.of(ledger.manifest)
        assert run is not None
        self.run = run

    def add(self, finished: Finished) -> None:
        self._done[place := self._place[finished[0].name]].append(finished)
        if len(self._done[place]) == len(self._plan[place][1]):
            self._queue.waiting += self._done.pop(place)

    def tick(self) -> None:
        if self._queue.is_due():
            self.commit()

    def commit(self) -> None:
        if not self._queue.waiting:
            return
        storage, new = self._ledger.storage, list[Bundle]()
        parsed: dict[int, list[np.ndarray]] = defaultdict(list)
        with self._queue.committing() as finished:
            for shard, result in finished:
                if result.bundle and (part := result.bundle.parts.get("documents")):
                    new.append(result.bundle.without_rejects())
                    batches = read_batches(
                        storage, staged_file("documents", part.name), ["doc_key"]
                    )
                    parsed[self._place[shard.name]] += (b["doc_key"].to_numpy() for b in batches)
            old = [self._plan[place][0] for place in parsed]
            new += map(self._remainder, old, map(np.concatenate, parsed.values()))
            self.run = advanced(self.run, finished)
            keys = [pa.array(np.concatenate(own)) for own in parsed.values()]
            self._ledger.commit(
                new, old, logged=product((REMOVED, ADDED), keys), run=self.run.model_dump()
            )
            storage.remove(work_file(shard.name, RECORDS) for shard, _ in finished)
