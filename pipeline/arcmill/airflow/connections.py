"""Airflow's connections, as the variables that the `arcmill` command reads, and as a webhook."""

from base64 import b64encode
from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException
from airflow.sdk.log import mask_secret

from arcmill.operations.definitions import Definition
from arcmill.operations.program import Program

# No secrets. If they were taken for such, every path that holds a region would be hidden in part.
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
