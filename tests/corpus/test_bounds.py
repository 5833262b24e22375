"""What waits in memory is bounded: records that wait for their model, and tasks for a worker."""

from collections import Counter

import pyarrow as pa
import pytest

from arcmill.corpus.job import Job
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.pools import Task
from arcmill.corpus.run.driver import Work, run_all
from arcmill.corpus.worker.reading import routed
from arcmill.inputs.records import BATCH_CHARS
from benchmarks.inline_pool import InlinePool


@pytest.mark.parametrize(("reason", "chars"), [(None, 2000), ("empty", 0)], ids=["text", "rejects"])
def test_a_language_holds_back_at_most_one_batch(tmp_path, reason, chars):
    languages = ["en", "de", "fr"]
    batch = pa.record_batch(
        {
            "language": languages * 10,
            "reason": pa.array([reason] * 30, pa.string()),
            "text": ["x" * chars] * 30,
            "by_line": [False] * 30,
        }
    )
    # A reject has no text, but still takes memory.
    most = len(languages) * BATCH_CHARS // max(chars, 100) + len(batch)
    counts, held = Counter(), []

    def read():
        while counts["read"] < 4 * most:
            held.append(counts["read"] - counts["given"])
            counts["read"] += len(batch)
            yield batch, False

    for each in routed(Job.for_parsing(str(tmp_path), ParseOptions()), read()):
        counts["given"] += len(each.records)
        assert each.records.nbytes <= BATCH_CHARS
    assert counts["given"] == counts["read"]
    assert len(batch) < max(held) <= most


@pytest.mark.parametrize("workers", [1, 3])
def test_at_most_two_tasks_a_worker_are_made_ahead(workers):
    pool, made, ahead, results = InlinePool(), [], [], []
    pool.room = workers

    def works():
        for number in range(100):
            made.append(number)
            ahead.append(len(made) - len(results))
            yield Work(str(number), "a file", (Task(int, (number,)),))

    for _, result in run_all(pool, works(), 100, lambda _: None):
        results.append(result)
    assert results == list(range(100))
    assert workers <= max(ahead) <= 2 * workers
