"""The command with its real workers, and what can happen to them."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import dask
import psutil
import pytest
from distributed import LocalCluster

from benchmarks.faults import Trial
from benchmarks.object_store import free_port
from tests.corpus.support import LINES, assert_same_rows
from tests.operations.servers import listening
from tests.support import call_arcmill, run_arcmill


def command(space, *options):
    return ["parse", space.inbox, "--out", space.out, "--model", space.model, *options]


@contextmanager
def started(module, *arguments, **options):
    line = [sys.executable, "-m", module, *map(str, arguments)]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    # Under a shell's background job, Ctrl-C is ignored, and a child would inherit that.
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    with subprocess.Popen(line, text=True, process_group=0, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_cluster_gives_the_rows_of_one_worker_though_a_worker_is_killed(space, hooked):
    space.write("a.jsonl", *LINES, {"text": "An unlucky one."}, *LINES)
    result = run_arcmill(*command(space, "--workers=2", "--shard-mb=0.001", "--json"), env=hooked)
    assert (space.folder / "unlucky").exists()
    assert (json.loads(result.stdout)["documents"], result.stderr) == (17, "")
    assert space.rows() == space.fresh_rows(shard_mb=0.001)


@pytest.mark.parametrize(
    ("workers", "word", "detail"),
    [(1, "segfault", "SIGSEGV"), (2, "segfault", "SIGSEGV"), (1, "exception", "unforeseen")],
)
def test_a_record_that_always_crashes_is_rejected_alone(space, hooked, workers, word, detail):
    space.write("a.jsonl", *LINES[:2], {"text": f"A {word} here."}, *LINES[2:])
    run_arcmill(*command(space, f"--workers={workers}", "--shard-mb=0.001"), env=hooked)
    rows = space.rows()
    [reject] = rows["rejects"]
    assert (reject["position"], reject["reason"]) == (3, "parser_crash")
    assert detail in reject["detail"]
    space.write("a.jsonl", *LINES[:2], "{broken\n", *LINES[2:])
    assert_same_rows(rows, space.fresh_rows(), ["reason", "detail"])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("device", "illegal memory access"),
        ("disk", "Input/output error"),
        ("memory", "MemoryError"),
        ("kill", "SIGKILL"),
    ],
)
def test_a_fault_of_the_machine_rejects_nothing_and_the_next_run_finishes(
    space, hooked, fault, cause
):
    space.write("a.jsonl", *LINES, {"text": "A fateful one."})
    arguments = command(space, "--workers=1", "--shard-mb=0.001")
    said = run_arcmill(*arguments, status=1, env=hooked | {"HOOK_FAULT": fault}).stderr
    assert cause in said and said.count("\n") == 1
    space.parse(shard_mb=0.001)
    rows = space.rows()
    assert (rows["rejects"], len(rows["documents"])) == ([], len(LINES) + 1)
    assert rows == space.fresh_rows(shard_mb=0.001)


@pytest.mark.parametrize(("workers", "gpus"), [(1, ""), (2, "1")])
def test_after_a_fault_of_the_device_a_new_process_tries_again(space, hooked, workers, gpus):
    space.write("a.jsonl", *LINES[:2], {"text": "A fateful one."}, *LINES[2:])
    environment = hooked | {"HOOK_FAULT": "device once", "HOOK_GPUS": gpus}
    run_arcmill(*command(space, f"--workers={workers}", "--shard-mb=0.001"), env=environment)
    assert (space.folder / "fault").exists()
    assert space.rows() == space.fresh_rows(shard_mb=0.001)


def test_a_worker_that_pauses_near_its_memory_limit_does_not_hang_the_run(space):
    space.write("a.jsonl", *LINES)
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # Any process is past this share of the limit.
    with (
        dask.config.set({"distributed.worker.memory.pause": 0.001}),
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="4GiB", **loopback) as cluster,
        cluster.get_client() as client,
    ):

        def paused():
            return [w["status"] for w in client.scheduler_info()["workers"].values()] == ["paused"]

        wait_for(paused)
        arguments = command(space, f"--scheduler={cluster.scheduler_address}", "--shard-mb=0.001")
        assert "near its memory limit of 4,096 MiB" in run_arcmill(*arguments, timeout=200).stderr
        wait_for(paused)
    assert space.rows() == space.fresh_rows(shard_mb=0.001)


def test_a_crash_in_a_later_stage_is_isolated_too(space, hooked):
    space.write("a.jsonl", *LINES[:2], {"text": "An exception here."})
    call_arcmill("stage", "plan", *command(space)[1:])
    with patch.dict(os.environ, hooked):
        for stage in ("segment", "predict", "decode", "publish"):
            call_arcmill("stage", stage, "--out", space.out, "--workers=1")
    assert space.query("rejects", "position, reason") == [(3, "parser_crash")]
    assert len(space.rows()["documents"]) == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_a_live_run_shows_its_status_refuses_a_rival_and_stops_at_ctrl_c(space, hooked, workers):
    space.write("a.jsonl", *LINES, {"text": "It dawdles."})
    arguments = command(space, f"--workers={workers}", "--shard-mb=0.001")
    with started("arcmill", *arguments, env=hooked, stderr=subprocess.PIPE) as process:
        wait_for((space.folder / "dawdles").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        hosts = {host for host, _ in listening([psutil.Process(process.pid), *family])}
        assert hosts == ({"127.0.0.1"} if workers > 1 else set())
        status = json.loads(call_arcmill("status", space.out, "--json").stdout)
        assert status["state"] == "running"
        assert 0 < status["run"]["done"] < 1
        assert f"process {process.pid}" in call_arcmill(*arguments, status=1).stderr
        os.killpg(process.pid, signal.SIGINT)
        messages = process.communicate()[1]
        assert (process.returncode, "Traceback" in messages) == (1, False)
        assert messages.endswith("arcmill: interrupted: the same command goes on from here\n")
    assert "has not finished" in call_arcmill("verify", space.out, status=1).stdout
    space.parse()
    assert_same_rows(space.rows(), space.fresh_rows())


def test_a_disk_that_takes_no_more_is_one_line(space):
    space.write("a.jsonl", *LINES)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    expected = space.fresh_rows()
    result = run_arcmill(*command(space, "--workers=1"), status=1, preexec_fn=limit)
    assert "File too large" in result.stderr and result.stderr.count("\n") == 1
    space.parse()
    assert space.rows() == expected


def test_kills_at_random_moments(tmp_path, tiny_model):
    assert Trial(tmp_path, str(tmp_path), tiny_model, workers=1, seed=1).kill(4) > 1


def test_an_existing_cluster_whose_workers_come_and_go(space, hooked):
    space.write("a.jsonl", *LINES, {"text": "It dawdles."}, *LINES)
    port, quiet = (
        free_port(),
        ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"],
    )
    address = f"tcp://127.0.0.1:{port}"
    arguments = command(space, f"--scheduler={address}", "--shard-mb=0.001")
    with ExitStack() as stack:

        def worker(**environment):
            options = ["worker", address, "--nthreads=2", "--no-nanny", *quiet]
            return stack.enter_context(started("dask", *options, env=hooked | environment))

        scheduler = stack.enter_context(started("dask", "scheduler", f"--port={port}", *quiet))
        wait_for(lambda: ("127.0.0.1", port) in listening([psutil.Process(scheduler.pid)]))
        assert "no GPU worker" in run_arcmill(*arguments, "--device=cuda", status=2).stderr

        with started("arcmill", *arguments, stderr=subprocess.PIPE) as process:
            assert "waiting for one to join" in process.stderr.readline()
            early = worker()
            wait_for((space.folder / "dawdles").exists)
            early.kill()
            late = worker()
            assert process.wait() == 0
        assert space.rows() == space.fresh_rows(shard_mb=0.001)

        late.kill()
        worker(HOOK_VERSION="0.0.1")
        space.write("b.jsonl", *LINES)
        assert "a worker has Arcmill 0.0.1" in run_arcmill(*arguments, status=1).stderr


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["absent.jsonl"], 1, "absent.jsonl: no such file"),
        (["--shard-mb=0"], 2, "--shard-mb: "),
        (["--tagger=other"], 2, "--tagger"),
        (["--keep=year:colour"], 2, "--keep: "),
        (["--model=nowhere"], 1, "no model 'nowhere'"),
        (["--model=damaged"], 1, "network.safetensors is not the file"),
        (["--udpipe=absent.udpipe"], 1, "absent.udpipe: no such file"),
        (["--device=cuda"], 2, "no CUDA GPU"),
    ],
)
def test_a_wrong_request_gets_one_line(space, options, status, cause, monkeypatch):
    space.write("a.jsonl", LINES[0])
    damaged = shutil.copytree(space.model, space.folder / "damaged")
    (damaged / "network.safetensors").write_bytes(b"half")
    monkeypatch.chdir(space.folder)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    # A process that has looked for GPUs does not look again.
    call = run_arcmill if "--device=cuda" in options else call_arcmill
    result = call(*command(space, *options), status=status)
    assert cause in result.stderr and result.stderr.count("\n") == 1
