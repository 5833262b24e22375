"""Times the step that decides duplicates, on short records that are made up and never parsed.

    python -m benchmarks.deciding 3000000 30000000 [--workers 2]

A tenth of the records repeat another's text. For each size it gives the seconds of deciding, with
the start of the workers, and then those of deciding 10,000 more against a corpus of that size.
`cpu_seconds` counts all processes. Hashing the records is part of reading them, and is left out.
"""

import argparse
import json
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.claim import claimed
from arcmill.corpus.format.hashes import text_hashes
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Bundle, StoredPart, part_file
from arcmill.corpus.format.opening import open_ledger
from arcmill.corpus.format.parts import Draft, read_batches
from arcmill.corpus.format.shards import DECISIONS, Piece, Shard, work_file
from arcmill.corpus.job import Job
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.plan.dedup import Scope, Survey, decide, hashed_records
from arcmill.corpus.plan.index import TEXTS, current_index
from arcmill.corpus.plan.partitions import each
from arcmill.corpus.run.driver import Driver
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source
from arcmill.storage.folders import Storage

# A shard of 16 MiB has about this many records of 100 bytes.
_SHARD_RECORDS, _LATER_RECORDS = 150_000, 10_000


def made_up(job: Job, shard: Shard, number: int, serials: range) -> tuple[Survey, Bundle]:
    """A shard's survey, and as much of its `documents` as later decisions read."""
    own, positions = np.arange(serials.start, serials.stop), np.arange(1, len(serials) + 1)
    repeats = own % 10 == 9
    texts = pa.array(np.where(repeats, own // 20 * 10, own)).cast("string")
    keys = shard.pieces[0].source.number * KEYS_PER_SOURCE + positions
    columns = {"doc_key": keys, "doc_id": pa.array(own).cast("string"), "position": positions}
    columns |= {"source": pa.repeat("", len(own)), "reason": pa.nulls(len(own))}
    records = pa.record_batch(columns | {"text": texts})
    with Draft() as draft:
        stored = pa.record_batch({"doc_key": keys, "text_hash": text_hashes(texts)})
        draft.add(stored.filter(~repeats))
        part = StoredPart(
            shard.name, *draft.put(Storage(job.out), part_file("documents", shard.name))
        )
    return hashed_records(job, shard, number, Scope(), [records]), Bundle(parts={"documents": part})


def timed(job: Job, tasks: int, work: Callable[[Driver], Any]) -> tuple[Any, dict[str, float]]:
    started, before = time.perf_counter(), sum(os.times()[:4])
    with closing(Driver(job.options)) as driver:
        driver.open(tasks, None)
        result = work(driver)
    seconds, cpu = time.perf_counter() - started, sum(os.times()[:4]) - before
    return result, {"seconds": round(seconds, 2), "cpu_seconds": round(cpu, 2)}


def decide_among(ledger: Ledger, job: Job, serials: range) -> dict[str, float]:
    shards, calls = list[Shard](), list[tuple[Any, ...]]()
    for first in range(0, len(serials), _SHARD_RECORDS):
        source = ledger.register.add(Source(f"{serials[first]}.jsonl", "jsonl", 0, "")).source
        shards.append(Shard(name=f"{source.number:09d}", pieces=(Piece(source),), weight=1))
        calls.append((job, shards[-1], len(calls), serials[first : first + _SHARD_RECORDS]))
    made, _ = timed(job, len(shards), lambda driver: each(driver.map, "survey", made_up, calls))
    surveys, bundles = zip(*made, strict=True)
    decisions, figures = timed(
        job, len(shards), lambda driver: decide(ledger, driver.map, job, shards, surveys)
    )
    files = (work_file(shard.stem, DECISIONS) for shard in decisions.shards)
    fates = (rows["fate"] for file in files for rows in read_batches(ledger.storage, file))
    assert sum(pc.equal(own, "duplicates").true_count for own in fates) == len(serials) // 10
    ledger.write(list(bundles), [], {}, {})
    _, indexing = timed(job, len(shards), lambda driver: current_index(ledger, driver.map, TEXTS))
    return figures | {"indexing_cpu_seconds": indexing["cpu_seconds"]}


def measure(sizes: list[int], workers: int) -> Iterator[dict[str, Any]]:
    for size in sizes:
        with tempfile.TemporaryDirectory() as out, claimed(Storage(out), "deciding", 600) as claim:
            ledger, options = (
                open_ledger(Storage(out), claim.number),
                ParseOptions(dedup=True, workers=workers),
            )
            job = Job(out=out, options=options, model="", claim=claim.number)
            first = decide_among(ledger, job, range(size))
            later = decide_among(ledger, job, range(size, size + _LATER_RECORDS))
        main, worker = (
            resource.getrusage(who).ru_maxrss >> 10
            for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        yield {"records": size, **first, "main_mib": main, "worker_mib": worker, "later": later}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="+", type=int, help="records, in multiples of ten")
    parser.add_argument("--workers", type=int, default=1)
    given = parser.parse_args()
    for figures in measure(given.sizes, given.workers):
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    # Under the name by which the workers can find its functions.
    from benchmarks import deciding

    deciding.main()
