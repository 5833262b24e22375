"""Airflow takes over the logging of a process that imports it, so it gets one of its own."""

import os
import subprocess
import sys

from tests.support import ROOT


def test_the_dags_as_airflow_builds_them(tmp_path):
    environment = {**os.environ, "AIRFLOW_HOME": str(tmp_path)}
    tests = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/operations/within_airflow.py"]
    result = subprocess.run(
        [sys.executable, *tests], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_they_need_nothing_that_airflow_does_not_bring(tmp_path):
    script = (
        "from arcmill.airflow import parse_dags, retrain_dags\n"
        "dags = parse_dags('dags/feeds') + retrain_dags('dags/retraining')\n"
        "print(*(dag.dag_id for dag in dags))"
    )
    # An import of one of these then fails, as it would where only Airflow is installed.
    absent = (
        "numpy",
        "pyarrow",
        "torch",
        "duckdb",
        "dask",
        "numba",
        "mlflow",
        "orjson",
        "regex",
        "py3langid",
    )
    script = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n{script}"
    environment = {**os.environ, "AIRFLOW_HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
    assert output.splitlines()[-1] == b"parse_harbour retrain_harbour"
