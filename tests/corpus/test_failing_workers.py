"""One broken worker among three, on the user's own cluster."""

import dask
from distributed import LocalCluster

from arcmill.corpus.pools.workers import Failures
from tests.corpus.support import LINES


def spoil(error):
    from arcmill.models.loaded import LoadedModel

    def fail(*_):
        raise error

    LoadedModel.predict = fail


def test_the_run_finishes_and_rejects_nothing(space, capsys):
    space.write("a.jsonl", *LINES * 3)
    expected = space.fresh_rows(shard_mb=0.0003)
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # On a busy machine a restart may take longer than the cluster would wait for its worker.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with (
        patient,
        LocalCluster(n_workers=3, threads_per_worker=1, memory_limit=0, **loopback) as cluster,
        cluster.get_client() as client,
    ):
        errors = [RuntimeError("CUDA error: an illegal memory access"), MemoryError(), KeyError()]
        for number, error in enumerate(errors):
            client.wait_for_workers(3, timeout=120)
            broken = min(client.nthreads())
            client.run(spoil, error, workers=[broken])
            out = space.folder / f"corpus-{number}"
            summary = space.parse(out, scheduler=cluster.scheduler_address, shard_mb=0.0003)
            assert not summary.faults() and space.rows(out) == expected
            restarted = broken not in client.nthreads()
            assert restarted == (number == 0)
            assert restarted or f"the worker {broken} fails" in capsys.readouterr().err


def test_a_shard_that_fails_everywhere_retires_no_worker():
    failures, workers = Failures(), ["a", "b"]
    for key in "xyz":
        failures.note(key, "a", ValueError())
        assert failures.choose(key, workers) == ["b"]
        failures.note(key, "b", ValueError())
        assert failures.choose(key, workers) is None
    assert failures.choose("new", workers) is None
