"""What the tests under a real Airflow share: its REST API, ports and processes."""

import json
import os
import re
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import requests

from arcmill.operations.services import LOOPBACK

PATIENCE_SECONDS = 1500
# Each file is parsed once, and no DAG runs until a test unpauses it.
QUIET_AIRFLOW = {
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "True",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
}


def free_ports(count):
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def wait_for(result, what, pause=2):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := result()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


def listening(processes):
    """The address and port of every server among `processes`."""
    pids = {process.pid for process in processes}
    sockets = psutil.net_connections()
    return {tuple(s.laddr) for s in sockets if s.pid in pids and s.status == psutil.CONN_LISTEN}


@contextmanager
def webhook():
    """A server that keeps what is posted to its `url` in `posts`, and answers with `statuses`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append({**body, "path": self.path, "key": self.headers["Authorization"]})
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.url, server.posts, server.statuses = (
            f"http://{LOOPBACK}:{server.server_port}",
            [],
            [],
        )
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


class Airflow:
    def __init__(self, url, password):
        self.url = url
        self._session = requests.Session()
        self._session.trust_env = False
        # The server drops a connection that idles, at times just as it is used again.
        self._session.headers["Connection"] = "close"
        login = {"username": "admin", "password": password}
        token = self._session.post(f"{url}/auth/token", json=login)
        token.raise_for_status()
        self._session.headers["Authorization"] = f"Bearer {token.json()['access_token']}"

    def request(self, method, path, **options):
        return self._session.request(method, f"{self.url}/api/v2/{path}", **options)

    def call(self, path, method="GET", **options):
        response = self.request(method, path, **options)
        assert response.ok, response.text
        return response.json()

    def dags(self, *awaited):
        """Every DAG by its id, once the `awaited` ones are among them."""

        def loaded():
            assert self.call("importErrors")["import_errors"] == []
            dags = {dag["dag_id"]: dag for dag in self.call("dags")["dags"]}
            return dags if dags.keys() >= set(awaited) else None

        return wait_for(loaded, awaited)

    def unpause(self, dag):
        self.dags(dag)
        self.call(f"dags/{dag}", "PATCH", json={"is_paused": False})

    def scheduled_run(self, dag):
        """Unpause `dag`, and wait for the end of the run that its schedule starts."""
        self.unpause(dag)
        runs = wait_for(lambda: self.call(f"dags/{dag}/dagRuns")["dag_runs"], f"{dag} to start")
        return Run(self, runs[0])

    def run(self, dag, **params):
        """Trigger `dag`, and wait for the end of that run."""
        return Run(self, self.trigger(dag, **params))

    def trigger(self, dag, **params):
        self.unpause(dag)
        return self.call(f"dags/{dag}/dagRuns", "POST", json={"logical_date": None, "conf": params})


@dataclass
class Stack:
    root: Path
    process: subprocess.Popen
    ports: list[int]
    airflow: Airflow
    mlflow_url: str


@contextmanager
def started(arcmill, root, **variables):
    """`arcmill schedule start` in `root`, which holds dags/."""
    ports = free_ports(2)
    options = [f"--airflow-port={ports[0]}", f"--mlflow-port={ports[1]}"]
    with subprocess.Popen(
        [*arcmill, "schedule", "start", *options],
        cwd=root,
        env={**os.environ, **QUIET_AIRFLOW, "XDG_CACHE_HOME": str(root / "cache"), **variables},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            lines = process.stdout.readline() + process.stdout.readline()
            found = re.match(r"Airflow +(\S+) .*password (\w+)\)\nMLflow +(\S+)", lines)
            assert found, f"see {root}/var/logs"
            yield Stack(root, process, ports, Airflow(found[1], found[2]), found[3])
        finally:
            process.terminate()


class Run:
    def __init__(self, airflow, started):
        self._airflow = airflow
        self._path = f"dags/{started['dag_id']}/dagRuns/{started['dag_run_id']}"
        self.id, self.kind = started["dag_run_id"], started["run_type"]
        wait_for(lambda: airflow.call(self._path)["state"] in ("success", "failed"), self._path)
        tasks = airflow.call(f"{self._path}/taskInstances")["task_instances"]
        self.states = {task["task_id"]: task["state"] for task in tasks}
        self.tries = {task["task_id"]: task["try_number"] for task in tasks}

    def succeeded(self):
        failed = [task for task, state in self.states.items() if state == "failed"]
        assert set(self.states.values()) == {"success"}, (
            self.log(*failed) if failed else self.states
        )
        return self

    def log(self, task):
        path = f"{self._path}/taskInstances/{task}/logs/{self.tries[task]}"
        return "\n".join(line["event"] for line in self._airflow.call(path)["content"])

    def events(self):
        found = self._airflow.call("assets/events", params={"source_run_id": self.id})
        return found["asset_events"]

    def alerts(self, hook, count=0):
        """Messages by kind. That of a failure comes some time after the run has ended."""

        def posted():
            return [post for post in hook.posts if post["run_id"] == self.id]

        wait_for(lambda: len(posted()) >= count, f"the alerts of {self._path}")
        messages = {post["kind"]: post["message"] for post in posted()}
        assert len(messages) == len(posted())
        return messages

    def figures(self, task):
        path = f"{self._path}/taskInstances/{task}/xcomEntries/return_value"
        return self._airflow.call(path)["value"]
