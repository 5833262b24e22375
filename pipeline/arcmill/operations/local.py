"""Airflow and MLflow on one machine: SQLite, loopback only, and all state in one folder."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from arcmill.errors import ArcmillError, UsageError, require_extra
from arcmill.models.registry import MLFLOW_DEFAULTS
from arcmill.operations.services import LOOPBACK, Services, fetch, port_is_free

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
