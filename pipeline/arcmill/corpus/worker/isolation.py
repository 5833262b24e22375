"""Finds the records of a shard that crash the parser, by trying them in a process of their own."""

import signal
from contextlib import closing, suppress
from itertools import chain

import pyarrow as pa

from arcmill.corpus.format.shards import Shard
from arcmill.corpus.job import Job
from arcmill.corpus.options import STAGES, Stage
from arcmill.corpus.pools import Died
from arcmill.corpus.pools.child import Child
from arcmill.corpus.worker import stages
from arcmill.corpus.worker.reading import ShardReader, routed
from arcmill.corpus.worker.shard import ShardResult, run_shard
from arcmill.errors import ArcmillError, MachineFault
from arcmill.inputs.records import Record, batches
from arcmill.inputs.sources import SourceError

CRASH = "parser_crash"
# The kernel sends these when memory runs out, and when a mapped file cannot be read.
_FROM_THE_MACHINE = (-signal.SIGKILL, -signal.SIGBUS)


def run_shard_carefully(job: Job, shard: Shard, until: Stage) -> ShardResult:
    """`run_shard`, for a shard whose worker has died or met an error that nobody foresaw."""
    faults: dict[int, tuple[str, str]] = {}
    # `run_shard` deals with an input that is at fault.
    with closing(Child()) as child, suppress(SourceError):
        for language, batch, in_words in routed(job, ShardReader(job, shard)):
            trial = _Trial(child, job, language, until)
            if trial.crash(batch, in_words):
                faults |= trial.culprits(batch, in_words)
    return run_shard(job, shard, until, faults)


class _Trial:
    def __init__(self, child: Child, job: Job, language: str, until: Stage) -> None:
        # On the CPU, so that no fault of a device can be laid at a record's door.
        options = job.options.model_copy(update={"device": "cpu"})
        self._child, self._language, self._until = child, language, until
        self._job = job.model_copy(update={"options": options})

    def crash(self, records: pa.RecordBatch, in_words: bool) -> str | None:
        """How the parser fails on these records, if it does."""
        try:
            self._child.call(_parse, self._job, self._language, records, in_words, self._until)
        except (ArcmillError, OSError):
            raise
        except Died as death:
            if death.status in _FROM_THE_MACHINE:
                raise MachineFault(
                    f"{death}, as when memory runs out: add some, or lower --max-record-mb"
                ) from None
            return str(death)
        except Exception as error:
            return f"{type(error).__name__}: {error}"[:500]
        return None

    def culprits(self, records: pa.RecordBatch, in_words: bool) -> stages.Faults:
        """Those that fail twice on their own, with a parser that works in between."""
        faults = {}
        for row in range(len(records)):
            record = records.take([row])
            if self.crash(record, in_words):
                self._check_parser()
                if cause := self.crash(record, in_words):
                    faults[record["doc_key"][0].as_py()] = (CRASH, cause)
        return faults

    def _check_parser(self) -> None:
        [harmless] = batches([Record(0, "", 1, 1, "1", "One two.")], self._job.options)
        if not self._job.importing and (cause := self.crash(harmless, False)):
            raise ArcmillError(f"the parser fails on any text here: {cause}")


def _parse(job: Job, language: str, records: pa.RecordBatch, in_words: bool, until: Stage) -> None:
    parts = stages.segment(job, language, records, in_words)[1]
    for batch in chain.from_iterable(map(stages.slices, parts)):
        for step in (stages.predict, stages.decode)[: STAGES.index(until)]:
            batch = step(job, batch)
