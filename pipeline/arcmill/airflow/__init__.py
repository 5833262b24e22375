"""Feeds and retrainings as DAGs, for a DAG file of two lines.

    from arcmill.airflow import parse_dag
    parse_dag("news.toml")

A relative path starts from the folder of the file that makes the call. `notifiers` are called with
each alert, and every other argument goes to Airflow's `DAG`. This package imports only what
Airflow brings, so the parser's own dependencies can be in another environment.
"""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from airflow.sdk import DAG

from arcmill.airflow.dags import build_broken
from arcmill.airflow.feeds import build_feed
from arcmill.airflow.retraining import build_retraining
from arcmill.errors import ArcmillError
from arcmill.operations.definitions import Kind, toml_files
from arcmill.operations.feeds import Feed
from arcmill.operations.retraining import Retraining

__all__ = ["parse_dag", "parse_dags", "retrain_dag", "retrain_dags"]

Place = str | os.PathLike[str]


def parse_dag(file: Place, **dag_arguments: Any) -> DAG:
    """The DAG `parse_NAME` of the feed in NAME.toml."""
    return _load(Feed, build_feed, _beside_caller(file), dag_arguments)


def retrain_dag(file: Place, **dag_arguments: Any) -> DAG:
    """The DAG `retrain_NAME` of the retraining in NAME.toml."""
    return _load(Retraining, build_retraining, _beside_caller(file), dag_arguments)


def parse_dags(folder: Place, **dag_arguments: Any) -> list[DAG]:
    """A `parse_dag` for each TOML file in `folder`."""
    return [parse_dag(file, **dag_arguments) for file in toml_files(_beside_caller(folder))]


def retrain_dags(folder: Place, **dag_arguments: Any) -> list[DAG]:
    """A `retrain_dag` for each TOML file in `folder`."""
    return [retrain_dag(file, **dag_arguments) for file in toml_files(_beside_caller(folder))]


def _load(
    kind: type[Kind], build: Callable[..., DAG], file: Path, arguments: dict[str, Any]
) -> DAG:
    """A broken file gets a failing DAG: an exception would stop the caller's other DAGs."""
    try:
        definition = kind.read(file)
    except ArcmillError as error:
        return build_broken(kind, file, str(error), **arguments)
    return build(definition, file, **arguments)


def _beside_caller(place: Place) -> Path:
    """Resolve a path from the calling DAG file, since Airflow's working folder varies."""
    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    caller = frame.f_globals.get("__file__") if frame else None
    return (Path(caller).parent if caller else Path()).absolute() / Path(place).expanduser()
