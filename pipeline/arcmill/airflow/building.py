"""What the DAGs of feeds and retrainings have in common: arguments, alerts and tasks."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Context, Param, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from arcmill.airflow.alerting import CAUSE, Alerter, Callback
from arcmill.errors import ArcmillError
from arcmill.operations.definitions import Definition, StageSettings
from arcmill.operations.monitoring.alerts import Alert
from arcmill.operations.monitoring.settings import AlertSettings
from arcmill.operations.tasks import broken_dag, scheduled_dag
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
        self.dag = scheduled_dag(definition, file, summary, **options)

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


def build_broken(kind: type[Definition], file: Path, fault: str, **arguments: Any) -> DAG:
    """Its failures reach the file's own webhook, if that much of the file can be read."""
    settings = AlertSettings()
    with suppress(ArcmillError, ValueError, RecursionError):
        settings = AlertSettings.stored(tomllib.loads(read_text(str(file))).get("alerts", {}))
    alerter = Alerter(settings, _listed(arguments.get("notifiers")))

    def alert(context: Context) -> None:
        alerter.send(Alert("failure", fault), context)

    arguments["on_failure_callback"] = [alert, *_listed(arguments.get("on_failure_callback"))]
    return broken_dag(kind, file, fault, **arguments)


def _listed(callbacks: Callback | Sequence[Callback] | None) -> list[Callback]:
    return [callbacks] if callable(callbacks) else list(callbacks or ())
