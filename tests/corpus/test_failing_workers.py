"""Workers that fail and a scheduler that restarts, on the user's own cluster."""

from contextlib import closing
from functools import partial

import dask
import pytest
from botocore.exceptions import EndpointConnectionError
from distributed import LocalCluster

from arcmill.corpus.pools import Task, cluster
from arcmill.corpus.pools.workers import Failures
from arcmill.errors import ArcmillError
from arcmill.storage.outages import PATIENCE, Outage
from benchmarks.object_store import free_port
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
        LocalCluster(n_workers=3, threads_per_worker=1, memory_limit=0, **loopback) as local,
        local.get_client() as client,
    ):
        errors = [RuntimeError("CUDA error: an illegal memory access"), MemoryError(), KeyError()]
        for number, error in enumerate(errors):
            client.wait_for_workers(3, timeout=120)
            broken = min(client.nthreads())
            client.run(spoil, error, workers=[broken])
            out = space.folder / f"corpus-{number}"
            summary = space.parse(out, scheduler=local.scheduler_address, shard_mb=0.0003)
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


def test_an_outage_retires_no_worker():
    failures, workers = Failures(), ["a", "b"]
    for key in "xyz":
        failures.note(key, "a", Outage())
    for key in "xyz":
        failures.note(key, "b", "done")
    assert failures.choose("new", workers) is None


def after_outages(tries):
    """Fails, as a store's client does, until it has been tried more often than a shard would be."""
    with tries.open("a") as file:
        file.write("x")
    if tries.stat().st_size <= 5:
        raise OSError("no answer") from EndpointConnectionError(endpoint_url="http://127.0.0.1:9")
    return "stored"


def test_tasks_outlast_their_scheduler_and_an_outage_of_the_store(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(PATIENCE, "600")
    monkeypatch.setattr(cluster, "pause", lambda: None)
    port = free_port()
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    started = partial(
        LocalCluster,
        processes=False,
        protocol="tcp",
        scheduler_port=port,
        memory_limit=0,
        **options,
    )

    def results(pool, count):
        found = []
        while len(found) < count:
            assert pool.room >= 0
            found += pool.wait(0.1)
        return dict(found)

    with started(n_workers=0) as first:
        pool = cluster.Cluster(1, first.scheduler_address, [], needs_gpu=False)
        pool.submit("sum", Task(sum, ([1, 2],)))
        pool.submit("store", Task(after_outages, (tmp_path / "tries",)))
    with closing(pool):
        with started(n_workers=1):
            assert results(pool, 2) == {"sum": 3, "store": "stored"}
        assert capsys.readouterr().err.count("answers again") == 2
        monkeypatch.setattr(pool._for_scheduler, "_seconds", 0)
        with pytest.raises(ArcmillError, match="scheduler was lost"):
            pool.submit("sum", Task(sum, ([1, 2],)))
            results(pool, 1)
