"""After a feed has published: its alerts, and its metrics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import Context

from arcmill.airflow.alerting import Alerter, AlertMemory
from arcmill.airflow.connections import program_for
from arcmill.operations.feeds import Feed
from arcmill.operations.monitoring.alerts import fault_alerts, run_alerts, silence_alerts
from arcmill.operations.program import Program
from arcmill.operations.tasks import log, run_arcmill


def watch_feed(feed: Feed, run: dict[str, Any], alerter: Alerter, context: Context) -> None:
    """Never fails the task, which would cost the published rows their event."""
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
