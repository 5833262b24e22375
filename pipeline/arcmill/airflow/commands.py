"""Runs `arcmill` in a task, with Airflow's connections as its environment variables."""

import json
import logging
import shlex
from base64 import b64encode
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowNotFoundException
from airflow.sdk.log import mask_secret

from arcmill.errors import UsageError
from arcmill.operations.definitions import Definition
from arcmill.operations.program import Program

log = logging.getLogger("airflow.task.arcmill")

# Not secrets. Masking a region, say, would hide part of every path that holds it.
_PUBLIC = {
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_ENDPOINT_URL",
    "MLFLOW_TRACKING_URI",
    "MLFLOW_TRACKING_USERNAME",
}


def program_for(definition: Definition, task_id: str) -> Program:
    variables: dict[str, str] = {}
    for name, translate in (
        (definition.storage_connection, _storage),
        (definition.mlflow_connection, _mlflow),
    ):
        if name:
            connection = _find(name)
            own = connection.extra_dejson.get("environment", {})
            variables |= {k: str(v or "") for k, v in (translate(connection) | own).items()}
    secrets = [value for name, value in variables.items() if value and name not in _PUBLIC]
    if password := urlsplit(variables.get("MLFLOW_TRACKING_URI", "")).password:
        secrets.append(password)
    for secret in secrets:
        mask_secret(secret)
    return Program(definition.executable_of(task_id), variables, secrets)


def webhook_of(name: str) -> tuple[str, dict[str, str]]:
    """The URL and headers. As in Slack's connections, a password alone may be the whole URL."""
    connection = _find(name)
    if (connection.password or "").startswith(("http://", "https://")):
        return str(connection.password), {}
    headers = {}
    if connection.login:
        pair = f"{connection.login}:{connection.password or ''}"
        headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    elif connection.password:
        headers["Authorization"] = f"Bearer {connection.password}"
    return _url(connection), headers


def _find(name: str) -> Connection:
    try:
        found: Connection = Connection.get(name)
    except AirflowNotFoundException:
        raise AirflowFailException(f"Airflow has no connection '{name}'") from None
    return found


def _storage(connection: Connection) -> dict[str, Any]:
    """The fields are those of Airflow's Amazon provider, which is not needed."""
    extra = connection.extra_dejson
    if connection.conn_type != "aws":
        if "environment" not in extra:
            raise AirflowFailException(
                f"the connection '{connection.conn_id}' needs the type aws, "
                "or variables under `environment` in its extra"
            )
        return {}
    if "role_arn" in extra:
        raise AirflowFailException(
            f"the connection '{connection.conn_id}' has a role_arn, which Arcmill does not assume: "
            "put the role in an AWS profile, and name that as profile_name"
        )
    settings = {
        "AWS_DEFAULT_REGION": extra.get("region_name"),
        "AWS_ENDPOINT_URL": extra.get("endpoint_url"),
        "AWS_PROFILE": extra.get("profile_name"),
    }
    keys = {
        "AWS_ACCESS_KEY_ID": connection.login or extra.get("aws_access_key_id"),
        "AWS_SECRET_ACCESS_KEY": connection.password or extra.get("aws_secret_access_key"),
        "AWS_SESSION_TOKEN": extra.get("aws_session_token"),
    }
    # All three or none, so that a key is never paired with a token of Airflow's own.
    replaces_keys = any(keys.values()) or settings["AWS_PROFILE"]
    return {k: v for k, v in settings.items() if v} | (keys if replaces_keys else {})


def _mlflow(connection: Connection) -> dict[str, Any]:
    login, password = connection.login, connection.password
    return {
        "MLFLOW_TRACKING_URI": _url(connection),
        "MLFLOW_TRACKING_USERNAME": login,
        "MLFLOW_TRACKING_PASSWORD": password if login else None,
        "MLFLOW_TRACKING_TOKEN": None if login else password,
    }


def _url(connection: Connection) -> str:
    """In Airflow's form `schema` is a protocol; from a connection's URI it is the path."""
    host, schema = connection.host, connection.schema or ""
    if not host:
        raise AirflowFailException(f"the connection '{connection.conn_id}' has no host")
    path = "" if schema in ("", "http", "https") else f"/{schema}"
    if "://" not in host:
        host = f"{'https' if 'https' in (schema, connection.conn_type) else 'http'}://{host}"
    url = urlsplit(host)
    if connection.port and not url.port:
        host = url._replace(netloc=f"{url.netloc}:{connection.port}").geturl()
    return host + path


def run_arcmill(
    arguments: Sequence[str], program: Program | None = None, *, despite_faults: bool = False
) -> dict[str, Any]:
    """Run `arcmill`, copy its messages to the task's log, and return its figures.

    It needs a process of its own: workers spawned from a task would import Airflow and die.
    With `despite_faults`, the figures of a run that published and then failed are returned too.
    """
    program = program or Program()
    log.info("Running: %s", shlex.join([*(program.executable or ["arcmill"]), *arguments]))
    try:
        status, output, last_message = program.run(arguments, lambda line: log.info("%s", line))
    except (FileNotFoundError, PermissionError) as error:
        raise AirflowFailException(f"the executable cannot be run: {error}") from None
    if status == 0 or (despite_faults and status == 1 and output.strip()):
        # A wrapper around the program may have printed something first.
        figures: dict[str, Any] = json.loads(output.strip().rpartition("\n")[2] or "{}")
        return figures
    message = last_message if status > 0 else f"arcmill was ended by signal {-status}"
    # A wrong request stays wrong, and figures mean that the work was done and found wanting.
    if status == UsageError.exit_status or output.strip():
        raise AirflowFailException(f"{message} {output}".strip())
    raise AirflowException(message)
