"""The DAG of a feed, with its alerts and metrics."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, get_args

from airflow.sdk import DAG, Asset, Context, Param, chain
from airflow.sdk.exceptions import AirflowFailException

from arcmill.airflow.alerts import Alerter, AlertMemory
from arcmill.airflow.commands import log, program_for, run_arcmill
from arcmill.airflow.dags import DagBuilder
from arcmill.corpus.options import ModelChange
from arcmill.models.options import Device
from arcmill.operations.alerts import fault_alerts, run_alerts, silence_alerts
from arcmill.operations.feeds import Feed
from arcmill.operations.program import Program

_PURPOSES = {
    "plan": "Finds the new and changed files, cuts them into shards, and fixes the model.",
    "segment": "Splits the text into sentences and words, with their offsets.",
    "predict": "Gives each word a label, on a CPU or a GPU.",
    "decode": "Turns the labels into trees.",
    "publish": "Adds the rows to the corpus, and tells downstream DAGs how many.",
    "parse": "Parses the new and changed files, and tells downstream DAGs how many rows came.",
    "review": "Fails while a fault is listed, until it is mended or acknowledged.",
}
_FILES_IN_AN_EVENT = 20


def build_feed(feed: Feed, file: Path, **arguments: Any) -> DAG:
    tasks = _FeedTasks(feed, file, arguments)
    with tasks.builder.dag as dag:
        chain(*map(tasks.add, feed.task_ids))
    return dag


class _FeedTasks:
    def __init__(self, feed: Feed, file: Path, arguments: dict[str, Any]) -> None:
        self._feed, self._file, self._corpus = feed, file, Asset(f"corpus_{file.stem}")
        self._overrides = _overrides(feed)
        reparse = Param(
            False,
            type="boolean",
            title="Reparse",
            description="Read no new files, and parse again the stored text of other models' rows.",
        )
        params = {**self._overrides, "reparse": reparse}
        summary = f"Parses new files into {feed.output}"
        self.builder = DagBuilder(feed, file, summary, params, arguments)
        self._publisher = "parse" if feed.fused else "publish"

    def add(self, name: str) -> Any:
        add = partial(self.builder.task, name, _PURPOSES[name])
        if name == "review":
            return add(self._review)
        if name == self._publisher:
            return add(self._publish, self._release, outlets=[self._corpus])
        return add(self._run, self._release)

    def _run(self, task_id: str, context: Context) -> dict[str, Any]:
        params = context["params"]
        feed = self._feed.overridden({key: params[key] for key in self._overrides}, self._file)
        stage = task_id
        if params["reparse"]:
            # It is one command, and runs where the model does.
            if task_id == "publish":
                return dict(context["ti"].xcom_pull("predict"))
            if task_id not in ("predict", "parse"):
                return {}
            stage = "reparse"
        command = feed.command(stage, _run_id(context))
        return run_arcmill(command, program_for(feed, task_id), despite_faults=True)

    def _publish(self, task_id: str, context: Context) -> dict[str, Any]:
        """Airflow sends no event from a task that fails, so faults fail it only if no row came."""
        figures, alerter = self._run(task_id, context), self.builder.alerter
        fault = next(fault_alerts(figures), None)
        if fault and not figures["documents"] and (figures["faults"] or not alerter.reaches_anyone):
            raise AirflowFailException(fault.message)
        watch_feed(self._feed, figures, alerter, context)
        figures["faulty_inputs"] = figures["faulty_inputs"][:_FILES_IN_AN_EVENT]
        places = {"output": self._feed.output, "changes": _changes(self._feed, figures)}
        context["outlet_events"][self._corpus].extra = places | figures
        return figures

    def _review(self, _: str, context: Context) -> None:
        for fault in fault_alerts(context["ti"].xcom_pull(self._publisher)):
            raise AirflowFailException(fault.message)

    def _release(self, context: Context) -> None:
        """After a task's last try, so that the next run need not wait for the lease to lapse."""
        program = program_for(self._feed, context["ti"].task_id)
        run_arcmill(self._feed.command("release", _run_id(context)), program)
        write_metrics(self._feed, program)


def _changes(feed: Feed, figures: dict[str, Any]) -> str | None:
    """The folder of the keys that the run added and removed."""
    # Not at the top, where each reading of the DAG's file would pay for Arrow.
    from arcmill.corpus.format.change_log import change_folder

    number = figures.get("change")
    return f"{feed.output.rstrip('/')}/{change_folder(number)}" if number else None


def _run_id(context: Any) -> str:
    return f"{context['dag'].dag_id}/{context['run_id']}"


def _overrides(feed: Feed) -> dict[str, Param]:
    """The keys of the feed that a manual run may change."""
    return {
        "inputs": Param(
            None,
            type=["array", "null"],
            items={"type": "string"},
            title="Inputs",
            description="Files, folders or patterns, one a line. Empty means the feed's own.",
        ),
        "model": Param(
            feed.model if "model" in feed.model_fields_set else None,
            type=["string", "null"],
            title="Model",
            description="A name, a folder, models:/NAME@ALIAS or auto. Empty means the feed's own.",
        ),
        "on_model_change": Param(
            feed.on_model_change,
            type="string",
            enum=list(get_args(ModelChange)),
            title="Rows of another model",
            description="Keep them, or parse their files again.",
        ),
        "device": Param(feed.device, type="string", enum=list(get_args(Device)), title="Device"),
        "workers": Param(
            feed.workers,
            type=["integer", "null"],
            minimum=1,
            title="Workers",
            description="Processes on this machine. Empty means the feed's own, or one a core.",
        ),
    }


def watch_feed(feed: Feed, run: dict[str, Any], alerter: Alerter, context: Context) -> None:
    """Send alerts and write metrics. Never raises: a failed task sends no asset event."""
    instance, alerts = context["ti"], list(fault_alerts(run))
    with _logged("The alerts were not sent"):
        program, memory = program_for(feed, instance.task_id), AlertMemory(instance.dag_id)
        with _logged("The run was not compared with those before it"):
            if alerter.reaches_anyone:
                history = run_arcmill(["status", "--json", "--", feed.output], program)["runs"]
                alerts += run_alerts(run, history, feed.alerts)
                alerts += silence_alerts(history, feed.alerts, memory.watched_since, memory.now)
        with _logged("The metrics were not written"):
            write_metrics(feed, program)
        memory.send_due(
            alerts, lambda alert: alerter.send(alert, context), feed.alerts.repeat_hours
        )


def write_metrics(feed: Feed, program: Program) -> None:
    if feed.metrics_file:
        run_arcmill(["metrics", f"--out={feed.metrics_file}", "--", feed.output], program)


@contextmanager
def _logged(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception(consequence)
