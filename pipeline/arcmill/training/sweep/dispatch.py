"""Train the runs of a sweep on Dask workers."""

from collections.abc import Iterator, Sequence

from distributed import Client, Future, as_completed

from arcmill.training.sweep.run import Figures, Outcome, Run, train_on_worker


def train_runs(runs: Sequence[Run], client: Client) -> Iterator[Outcome]:
    """Each run's outcome as it ends. A failure takes no other run with it."""
    for run in runs:
        run.folder.mkdir(parents=True, exist_ok=True)
    futures = {
        client.submit(train_on_worker, run, pure=False, priority=-index): run
        for index, run in enumerate(runs)
    }
    try:
        for future in as_completed(futures, loop=client.loop):
            yield _outcome(futures[future], future)
    finally:
        client.cancel(list(futures))


def _outcome(run: Run, future: "Future[Figures]") -> Outcome:
    try:
        return Outcome(run, future.result())
    except Exception as error:  # whatever befell the worker, the other runs still count
        return Outcome(run, None, " ".join(str(error).split()) or type(error).__name__)
