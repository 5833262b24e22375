"""What the DAGs of feeds and retrainings have in common: arguments, alerts and tasks."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Context, Param, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from airflow.timetables.trigger import CronTriggerTimetable

from arcmill.airflow.alerts import CAUSE, Alerter, Callback
from arcmill.errors import ArcmillError
from arcmill.operations.alerts import Alert, AlertSettings
from arcmill.operations.definitions import Definition, StageSettings
from arcmill.trees.files import read_text

_CAUSE_CHARS = 1000


class DagBuilder:
    def __init__(
        self,
        definition: Definition,
        file: Path,
        summary: str,
        params: Mapping[str, Param],
        arguments: Mapping[str, Any],
    ) -> None:
        options = dict(arguments)
        self._definition = definition
        self.alerter = Alerter(definition.alerts, _listed(options.pop("notifiers", None)))
        options["params"] = {**params, **(options.get("params") or {})}
        options["on_failure_callback"] = [
            self.alerter.on_failed_run,
            *_listed(options.get("on_failure_callback")),
        ]
        self.dag = _scheduled_dag(definition, file, summary, **options)

    def task(
        self,
        task_id: str,
        purpose: str,
        work: Callable[[str, Context], object],
        on_failure: Callback | None = None,
        **options: Any,
    ) -> Any:
        """A task that calls `work` with its id and its context. Call this within `with dag`."""

        def run() -> object:
            context = get_current_context()
            if (number := context["ti"].try_number) > 1:
                message = f"{task_id} is on try {number}: it failed, was killed or was cleared"
                self.alerter.send(Alert("retry", message, {"tasks": [task_id]}), context)
            try:
                return work(task_id, context)
            except AirflowSkipException:
                raise
            except BaseException as error:
                context["ti"].xcom_push(CAUSE, (str(error) or type(error).__name__)[:_CAUSE_CHARS])
                raise

        if on_failure:
            theirs = _listed(self.dag.default_args.get("on_failure_callback"))
            options["on_failure_callback"] = [on_failure, *theirs]
        options |= self.placement(task_id)
        return task(task_id=task_id, doc_md=purpose, multiple_outputs=False, **options)(run)()

    def placement(self, task_id: str) -> dict[str, Any]:
        """The task's pool, queue and executor, as arguments of an operator."""
        stage = self._definition.stages.get(task_id, StageSettings())
        return stage.model_dump(exclude={"executable"}, exclude_none=True)


def _scheduled_dag(definition: Definition, file: Path, summary: str, **options: Any) -> DAG:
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


def build_broken(kind: type[Definition], file: Path, fault: str, **arguments: Any) -> DAG:
    """A DAG that fails every hour with `fault`, so that a broken file is noticed.

    Its failures reach the file's own webhook, if that much of the file can be read.
    """
    settings = AlertSettings()
    with suppress(ArcmillError, ValueError, RecursionError):
        settings = AlertSettings.stored(tomllib.loads(read_text(str(file))).get("alerts", {}))
    alerter = Alerter(settings, _listed(arguments.get("notifiers")))

    def alert(context: Context) -> None:
        alerter.send(Alert("failure", fault), context)

    callbacks: list[Any] = [alert, *_listed(arguments.get("on_failure_callback"))]
    name = re.sub(r"[^A-Za-z0-9_-]", lambda found: f"_{ord(found[0]):x}", file.name)
    with DAG(
        f"broken_{kind.dag_prefix}_{name.removesuffix('_2etoml')}"[:250],
        description=fault[:1000],
        schedule="@hourly",
        catchup=False,
        is_paused_upon_creation=False,
        default_args={"owner": "arcmill", **(arguments.get("default_args") or {})},
        tags={kind.dag_prefix, "broken", *(arguments.get("tags") or ())},
        on_failure_callback=callbacks,
    ) as dag:

        @task
        def fix_the_file() -> None:
            raise AirflowFailException(fault)

        fix_the_file()
    return dag


def _listed(callbacks: Callback | Sequence[Callback] | None) -> list[Callback]:
    return [callbacks] if callable(callbacks) else list(callbacks or ())
