"""`make drill`: all that can go wrong with a feed, then the loop from export to reparse.

It runs on one real scheduler, from the wheel in a fresh environment outside the checkout. The
tests follow on from each other. `make test` does not collect them.
"""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle, islice

import psutil
import pytest
import s3fs
from moto.server import ThreadedMotoServer

from arcmill.corpus.format.claim import holder_of
from arcmill.operations.services import LOOPBACK
from arcmill.storage.folders import Storage
from arcmill.trees.treebank import read_treebank
from arcmill.trees.writing import conllu_blocks
from tests.operations.corpora import assert_same_rows, query, truncated_gzip, write_definition
from tests.operations.recipes import WORSE
from tests.operations.servers import Run, free_ports, started, wait_for, webhook
from tests.support import ROOT, SAMPLE_TREEBANK

pytestmark = pytest.mark.timeout(3600)

GOLD = read_treebank(str(SAMPLE_TREEBANK)).sentences
TREES = dict(zip(GOLD.info["text"].to_pylist(), conllu_blocks(GOLD), strict=True))
GERMAN = "Die Fähre verließ den Hafen am Mittag, und die Möwen folgten ihr auf das offene Meer."
# Documents for some seconds of work, so that a task can be caught at it.
LONG_ENOUGH = 60_000
SECRETS = {"storage": "s3-d41d8cd98f00", "mlflow": "ml-b204e9800998", "hook": "hook-ecf8427e1234"}
TUNING = {"dev": str(SAMPLE_TREEBANK), "work": "../work", "reparse": "follower.toml"}
TUNING |= {"throughput_words": 100, "min_throughput_ratio": 0, "mlflow_connection": "registry"}


def dump(name, count=40, texts=TREES):
    numbered = enumerate(islice(cycle(texts), count))
    return [json.dumps({"id": f"{name}-{i}", "text": text}) + "\n" for i, text in numbered]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The bin folder of a new environment that holds the wheel and its extras."""
    folder = tmp_path_factory.mktemp("fresh")
    (folder / "source").mkdir()
    for name in ("pipeline", "models", "sql", "pyproject.toml", "README.md", "LICENSE"):
        subprocess.run(["cp", "-R", ROOT / name, folder / "source"], check=True)
    pip = [sys.executable, "-m", "pip"]
    subprocess.run([*pip, "wheel", "-q", "--no-deps", "./source"], cwd=folder, check=True)
    shutil.rmtree(folder / "source")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    python = f"--python={folder}/venv/bin/python"
    install = ["uv", "pip", "install", python] if shutil.which("uv") else [*pip, python, "install"]
    wanted = f"{next(folder.glob('*.whl'))}[airflow,mlflow,s3,train]"
    subprocess.run([*install, "-q", f"--constraint={ROOT}/constraints.txt", wanted], check=True)
    return folder / "venv/bin"


@pytest.fixture(scope="module")
def hook():
    with webhook() as server:
        yield server


@pytest.fixture(scope="module")
def s3():
    [port] = free_ports(1)
    server = ThreadedMotoServer(LOOPBACK, port, verbose=False)
    server.start()
    store = s3fs.S3FileSystem(key="a", secret="b", endpoint_url=f"http://{LOOPBACK}:{port}")
    store.mkdir("vault")
    yield store
    server.stop()


@pytest.fixture(scope="module")
def stack(programs, hook, s3, tmp_path_factory):
    root = tmp_path_factory.mktemp("drill")
    dags, common = root / "dags", {"workers": 1, "alerts__webhook": hook.url}
    feeds = {
        "news": {"retries": 1, "retry_delay_minutes": 0},
        "follower": {"model": "models:/tuned@champion", "mlflow_connection": "registry"},
        # Under `auto`, German would reach its own model, and confidence would not fall.
        "watched": {"fused": True, "retries": 0, "model": "en"},
        "vault": {"fused": True, "output": "s3://vault/corpus", "storage_connection": "store"},
    }
    feeds["vault"] |= {"alerts__webhook_connection": "chat", "alerts__silent_hours": 0.01}
    feeds["vault"] |= {"executable": str(programs / "arcmill")}
    for name, keys in feeds.items():
        (root / "inbox" / name).mkdir(parents=True)
        places = {"inputs": f"../inbox/{name}", "output": f"../{name}"}
        write_definition(dags / f"{name}.toml", **places | common | keys)
        lines = f'from arcmill.airflow import parse_dag\nparse_dag("{name}.toml")\n'
        (dags / f"{name}.py").write_text(lines)
    (root / "corrections").mkdir()
    keys = {"corrections": "../corrections", "start_from": "en", "alerts__webhook": hook.url}
    write_definition(dags / "tuned.toml", **TUNING, **keys, set=["training.epochs=2"])
    (dags / "tuned.py").write_text(
        'from arcmill.airflow import retrain_dag\nretrain_dag("tuned.toml")'
    )
    path = f"{programs}:/usr/bin:/bin"
    with started([programs / "arcmill"], root, PATH=path, PYTHONPATH="") as services:
        store = {"conn_type": "aws", "login": "drill", "password": SECRETS["storage"]}
        connections = {
            "store": store | {"extra": json.dumps({"endpoint_url": s3.endpoint_url})},
            "registry": {"host": services.mlflow_url, "login": "ml", "password": SECRETS["mlflow"]},
            "chat": {"password": f"{hook.url}/{SECRETS['hook']}"},
        }
        for name, fields in connections.items():
            body = {"connection_id": name, "conn_type": "http", **fields}
            services.airflow.call("connections", "POST", json=body)
        yield services


@pytest.fixture(scope="module")
def arcmill(programs, stack):
    def run(*arguments, status=0):
        command = [programs / "arcmill", *map(str, arguments)]
        result = subprocess.run(command, cwd=stack.root, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stdout

    return run


def deliver(stack, feed, name, lines):
    (stack.root / "inbox" / feed / f"{name}.jsonl").write_text("".join(lines))


def killed_at_work(stack, feed, command):
    """Start a run, and give SIGKILL to its task and all below, once `command` holds the corpus."""
    run = stack.airflow.trigger(f"parse_{feed}")

    def working():
        holder = holder_of(Storage(stack.root / feed))
        with suppress(psutil.NoSuchProcess):
            process = holder and holder.process and psutil.Process(holder.process.pid)
            return process if process and command in process.cmdline() else None

    process = wait_for(working, command, pause=0.05)
    task = process.parent()
    assert task in psutil.Process(stack.process.pid).children(recursive=True)
    for victim in (task, *task.children(recursive=True)):
        with suppress(ProcessLookupError):
            os.kill(victim.pid, signal.SIGKILL)
    return Run(stack.airflow, run)


def test_a_dag_file_of_two_lines_runs_a_feed(stack, hook):
    deliver(stack, "news", "monday", dump("monday"))
    run = stack.airflow.run("parse_news").succeeded()
    assert (
        len(query(stack.root / "news", "documents")) == run.events()[0]["extra"]["documents"] == 40
    )
    assert run.alerts(hook) == {}


def test_a_killed_task_resumes_at_once(stack, hook, arcmill):
    deliver(stack, "news", "tuesday", dump("tuesday", LONG_ENOUGH))
    run = killed_at_work(stack, "news", "predict").succeeded()
    assert run.tries == {"plan": 1, "segment": 1, "predict": 2, "decode": 1, "publish": 1}
    assert run.alerts(hook) == {
        "retry": "predict is on try 2: it failed, was killed or was cleared"
    }
    arcmill("parse", "inbox/news", "--out=fresh", "--workers=1")
    assert_same_rows(stack.root / "news", stack.root / "fresh")


def test_a_task_killed_on_its_last_try_fails_the_run_and_the_next_goes_on(stack, hook):
    deliver(stack, "watched", "monday", dump("monday", LONG_ENOUGH))
    run = killed_at_work(stack, "watched", "parse")
    assert run.alerts(hook, 1)["failure"].startswith("parse failed: it gave no cause")
    again = stack.airflow.run("parse_watched").succeeded()
    assert again.figures("parse")["documents"] == LONG_ENOUGH


def test_a_damaged_file_is_told_once_and_listed_until_it_is_mended(stack, hook, arcmill):
    file, lines = stack.root / "inbox/watched/tuesday.jsonl.gz", dump("tuesday", 200)
    file.write_bytes(truncated_gzip(lines))
    run = stack.airflow.run("parse_watched").succeeded()
    assert 0 < run.events()[0]["extra"]["documents"] < 200
    assert list(run.alerts(hook)) == ["fault"] and str(file) in run.alerts(hook)["fault"]

    later = stack.airflow.run("parse_watched").succeeded()
    assert [fault["source"] for fault in later.figures("parse")["faulty_inputs"]] == [str(file)]
    assert later.alerts(hook) == {}

    file.write_bytes(gzip.compress("".join(lines).encode()))
    assert stack.airflow.run("parse_watched").succeeded().figures("parse")["faulty_inputs"] == []
    assert len(query(stack.root / "watched", "documents")) == LONG_ENOUGH + 200
    arcmill("verify", "watched")


def test_a_source_that_changes_gives_three_alerts(stack, hook):
    deliver(stack, "watched", "wednesday", dump("wednesday", 60, [GERMAN]) + ["{broken\n"] * 5)
    alerts = stack.airflow.run("parse_watched").succeeded().alerts(hook)
    assert alerts.keys() == {"rejects", "confidence", "languages"}
    assert "de from 0% to 100%" in alerts["languages"]


def test_a_silent_source_is_told_through_connections(stack, hook, s3):
    deliver(stack, "vault", "monday", dump("monday"))
    first = stack.airflow.run("parse_vault").succeeded()
    assert s3.glob("vault/corpus/arcs/*.parquet") and first.alerts(hook) == {}
    wait_for(lambda: time.time() > first.figures("parse")["finished"] + 36, "a silence")
    assert list(stack.airflow.run("parse_vault").succeeded().alerts(hook)) == ["silence"]
    assert hook.posts[-1]["path"] == f"/{SECRETS['hook']}"


def test_the_loop_from_export_to_reparse(stack, arcmill):
    corpus = stack.root / "follower"
    deliver(stack, "follower", "monday", dump("monday"))
    stack.airflow.run("parse_follower", model="en").succeeded()
    keys = query(corpus, "documents", "doc_id, doc_key")
    (stack.root / "inbox/follower/monday.jsonl").unlink()

    arcmill("export", corpus, "--least-confident=15", "--out=doubts.conllu")
    texts = read_treebank(str(stack.root / "doubts.conllu")).sentences.info["text"].to_pylist()
    # The example treebank stands in for whoever corrects them.
    corrected = [TREES[text] for text in texts if text in TREES]
    (stack.root / "corrections/first.conllu").write_text("".join(corrected), "utf-8")
    tuning = stack.airflow.run("retrain_tuned").succeeded()
    assert tuning.figures("check")["corrected_sentences"] == len(corrected) > 10

    runs = stack.airflow.call("dags/parse_follower/dagRuns")["dag_runs"]
    [triggered] = (run for run in runs if run["conf"].get("reparse"))
    assert Run(stack.airflow, triggered).succeeded().events()[0]["extra"]["documents"] == 40
    assert set(query(corpus, "documents", "model_version")) == {("models:/tuned/1",)}
    assert query(corpus, "documents", "doc_id, doc_key") == keys
    arcmill("verify", corpus)


def test_a_worse_model_is_not_promoted_and_is_noticed_if_it_is_used(stack, hook):
    (stack.root / "few.conllu").write_text("".join(islice(TREES.values(), 20)), "utf-8")
    keys = {"train": "../few.conllu", "recipe": "tiny", "set": WORSE, "min_las": 0}
    write_definition(stack.root / "dags/tuned.toml", **TUNING, **keys, alerts__webhook=hook.url)
    run = stack.airflow.run("retrain_tuned")
    assert (run.states["promote"], run.states["reparse_follower"]) == ("success", "skipped")
    assert run.figures("promote")["champion"] == 1
    assert "is below the champion's" in run.alerts(hook)["not_promoted"]

    deliver(stack, "follower", "tuesday", dump("tuesday"))
    used = stack.airflow.run("parse_follower", model="models:/tuned/2").succeeded()
    assert used.alerts(hook)["confidence"].endswith("with the new model models:/tuned/2")


def test_no_secret_is_in_a_log_or_an_alert(stack, hook):
    logs = [file.read_text(errors="replace") for file in (stack.root / "var").rglob("*.log")]
    assert any("--out=s3://vault/corpus" in log for log in logs)
    told = [json.dumps({**post, "path": None}) for post in hook.posts]
    assert not [name for name, secret in SECRETS.items() if secret in "".join(logs + told)]
    print("", *(f"{post['kind']}: {post['text']}" for post in hook.posts), sep="\n")
