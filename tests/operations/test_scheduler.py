"""`arcmill schedule start` with a real scheduler, driven through Airflow's REST API.

The tests share one set of services, which the last of them stops.
"""

import os
import re
import shutil
import signal
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import psutil
import pyarrow.parquet as pq
import pytest
import requests

from arcmill.models.folder import ModelConfig
from arcmill.operations.services import LOOPBACK, is_alive, port_is_free
from tests.operations.corpora import (
    DOCUMENTS,
    assert_same_rows,
    models_in,
    query,
    truncated_gzip,
    write_definition,
)
from tests.operations.recipes import WORSE
from tests.operations.servers import listening, started, webhook
from tests.support import ROOT, SAMPLE_TREEBANK, call_arcmill

pytestmark = [pytest.mark.xdist_group("airflow"), pytest.mark.timeout(2400)]

ZONE = "Asia/Kathmandu"
# Any shell between a Param and the command would choke on this name.
ODD_NAME = "a 'late' $(dump); {{ ds }}.jsonl"


def write_dags(dags, model):
    """With no DAG file, which `schedule start` then supplies."""
    shutil.copytree(ROOT / "dags", dags, ignore=shutil.ignore_patterns("*.py"))
    now = datetime.now(ZoneInfo(ZONE))
    write_definition(
        dags / "feeds/news.toml",
        inputs="../../inbox",
        output="../../corpus",
        # Once a year, and that was just now: the scheduler starts one run.
        schedule=f"{now.minute} {now.hour} {now.day} {now.month} *",
        timezone=ZONE,
        model=str(model),
        segmenter="udpipe",
        tagger="udpipe",
        keep="topic",
        workers=1,
        retries=0,
    )
    write_definition(
        dags / "feeds/follower.toml",
        inputs="../../nowhere",
        output="../../followed",
        model="models:/small@champion",
        workers=1,
        retries=0,
    )
    write_definition(
        dags / "loose.toml",
        inputs="../*.jsonl.gz",
        output="../loose",
        fused=True,
        fail_on_faults=True,
        metrics_file="../loose.prom",
        workers=1,
    )
    write_definition(dags / "feeds/typo.toml", inputs="a", output="b", shedule="@daily")
    write_definition(
        dags / "retraining/small.toml",
        recipe="tiny",
        train=str(SAMPLE_TREEBANK),
        work="../../work",
        # On a busy machine speed is noise, so accuracy alone decides here.
        min_throughput_ratio=0,
        min_las=10,
        throughput_words=100,
        retries=0,
    )


@pytest.fixture(scope="module")
def hook():
    with webhook() as server:
        yield server


@pytest.fixture(scope="module")
def stack(tmp_path_factory, tiny_model, hook):
    root = tmp_path_factory.mktemp("schedule")
    write_dags(root / "dags", tiny_model)
    (root / "inbox").mkdir()
    with started([sys.executable, "-m", "arcmill"], root, ARCMILL_WEBHOOK=hook.url) as services:
        yield services


def test_each_file_gives_a_dag_and_a_broken_one_hides_no_other(stack):
    expected = {"parse_harbour", "parse_news", "parse_follower", "retrain_harbour", "retrain_small"}
    dags = stack.airflow.dags(*expected)
    assert dags.keys() == {*expected, "parse_loose", "broken_parse_typo"}
    assert "typo.toml: unknown key 'shedule'" in dags["broken_parse_typo"]["description"]
    for dag, names in (
        ("parse_harbour", ["plan", "segment", "predict", "decode", "publish"]),
        ("retrain_harbour", ["check", "train", "evaluate", "throughput", "register", "promote"]),
    ):
        tasks = stack.airflow.call(f"dags/{dag}/tasks")["tasks"]
        following = {task["task_id"]: task["downstream_task_ids"] for task in tasks}
        assert following == {name: names[i + 1 : i + 2] for i, name in enumerate(names)}
        assert all(task["retries"] == 2 and task["execution_timeout"] for task in tasks)


def test_a_parameter_of_the_wrong_type_starts_no_run(stack):
    stack.airflow.dags("parse_follower")
    body = {"logical_date": None, "conf": {"workers": "2; exit"}}
    assert (
        stack.airflow.request("POST", "dags/parse_follower/dagRuns", json=body).status_code == 400
    )


def test_a_feed_parses_only_what_is_new_and_equals_a_fresh_parse(stack, tiny_model):
    inbox, corpus = stack.root / "inbox", stack.root / "corpus"
    (inbox / "monday.jsonl").write_text("".join(DOCUMENTS[:5]))
    first = stack.airflow.scheduled_run("parse_news").succeeded()
    assert (first.kind, first.figures("publish")["documents"]) == ("scheduled", 5)
    keys = query(corpus, "documents", "doc_id, doc_key")
    parts = {part: part.stat().st_mtime_ns for part in corpus.glob("arcs/*.parquet")}

    # It sorts before the first file, so a fresh parse gives other keys.
    (inbox / "friday.jsonl").write_text("".join(DOCUMENTS[5:]))
    second = stack.airflow.run("parse_news", workers=2).succeeded()
    assert second.figures("publish")["documents"] == 3
    assert parts and all(part.stat().st_mtime_ns == written for part, written in parts.items())
    assert set(keys) < set(query(corpus, "documents", "doc_id, doc_key"))
    [event] = second.events()
    assert event["name"] == "corpus_news"
    assert (event["extra"]["documents"], event["extra"]["output"]) == (3, str(corpus))
    assert pq.read_table(event["extra"]["changes"])["change"].to_pylist().count("added") == 3

    options = ["--segmenter=udpipe", "--tagger=udpipe", "--keep=topic", "--workers=1"]
    call_arcmill("parse", inbox, "--out", stack.root / "fresh", "--model", tiny_model, *options)
    assert_same_rows(corpus, stack.root / "fresh")


def test_a_damaged_file_is_named_in_an_alert_and_its_good_rows_send_their_event(stack, hook):
    (stack.root / "cut.jsonl.gz").write_bytes(truncated_gzip(DOCUMENTS))
    run = stack.airflow.run("parse_loose")
    assert run.states == {"parse": "success", "review": "failed"}
    [event] = run.events()
    assert event["extra"]["documents"] == len(query(stack.root / "loose", "documents")) > 0
    alerts = run.alerts(hook, 2)
    assert alerts["fault"].startswith(f"{stack.root}/cut.jsonl.gz is damaged")
    assert alerts["failure"] == f"review failed: {alerts['fault']}"
    assert re.search(
        r"^arcmill_faulty_inputs.* 1.0$", (stack.root / "loose.prom").read_text(), re.M
    )


def test_a_worse_model_is_not_promoted_and_the_next_parse_uses_the_champion(stack, hook):
    first = stack.airflow.run("retrain_small").succeeded().figures("promote")
    assert (first["promoted"], first["champion"]) == (True, 1)

    unchanged = stack.airflow.run("retrain_small")
    assert set(unchanged.states.values()) == {"skipped"}

    worse = stack.airflow.run("retrain_small", set=WORSE).succeeded()
    scores = worse.figures("evaluate")
    assert scores["candidate_dev_las"] < scores["champion_dev_las"]
    assert "is below the floor of 10" in worse.alerts(hook)["not_promoted"]
    registry = f"{stack.mlflow_url}/api/2.0/mlflow"
    model = requests.get(f"{registry}/registered-models/get?name=small").json()["registered_model"]
    assert model["aliases"] == [{"alias": "champion", "version": "1"}]
    second = requests.get(f"{registry}/model-versions/get?name=small&version=2").json()
    assert re.match(r"Not promoted: dev LAS \S+ is below", second["model_version"]["description"])

    (stack.root / ODD_NAME).write_text(DOCUMENTS[0])
    stack.airflow.run("parse_follower", inputs=[str(stack.root / ODD_NAME)]).succeeded()
    stored = sorted(
        stack.root.glob("var/mlflow/artifacts/*/models/*/artifacts/MLmodel"), key=os.path.getmtime
    )
    champion, loser = (ModelConfig.load(file.parent / "artifacts/model").id for file in stored)
    assert models_in(stack.root / "followed") == {champion} != {loser}


def test_all_listens_on_loopback_and_ctrl_c_stops_it(stack):
    family = psutil.Process(stack.process.pid).children(recursive=True)
    assert listening(family) == {(LOOPBACK, port) for port in stack.ports}
    stack.process.send_signal(signal.SIGINT)
    assert stack.process.wait() == 0
    assert not any(map(is_alive, family))
    assert all(map(port_is_free, stack.ports))
