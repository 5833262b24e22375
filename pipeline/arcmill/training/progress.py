"""A training's progress: on stderr, and in MLflow if there is a tracker."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from arcmill.training.tracking import Tracker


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
