"""What all the DAGs share: a DAG for a TOML file, and the `arcmill` command as a task."""

import json
import logging
import re
import shlex
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowException, AirflowFailException
from airflow.timetables.trigger import CronTriggerTimetable

from arcmill.errors import ArcmillError, UsageError
from arcmill.operations.definitions import Definition, Kind
from arcmill.operations.program import Program

log = logging.getLogger("airflow.task.arcmill")


def load_dags(kind: type[Kind], dags: Path, build: Callable[[Kind, Path], None]) -> None:
    """Call `build` for each file of this kind. A broken one gets a DAG that says why it is.

    An exception here would stop the DAGs of all the other files too.
    """
    for file in kind.files(dags):
        try:
            definition = kind.read(file)
        except ArcmillError as error:
            broken_dag(kind, file, str(error))
        else:
            build(definition, file)


def scheduled_dag(definition: Definition, file: Path, summary: str, **options: Any) -> DAG:
    """`options` are arguments of `DAG`. Retries and timeouts in the file beat `default_args`."""
    own = {
        "retries": ("retries", definition.retries),
        "retry_delay_minutes": ("retry_delay", timedelta(minutes=definition.retry_delay_minutes)),
        "timeout_hours": ("execution_timeout", timedelta(hours=definition.timeout_hours)),
    }
    written = dict(own[key] for key in own.keys() & definition.model_fields_set)
    given = options.get("default_args") or {}
    cron = definition.schedule
    arguments: dict[str, Any] = {
        "dag_id": f"{definition.dag_prefix}_{file.stem}",
        "description": definition.description or summary,
        "schedule": CronTriggerTimetable(cron, timezone=definition.timezone) if cron else None,
        # A run takes whatever is new, so missed runs need no making up, and two would collide.
        "catchup": False,
        "max_active_runs": 1,
        **options,
        "default_args": {"owner": "arcmill", **dict(own.values()), **given, **written},
        "tags": {definition.dag_prefix, *(options.get("tags") or ())},
    }
    return DAG(**arguments)


def broken_dag(kind: type[Definition], file: Path, fault: str, **options: Any) -> DAG:
    """It fails every hour, so that whoever watches for failures hears of a feed that stopped."""
    name = re.sub(r"[^A-Za-z0-9_-]", lambda found: f"_{ord(found[0]):x}", file.name)
    with DAG(
        f"broken_{kind.dag_prefix}_{name.removesuffix('_2etoml')}"[:250],
        description=fault[:1000],
        schedule="@hourly",
        catchup=False,
        is_paused_upon_creation=False,
        default_args={"owner": "arcmill", **(options.get("default_args") or {})},
        tags={kind.dag_prefix, "broken", *(options.get("tags") or ())},
        on_failure_callback=options.get("on_failure_callback"),
    ) as dag:

        @task
        def fix_the_file() -> None:
            raise AirflowFailException(fault)

        fix_the_file()
    return dag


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
