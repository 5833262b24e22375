"""Reports a training's progress on stderr, and logs it to MLflow.

MLflow is imported only when a tracker is opened.
"""

import json
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import progress as bars
from rich.console import Console

from arcmill import __version__
from arcmill.models.registry import FOLDER_ARTIFACT, mlflow_client, sqlite_file

if TYPE_CHECKING:
    from mlflow import MlflowClient

# The run's tag that holds the URI of the model it logged last.
MODEL_TAG = "arcmill.model_uri"


class Tracker:
    """Logs to one MLflow run. Made by `open_tracker`."""

    def __init__(self, client: "MlflowClient", run_id: str) -> None:
        self._client = client
        self.run_id = run_id
        # A resumed training reports its earlier epochs again.
        self._steps_at_start = cache(self._logged_steps)

    def log_params(self, params: Mapping[str, Any]) -> None:
        """Log `params`, nested tables under dotted keys.

        MLflow never changes a parameter, so one that differs when a run resumes, such as the
        hardware, is recorded as the tag `resumed.KEY`.
        """
        from mlflow.entities import Param, RunTag

        logged = self._client.get_run(self.run_id).data.params
        values = dict(_flatten(params))
        self._client.log_batch(
            self.run_id,
            params=[Param(key, value) for key, value in values.items() if key not in logged],
            tags=[
                RunTag(f"resumed.{key}", value)
                for key, value in values.items()
                if logged.get(key, value) != value
            ],
        )

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Log the metrics of an epoch, counted from 1, or with no `step` the final ones.

        The two need different names: MLflow shows the value with the highest step as the result.
        """
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        points = [
            Metric(key, float(value), now, step or 0)
            for key, value in metrics.items()
            if step is None or step not in self._steps_at_start(key)
        ]
        self._client.log_batch(self.run_id, metrics=points)

    def log_model(self, folder: Path) -> None:
        """Log a model folder as a pyfunc model, to which the final metrics so far are attached."""
        import mlflow.pyfunc

        from arcmill.training.pyfunc import SIGNATURE

        with warnings.catch_warnings():
            # An example would make MLflow load and run the model once more.
            warnings.filterwarnings("ignore", ".*An input example was not provided")
            model = mlflow.pyfunc.log_model(
                name="model",
                python_model=str(Path(__file__).with_name("pyfunc_entry.py")),
                artifacts={FOLDER_ARTIFACT: str(folder.absolute())},
                signature=SIGNATURE,
                # Arcmill is installed from a clone: by name, pip could fetch another's package.
                pip_requirements=["pandas"],
                metadata={"arcmill_version": __version__},
            )
        self._client.set_tag(self.run_id, MODEL_TAG, model.model_uri)

    def _logged_steps(self, key: str) -> set[int]:
        return {point.step for point in self._client.get_metric_history(self.run_id, key)}


@contextmanager
def open_tracker(
    uri: str | None,
    *,
    experiment: str = "arcmill",
    run_name: str | None = None,
    run_id: str | None = None,
) -> Iterator[Tracker]:
    """Start a run, or resume `run_id`. The run ends as failed if the block raises.

    With no `uri`, the store is the one at $MLFLOW_TRACKING_URI.
    """
    with mlflow_client(uri, create=True) as client:
        import mlflow

        experiment_id = None if run_id else _experiment_id(client, experiment)
        with mlflow.start_run(run_id, experiment_id, run_name) as run:
            yield Tracker(client, run.info.run_id)


def _experiment_id(client: "MlflowClient", name: str) -> str:
    from mlflow import MlflowException

    if client.get_experiment_by_name(name) is None:
        # With no server, MLflow would keep the models in whichever folder the command ran in.
        database = sqlite_file(client.tracking_uri)
        location = (database.parent / "mlartifacts").as_uri() if database else None
        # The tag opens the web interface on the training runs and not on traces of chat models.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        with suppress(MlflowException):  # a training beside this one may have come first
            client.create_experiment(name, location, tags)
    found = client.get_experiment_by_name(name)
    if found is None:
        raise MlflowException(f"could not create the experiment '{name}'")
    return str(found.experiment_id)


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield (
                f"{prefix}{key}",
                (json.dumps(value, default=str) if isinstance(value, list | tuple) else str(value)),
            )


class TrainingProgress:
    def __init__(self, bar: bars.Progress, tracker: Tracker | None) -> None:
        self._bar, self._tracker = bar, tracker
        self._task = bar.add_task("training", visible=False)

    def say(self, message: str) -> None:
        self._bar.console.print(message, markup=False, highlight=False, soft_wrap=True)

    def step(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total, visible=done < total)

    def epoch(self, number: int, total: int, metrics: Mapping[str, float]) -> None:
        figures = "  ".join(f"{name} {value:.2f}" for name, value in metrics.items())
        self.say(f"epoch {number}/{total}  {figures}")
        if self._tracker:
            self._tracker.log_metrics({f"epoch_{k}": v for k, v in metrics.items()}, number)


@contextmanager
def show_progress(tracker: Tracker | None) -> Iterator[TrainingProgress]:
    """The bar shows only on a terminal; a log gets a line an epoch."""
    console = Console(stderr=True)
    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    hidden = not console.is_terminal
    with bars.Progress("steps", *columns, console=console, transient=True, disable=hidden) as bar:
        yield TrainingProgress(bar, tracker)
