"""Sends alerts to a webhook and to Airflow's notifiers."""

import copy
import hashlib
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from airflow.sdk import BaseNotifier, Context, Variable

from arcmill.airflow.commands import log, webhook_of
from arcmill.operations.alerts import Alert, AlertSettings, post_alert

Callback = Callable[[Context], object]

# The webhook of feeds and retrainings that name none.
WEBHOOK_VARIABLE = "ARCMILL_WEBHOOK"
# The XCom in which a task that fails leaves the cause.
CAUSE = "cause"


@dataclass(frozen=True)
class Alerter:
    settings: AlertSettings
    notifiers: Sequence[Callback]

    @property
    def reaches_anyone(self) -> bool:
        return bool(self._channels())

    def send(self, alert: Alert, context: Context) -> bool:
        """Returns whether every channel took it. A failing channel does not fail the task."""
        log.warning("Alert, %s: %s", alert.kind, alert.message)
        delivered = True
        for channel in () if alert.kind in self.settings.mute else self._channels():
            try:
                # A notifier renders its templates in place, so each alert needs a fresh one.
                fresh = copy.copy(channel) if isinstance(channel, BaseNotifier) else channel
                fresh(cast(Context, {**context, "alert": alert}))
            except Exception as error:
                log.error("The alert was not delivered: %s", error)
                delivered = False
        return delivered

    def on_failed_run(self, context: Context) -> None:
        """A callback of the DAG, since those of a task are not called when it is killed."""
        try:
            causes = _causes(context)
        except Exception:
            log.exception("The cause of the failure could not be read")
            causes = {}
        told = "; ".join(f"{task} failed: {cause}" for task, cause in causes.items())
        message = told or f"the run failed: {context.get('reason') or 'see its logs'}"
        self.send(Alert("failure", message, {"tasks": list(causes)}), context)

    def _channels(self) -> list[Callback]:
        settings = self.settings
        hooked = settings.webhook or settings.webhook_connection or os.environ.get(WEBHOOK_VARIABLE)
        return [*([self._post] if hooked else []), *self.notifiers]

    def _post(self, context: Any) -> None:
        if name := self.settings.webhook_connection:
            url, headers = webhook_of(name)
        else:
            url, headers = self.settings.webhook or os.environ[WEBHOOK_VARIABLE], {}
        post_alert(url, context["alert"], context["dag"].dag_id, context["run_id"], headers)


class AlertMemory:
    """When each lasting alert was last sent. Kept in an Airflow Variable."""

    def __init__(self, dag_id: str) -> None:
        self._key, self.now = f"arcmill_alerts_{dag_id}", time.time()
        self._stored = Variable.get(self._key, {}, deserialize_json=True)
        self.watched_since: float = self._stored.get("watched_since", self.now)

    def send_due(
        self, alerts: Iterable[Alert], send: Callable[[Alert], bool], hours: float
    ) -> None:
        """Send the alerts that have no subjects, are new, or were last sent `hours` ago."""
        before, told = self._stored.get("told", {}), dict[str, float]()
        for alert in alerts:
            keys = [
                hashlib.sha256(ascii(name).encode()).hexdigest()[:10] for name in alert.subjects
            ]
            times = {key: before.get(key, 0) for key in keys}
            oldest = min(times.values(), default=0)
            if (not oldest or self.now - oldest >= hours * 3600) and send(alert):
                times = dict.fromkeys(keys, self.now)
            told |= times
        state = {"watched_since": self.watched_since, "told": told}
        if state != self._stored:
            Variable.set(self._key, state, "When Arcmill last sent its alerts", serialize_json=True)


def _causes(context: Any) -> dict[str, str]:
    instance, run_id = context["ti"], context["run_id"]
    states = instance.get_task_states(dag_id=context["dag"].dag_id, run_ids=[run_id])[run_id]
    return {
        task: instance.xcom_pull(task, key=CAUSE, map_indexes=-1)
        or "it gave no cause, as when it is killed or loses its worker"
        for task, state in states.items()
        if state == "failed"
    }
