"""Times the step that decides duplicates, on the hashes of records that are made up.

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
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Bundle, StoredPart, part_file
from arcmill.corpus.format.opening import open_ledger
from arcmill.corpus.format.parts import Draft, read_batches
from arcmill.corpus.format.shards import DECISIONS, WORK, Piece, Shard, work_file
from arcmill.corpus.format.tables import in_schema
from arcmill.corpus.job import Job
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.plan.dedup import decide
from arcmill.corpus.plan.dedup_sql import LAYOUTS
from arcmill.corpus.plan.index import TEXTS, current_index
from arcmill.corpus.plan.partitions import as_numbers, each, placed, write_sorted
from arcmill.corpus.plan.surveys import Survey
from arcmill.corpus.run.driver import Driver
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source
from arcmill.storage.folders import Storage

# A shard of 16 MiB has about this many records of 100 bytes.
_SHARD_RECORDS, _LATER_RECORDS = 150_000, 10_000


def hashes_of(numbers: np.ndarray) -> pa.Array:
    """As evenly spread as SHA-256's, and far quicker to make. No two numbers have the same."""
    mixed = np.column_stack([2 * numbers + 1, 2 * numbers + 2]).astype(np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    digits = pa.py_buffer(mixed.tobytes().hex().encode())
    return pa.Array.from_buffers(pa.binary(32), len(numbers), [None, digits]).cast(pa.string())


def made_up(out: str, shard: Shard, number: int, serials: range) -> tuple[Survey, Bundle]:
    """A shard's survey, and as much of its `documents` as later decisions read."""
    storage, source = Storage(out), shard.pieces[0].source.number
    own = np.arange(serials.start, serials.stop)
    keys, repeats = source * KEYS_PER_SOURCE + np.arange(1, len(own) + 1), own % 10 == 9
    texts, no = hashes_of(np.where(repeats, own // 20 * 10, own)), pa.repeat(False, len(own))
    columns = {"key": pa.array(keys), "shard": pa.repeat(number, len(own)), "dead": no}
    columns |= {"unchanged": no, "id": as_numbers(hashes_of(own)), "hash": as_numbers(texts)}
    rows = placed(pa.table(in_schema(columns, LAYOUTS["matched"].schema)), "hash")
    survey = Survey({"matched": write_sorted(storage, WORK, [rows])}, {source: len(own)}, [])
    with Draft() as draft:
        draft.add(pa.record_batch({"doc_key": keys, "text_hash": texts}).filter(~repeats))
        part = StoredPart(shard.name, *draft.put(storage, part_file("documents", shard.name)))
    return survey, Bundle(parts={"documents": part})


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
        calls.append((job.out, shards[-1], len(calls), serials[first : first + _SHARD_RECORDS]))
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
