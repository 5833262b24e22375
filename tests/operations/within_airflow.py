"""Tests that import Airflow and need no scheduler. test_dags.py runs them."""

import json
import runpy
import shutil
import sys
from contextlib import nullcontext, suppress
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from airflow.dag_processing.dagbag import DagBag
from airflow.sdk import BaseNotifier
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from arcmill.airflow import alerts as alerting
from arcmill.airflow import parse_dag, retrain_dag
from arcmill.airflow.commands import program_for, run_arcmill, webhook_of
from arcmill.operations.alerts import Alert, AlertSettings
from arcmill.operations.feeds import Feed
from arcmill.operations.starter import write_starter
from tests.operations.corpora import write_definition
from tests.operations.servers import webhook
from tests.support import ROOT

FEED = {"inputs": "inbox", "output": "corpus"}
RELEASED = {
    "parse_harbour": ["plan", "segment", "predict", "decode", "publish"],
    "retrain_harbour": ["check", "train", "evaluate", "throughput", "register", "promote"],
}


def loaded(folder):
    bag = DagBag(folder)
    assert bag.import_errors == {}
    return {
        name: [task.task_id for task in dag.topological_sort()] for name, dag in bag.dags.items()
    }


def test_the_dag_files_give_the_released_ids(tmp_path):
    shutil.copytree(ROOT / "dags", tmp_path, dirs_exist_ok=True)
    assert loaded(tmp_path) == RELEASED


def test_the_starter_loads(tmp_path):
    write_starter(tmp_path)
    assert loaded(tmp_path) == {
        "parse_inbox": ["parse", "review"],
        "retrain_tuned": RELEASED["retrain_harbour"],
    }


def test_a_relative_path_starts_from_the_dag_file(tmp_path):
    write_definition(tmp_path / "news.toml", **FEED)
    (tmp_path / "a.py").write_text(
        "from arcmill.airflow import parse_dag\ndag = parse_dag('news.toml')"
    )
    assert runpy.run_path(tmp_path / "a.py")["dag"].dag_id == "parse_news"


def test_arguments_pass_through_and_the_file_places_each_stage(tmp_path):
    gpu = {"pool": "gpus", "queue": "cuda", "executor_config__pod_template_file": "gpu.yaml"}
    stages = {f"stages__predict__{key}": value for key, value in gpu.items()}
    dag = parse_dag(
        write_definition(tmp_path / "news.toml", **FEED, **stages, retries=7),
        dag_id="theirs",
        tags=["nlp"],
        default_args={
            "owner": "data",
            "pool": "cpus",
            "retries": 1,
            "retry_delay": timedelta(hours=1),
            "on_failure_callback": print,
        },
        on_failure_callback=repr,
        on_success_callback=ascii,
        params={"ticket": "none"},
    )
    plan, predict = dag.get_task("plan"), dag.get_task("predict")
    assert (dag.dag_id, dag.tags, dag.on_success_callback) == ("theirs", {"parse", "nlp"}, ascii)
    assert (dag.on_failure_callback[1:], plan.on_failure_callback[1:]) == ([repr], [print])
    assert {"ticket", "model"} <= set(dag.params)
    assert (plan.owner, plan.retries, plan.retry_delay) == ("data", 7, timedelta(hours=1))
    assert (plan.pool, plan.queue, plan.executor_config) == ("cpus", "default", {})
    assert (predict.pool, predict.queue) == ("gpus", "cuda")
    assert predict.executor_config == {"pod_template_file": "gpu.yaml"}


def test_a_promotion_is_followed_by_a_reparse_of_each_feed(tmp_path):
    keys = {"train": "t", "work": "w", "reparse": ["a.toml", "../b.toml"]}
    dag = retrain_dag(write_definition(tmp_path / "news.toml", **keys))
    triggers = {task.trigger_dag_id: task.conf for task in dag.get_task("promote").downstream_list}
    assert triggers == {"parse_a": {"reparse": True}, "parse_b": {"reparse": True}}


@pytest.mark.parametrize(
    ("check", "promoted", "reparses"),
    [
        ({"changed": False}, None, False),
        ({"changed": False, "rolled_back": True}, None, True),
        ({"changed": True}, False, False),
        ({"changed": True}, True, True),
    ],
)
def test_feeds_are_reparsed_after_a_rollback_too(tmp_path, check, promoted, reparses):
    dag = retrain_dag(write_definition(tmp_path / "a.toml", train="t", work="w", reparse="b.toml"))
    xcoms = {("promote", None): {"promoted": promoted}} if check["changed"] else {}
    instance = SimpleNamespace(
        try_number=1,
        xcom_push=lambda key, value: xcoms.update({("check", key): value}),
        xcom_pull=lambda task, key=None: xcoms.get((task, key)),
    )
    context = {"ti": instance, "params": {"set": None, "force": False}}
    with (
        patch("arcmill.airflow.dags.get_current_context", return_value=context),
        patch("arcmill.airflow.retraining.run_arcmill", return_value=check),
        suppress(AirflowSkipException),
    ):
        dag.get_task("check").python_callable()
    trigger = dag.get_task("reparse_b")
    assert trigger.trigger_rule == "none_failed"
    with nullcontext() if reparses else pytest.raises(AirflowSkipException):
        trigger._pre_execute_hook(context)


def test_a_broken_file_still_alerts_its_own_webhook(tmp_path):
    with webhook() as hook:
        file = write_definition(tmp_path / "news.toml", shedule=1, alerts__webhook=hook.url)
        dag = parse_dag(file, tags=["nlp"])
        dag.on_failure_callback[0]({"dag": dag, "run_id": "1"})
    assert (dag.dag_id, dag.tags) == ("broken_parse_news", {"parse", "broken", "nlp"})
    assert "unknown key 'shedule'" in hook.posts[0]["message"]


def test_a_notifier_is_rendered_afresh_for_each_alert_and_one_that_fails_stops_no_other():
    said = []

    class Chat(BaseNotifier):
        template_fields = ("text",)
        text = "{{ alert.kind }}: {{ alert.message }}"

        def notify(self, context):
            said.append(self.text)

    alerter = alerting.Alerter(AlertSettings(mute=["retry"]), [lambda _: 1 / 0, Chat()])
    alerts = Alert("fault", "{{ 6 * 7 }}.gz"), Alert("retry", "b"), Alert("silence", "c")
    assert [alerter.send(alert, {}) for alert in alerts] == [False, True, False]
    assert said == ["fault: {{ 6 * 7 }}.gz", "silence: c"]


def test_a_lasting_state_is_told_again_after_a_while_or_when_it_was_not_delivered():
    stored = {}

    class Variables:
        def get(key, default, **_):
            return stored.get(key, default)

        def set(key, value, *_, **__):
            stored[key] = value

    def told(hour, *files, delivered=True):
        sent = []
        with patch.object(alerting, "Variable", Variables), patch("time.time", lambda: hour * 3600):
            memory = alerting.AlertMemory("parse_news")
            alerts = [Alert("fault", "", subjects=files)] if files else []
            memory.send_due(alerts, lambda alert: sent.append(alert) or delivered, 24)
        assert memory.watched_since == 3600
        return bool(sent)

    assert told(1, "a", delivered=False) and told(2, "a") and not told(3, "a")
    assert told(4, "a", "b") and not told(5, "b") and not told(27, "b") and told(28, "b")
    assert not told(29) and told(30, "b")


def connect(monkeypatch, name, **fields):
    monkeypatch.setenv(f"AIRFLOW_CONN_{name.upper()}", json.dumps(fields))


def test_credentials_reach_the_program_as_variables_and_no_message(monkeypatch, tmp_path):
    extra = {"endpoint_url": "http://127.0.0.1:9", "environment": {"OTHER": "o-secret"}}
    connect(monkeypatch, "store", conn_type="aws", login="k-id", password="s-secret", extra=extra)
    connect(monkeypatch, "ml", conn_type="https", host="ml", port=81, password="t-secret")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of another key")
    script = (
        "import json, os, sys; print(json.dumps(dict(os.environ)), file=open(sys.argv[1], 'w'));"
        'sys.exit(f\'refused {os.environ["AWS_SECRET_ACCESS_KEY"]} {os.environ["OTHER"]}\')'
    )
    stages = {"plan": {"executable": [sys.executable, "-c", script]}}
    feed = Feed(**FEED, storage_connection="store", mlflow_connection="ml", stages=stages)
    with pytest.raises(AirflowException, match=r"^refused \*\*\* \*\*\*$"):
        run_arcmill([str(tmp_path / "seen")], program_for(feed, "plan"))
    seen = json.loads((tmp_path / "seen").read_text())
    assert (seen["AWS_ACCESS_KEY_ID"], seen["AWS_SECRET_ACCESS_KEY"]) == ("k-id", "s-secret")
    assert (seen["MLFLOW_TRACKING_URI"], seen["MLFLOW_TRACKING_TOKEN"]) == (
        "https://ml:81",
        "t-secret",
    )
    assert seen["AWS_ENDPOINT_URL"] == extra["endpoint_url"] and "AWS_SESSION_TOKEN" not in seen
    assert program_for(feed, "predict").executable == ()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"conn_type": "http"}, "needs the type aws"),
        ({"conn_type": "aws", "extra": {"role_arn": "a"}}, "role_arn"),
    ],
)
def test_a_connection_that_would_be_ignored_is_refused(monkeypatch, fields, cause):
    connect(monkeypatch, "store", **fields)
    with pytest.raises(AirflowFailException, match=cause):
        program_for(Feed(**FEED, storage_connection="store"), "plan")


@pytest.mark.parametrize(
    ("connection", "url", "key"),
    [
        ("https://chat:8443/hooks/abc", "https://chat:8443/hooks/abc", None),
        (
            '{"conn_type": "http", "host": "https://chat/a", "port": 1, "password": "p"}',
            "https://chat:1/a",
            "Bearer p",
        ),
        (
            '{"host": "chat/a", "schema": "https", "login": "a", "password": "b"}',
            "https://chat/a",
            "Basic YTpi",
        ),
        ('{"conn_type": "slackwebhook", "password": "https://chat/T/B"}', "https://chat/T/B", None),
    ],
)
def test_a_webhooks_connection_in_each_of_its_spellings(monkeypatch, connection, url, key):
    monkeypatch.setenv("AIRFLOW_CONN_HOOK", connection)
    assert webhook_of("hook") == (url, {"Authorization": key} if key else {})
