"""A run's plan: the shards that it has to do. Each later stage reads it from the corpus."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from arcmill.corpus.inputs.preflight import check_text_field
from arcmill.corpus.inputs.sources import Source
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.manifest import number_sources, read_entries
from arcmill.corpus.ledger.parts import PLACEHOLDER, part_file, shed, sweep
from arcmill.corpus.ledger.shards import WORK, Shard, default_shard_bytes, pack, weight_of
from arcmill.corpus.ledger.summary import RUN_FILE, RunRecord
from arcmill.corpus.options import MIB
from arcmill.corpus.planning.changes import Changes, Pending, check_same_model, find_changes
from arcmill.corpus.tables.folder import CorpusFolder, declare_corpus, find_folder
from arcmill.errors import UsageError
from arcmill.settings import Settings
from arcmill.storage.folders import SCRATCH, Storage

PLAN_FILE = f"{WORK}/plan.json"
# A file is cut only if that gives shards worth having.
_CUT_ABOVE = 1.5


class Plan(Settings):
    run_id: str
    job: Job
    shards: tuple[Shard, ...]
    # By published shard, the paths whose old rows it loses before their new ones appear.
    stale: dict[str, list[str]]


class Outline(NamedTuple):
    """A plan whose large files are still to be cut."""

    shards: list[Shard]
    uncut: list[Pending]
    stale: dict[str, list[str]]
    files: int

    @property
    def tasks(self) -> int:
        pieces = sum(weight_of(large.source) // large.cut_bytes + 1 for large in self.uncut)
        return len(self.shards) + pieces


def outline_run(storage: Storage, job: Job, sources: Sequence[Source]) -> Outline:
    """Mend what an earlier run left unfinished, and find what this one has to do."""
    entries, kept = list(read_entries(storage)), job.options.kept_types
    corpus = find_folder(storage)
    if corpus and entries and list(corpus.kept.items()) != list(kept.items()):
        listed = ",".join(f"{name}:{kind}" for name, kind in corpus.kept.items()) or "nothing"
        raise UsageError(f"{storage.url} keeps {listed}: give the same --keep, or another --out")
    last = storage.load(RUN_FILE, RunRecord)
    check_same_model(job, entries, last.model if last else None)
    changes = find_changes(job, number_sources(storage, sources), entries)
    reading = job.reading
    if not any(entry.reading == reading and entry.parts["documents"].rows for entry in entries):
        check_text_field((pending.source for pending in changes.pending), job.options)

    if corpus is None or not entries:
        corpus = _declare(storage, kept)
    storage.clear(SCRATCH)
    sweep(corpus, (entry.name for entry in entries))
    for entry in entries:
        if entry.shedding:
            shed(corpus, entry)
    return _outline(job, changes)


def begin_run(
    storage: Storage, plan: Plan, files: int, failures: list[str], started: float
) -> None:
    """Record the run. Work files stay if their shard is planned again, as after a failed stage."""
    planned = {shard.name for shard in plan.shards}
    storage.clear(WORK, keep=lambda name: name.partition(".")[0] in planned)
    record = RunRecord(
        run_id=plan.run_id,
        model=plan.job.model,
        max_rejects=plan.job.options.max_rejects,
        files=files,
        shards={shard.name: shard.weight for shard in plan.shards},
        failures=tuple(failures),
        started=started,
        planned=time.time(),
    )
    storage.save(RUN_FILE, record)


def _declare(storage: Storage, kept: dict[str, str]) -> CorpusFolder:
    corpus = declare_corpus(storage, kept)
    # The placeholder of an earlier run may have other kept columns.
    storage.remove([part_file("documents", PLACEHOLDER)])
    return corpus


def _outline(job: Job, changes: Changes) -> Outline:
    shard_mb = job.options.shard_mb
    sources = [pending.source for pending in changes.pending]
    size = max(int(shard_mb * MIB), 1) if shard_mb else default_shard_bytes(sources)
    small, uncut = [], []
    for pending in changes.pending:
        if pending.cut_bytes or weight_of(pending.source) > _CUT_ABOVE * size:
            uncut.append(pending._replace(cut_bytes=pending.cut_bytes or size))
        else:
            small.append(pending.source)
    shards = list(pack(small, size, job.recipe))
    return Outline(shards, uncut, dict(changes.stale), len(sources))
