"""Airflow and MLflow on one machine: SQLite, loopback only, and all state in one folder."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil
from filelock import FileLock, Timeout

from arcmill.errors import ArcmillError, UsageError, require_extra
from arcmill.models.registry import MLFLOW_DEFAULTS

LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 20
# Variables by which a shell set up for another deployment would point these services at it.
_FOREIGN = (
    "AIRFLOW_CONFIG",
    "AIRFLOW__DATABASE__",
    "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE",
    "MLFLOW_",
)
_LOADS_DAGS = re.compile(
    rb"^\s*(from|import) arcmill(\.| import )(airflow|operations)", re.MULTILINE
)
_DAG_FILE = """\
from pathlib import Path

from arcmill.airflow import parse_dag, retrain_dag
from arcmill.operations.feeds import Feed
from arcmill.operations.retraining import Retraining

folder = Path({dags!a})
for kind, dag in ((Feed, parse_dag), (Retraining, retrain_dag)):
    for file in (*kind.files(folder), *kind.loose_files(folder)):
        dag(file)
"""


def loopback() -> str:
    """Airflow's `hostname_callable` on one machine, so that it looks up and calls no other name."""
    return LOOPBACK


def port_is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def fetch(url: str) -> bytes | None:
    """What a local server answers, or None while it does not."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, timeout=10) as response:
            return bytes(response.read())
    except OSError:
        return None


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Services:
    """Leaving the `with` block ends every process started here, and all of their children."""

    def __init__(self, logs: Path) -> None:
        logs.mkdir(parents=True, exist_ok=True)
        self._logs = logs
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        # A service that dies leaves orphans, which can only be found while it is their parent.
        self._family: set[psutil.Process] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._note_family()
        for process in reversed(self._running.values()):
            process.terminate()
        left = psutil.wait_procs(self._own_processes(), _GRACE_SECONDS)[1]
        stubborn = {*left, *self._family}
        for member in stubborn:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        # Their ports are free only once they are gone.
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(is_alive, stubborn)) and time.monotonic() < deadline:
            time.sleep(0.05)
        for process in self._running.values():
            process.wait()

    def start(
        self, name: str, command: Sequence[str], environment: Mapping[str, str], **options: Any
    ) -> None:
        with (self._logs / f"{name}.log").open("ab") as log:
            # In a session of its own, Ctrl-C does not reach it before it is stopped in order.
            self._running[name] = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )

    def finish(self, name: str) -> None:
        """Wait for a process that has one job to do."""
        if self._running[name].wait():
            raise self._stopped(name)
        del self._running[name]

    def wait_until(self, ready: Callable[[], object], what: str, seconds: float = 600) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            if time.monotonic() > deadline:
                raise ArcmillError(f"{what} is not ready after {seconds:.0f} s: see {self._logs}")
            self.watch(1)

    def watch(self, seconds: float) -> None:
        """Let time pass, and raise if a service has stopped."""
        self._note_family()
        time.sleep(seconds)
        for name, process in self._running.items():
            if process.poll() is not None:
                raise self._stopped(name)

    def _stopped(self, name: str) -> ArcmillError:
        status = self._running[name].returncode
        return ArcmillError(f"{name} stopped with status {status}: see {self._logs / name}.log")

    def _own_processes(self) -> list[psutil.Process]:
        return [psutil.Process(p.pid) for p in self._running.values() if p.poll() is None]

    def _note_family(self) -> None:
        self._family = {process for process in self._family if process.is_running()}
        for process in self._own_processes():
            with suppress(psutil.NoSuchProcess):
                self._family.update(process.children(recursive=True))


@dataclass(frozen=True)
class LocalStack:
    dags: Path
    state: Path
    airflow_port: int
    mlflow_port: int

    @property
    def airflow_url(self) -> str:
        return f"http://{LOOPBACK}:{self.airflow_port}"

    @property
    def mlflow_url(self) -> str:
        return f"http://{LOOPBACK}:{self.mlflow_port}"

    @property
    def logs(self) -> Path:
        return self.state / "logs"

    @property
    def password(self) -> str:
        """The one that Airflow made for `admin` when it first started."""
        file = self.state / "airflow" / "simple_auth_manager_passwords.json.generated"
        return str(json.loads(file.read_bytes())["admin"])

    @contextmanager
    def running(self) -> Iterator[Services]:
        """Enter when both answer, and Airflow's scheduler and DAG processor are at work."""
        self._check()
        # Airflow's keys and password are in here.
        (self.state / "airflow").mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.state / "mlflow").mkdir(exist_ok=True)
        try:
            held = FileLock(self.state / "services.lock").acquire(blocking=False)
        except Timeout:
            raise ArcmillError(f"the services of {self.state} are already running") from None
        with held, Services(self.logs) as services:
            self._start(services)
            services.wait_until(lambda: fetch(f"{self.mlflow_url}/health"), "MLflow")
            services.wait_until(self._airflow_is_healthy, "Airflow")
            yield services

    def _check(self) -> None:
        require_extra("airflow", "airflow")
        require_extra("mlflow", "mlflow")
        if not self.dags.is_dir():
            raise UsageError(
                f"there is no folder {self.dags}: "
                "name one with --dags, or make it with `arcmill schedule init`"
            )
        if self.airflow_port == self.mlflow_port:
            raise UsageError("Airflow and MLflow need a port each")
        for name, port in (("airflow", self.airflow_port), ("mlflow", self.mlflow_port)):
            if not port_is_free(port):
                raise ArcmillError(f"port {port} is in use: choose another with --{name}-port")

    def _start(self, services: Services) -> None:
        environment = self._environment()

        def start(name: str, *command: str) -> None:
            services.start(name, [sys.executable, "-m", *command], environment, cwd=self.state)

        start(
            "mlflow",
            *("mlflow", "server", "--workers=1"),
            f"--host={LOOPBACK}",
            f"--port={self.mlflow_port}",
            f"--backend-store-uri=sqlite:///{self.state}/mlflow/mlflow.db",
            f"--artifacts-destination={self.state}/mlflow/artifacts",
        )
        start("airflow-migrate", "airflow", "db", "migrate")
        services.finish("airflow-migrate")
        start("airflow-api-server", "airflow", "api-server")
        start("airflow-dag-processor", "airflow", "dag-processor")
        # A task that starts before the API server answers fails.
        services.wait_until(lambda: fetch(f"{self.airflow_url}/api/v2/version"), "Airflow")
        # The log server would listen on every interface, and the logs are on this disk anyway.
        start("airflow-scheduler", "airflow", "scheduler", "--skip-serve-logs")

    def _environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_FOREIGN)}
        home = self.state / "airflow"
        return {
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
            # Parsing keeps every core busy, and Airflow's own limits assume an idle one.
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "240",
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "300",
            **inherited,
            **MLFLOW_DEFAULTS,
            "no_proxy": ",".join(filter(None, [LOOPBACK, os.environ.get("no_proxy")])),
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db",
            "AIRFLOW__CORE__DAGS_FOLDER": str(self.dags),
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "arcmill.operations.services.loopback",
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.airflow_url}/execution/",
            "AIRFLOW__API__HOST": LOOPBACK,
            "AIRFLOW__API__PORT": str(self.airflow_port),
            "AIRFLOW__API__BASE_URL": self.airflow_url,
            "AIRFLOW__API__INSTANCE_NAME": "Arcmill",
            **self._dags_of_bare_files(),
            "MLFLOW_TRACKING_URI": self.mlflow_url,
            # Both serve chat models: one starts more processes, the other downloads price lists.
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_MODEL_CATALOG_URI": "",
        }

    def _dags_of_bare_files(self) -> dict[str, str]:
        """For a folder with no DAG file of Arcmill's, settings that add one from elsewhere."""
        if any(_LOADS_DAGS.search(file.read_bytes()) for file in self.dags.rglob("*.py")):
            return {}
        own = self.state / "airflow" / "arcmill-dags"
        own.mkdir(exist_ok=True)
        (own / "arcmill_dags.py").write_text(_DAG_FILE.format(dags=str(self.dags)), "utf-8")
        kind = "airflow.dag_processing.bundles.local.LocalDagBundle"
        bundles = [
            {"name": name, "classpath": kind, "kwargs": {"path": str(folder)}}
            for name, folder in (("dags-folder", self.dags), ("arcmill", own))
        ]
        return {"AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles)}

    def _airflow_is_healthy(self) -> bool:
        health = json.loads(fetch(f"{self.airflow_url}/api/v2/monitor/health") or "{}")
        parts = ("metadatabase", "scheduler", "dag_processor")
        return all((health.get(part) or {}).get("status") == "healthy" for part in parts)
