"""`arcmill sweep`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from arcmill.errors import ArcmillError, UsageError, require_extra

if TYPE_CHECKING:
    from arcmill.training.sweep.run import Outcome, Run

app = typer.Typer()

_File = Annotated[str | None, typer.Option(metavar="FILE", help="As for arcmill train.")]
_Name = Annotated[str | None, typer.Option(metavar="NAME", help="As for arcmill train.")]


@app.command()
def sweep(
    recipes: Annotated[
        list[str], typer.Argument(metavar="RECIPE...", help="Shipped recipes or TOML files.")
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="For the runs, the table and the plot.")],
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,...", help="A recipe key and the values to try."),
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="1,2,...", help="Default: the recipe's seed.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe key at every point."),
    ] = None,
    train: _File = None,
    dev: _File = None,
    test: _File = None,
    treebank: _Name = None,
    release: _Name = None,
    train_trees: _File = None,
    dev_trees: _File = None,
    test_trees: _File = None,
    accuracy: Annotated[str, typer.Option(help="The dev score for the Pareto front.")] = "dev_las",
    speed: Annotated[
        Literal["words", "sentences"], typer.Option(help="The unit of speed, per second.")
    ] = "words",
    workers: Annotated[
        int | None, typer.Option(min=1, help="Trainings at once. Default: 1.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train on a running Dask cluster.")
    ] = None,
    tracking_uri: Annotated[
        str | None, typer.Option(envvar="MLFLOW_TRACKING_URI", help="Log each run to this MLflow.")
    ] = None,
    experiment: Annotated[str, typer.Option(help="The MLflow experiment.")] = "arcmill",
    plot: Annotated[bool, typer.Option(help="Draw the Pareto front as DIR/pareto.svg.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Train a grid of recipes over seeds, and compare their speed and accuracy.

    The same command trains only the runs that have not finished.
    """
    from arcmill.training.sweep.grid import grid_points, parse_seeds

    if bool(train) == bool(treebank) or (release and not treebank):
        raise UsageError("give either --train FILE, or --treebank NAME with an optional --release")
    if workers and scheduler:
        raise UsageError("--workers starts a cluster and --scheduler joins one: give one of them")
    # With --scheduler, only the cluster's workers train.
    if not scheduler:
        require_extra("torch", "train")
    folder = Path(out).expanduser()
    if "://" in out or folder.is_file():
        raise UsageError(f"--out {out}: a sweep needs a folder on a file system")
    seed_list = [] if seeds is None else parse_seeds(seeds)
    points = grid_points(recipes, grid or (), len(seed_list) or 1)
    if plot:
        require_extra("matplotlib", "plot")

    from arcmill.training.sweep.plan import Sweep, plan_runs
    from arcmill.training.sweep.summary import SweepSummary
    from arcmill.training.ud_download import DEFAULT_RELEASE, fetch_treebank

    files = {"train": train, "dev": dev, "test": test}
    options = files | {"treebank": treebank, "release": release}
    options |= {"tracking-uri": tracking_uri, "experiment": experiment}
    if treebank:
        fetched = fetch_treebank(treebank, release or DEFAULT_RELEASE)
        files = {split: path or getattr(fetched, split) for split, path in files.items()}
    trees = {"train": train_trees, "dev": dev_trees, "test": test_trees}
    runs = plan_runs(
        Sweep(points, seed_list, overrides or (), files, trees, options, folder, accuracy)
    )
    outcomes = _finish(runs, workers or 1, scheduler, tracking_uri)

    summary = SweepSummary(outcomes, f"{speed}_per_second", accuracy)
    print(json.dumps(summary.as_dict()) if as_json else summary.table(), flush=True)
    typer.echo(f"wrote {', '.join(map(str, summary.save(folder, plot=plot)))}", err=True)
    if failed := sum(outcome.figures is None for outcome in outcomes):
        raise ArcmillError(f"{failed} of {len(runs)} runs failed; the same command retries them")


def _finish(
    runs: list["Run"], workers: int, scheduler: str | None, tracking_uri: str | None
) -> list["Outcome"]:
    """Train the unfinished runs. Gives the outcomes of all, in order."""
    from arcmill.corpus.pools.cluster import dask_client
    from arcmill.models.registry import mlflow_client
    from arcmill.training.sweep.run import Outcome, train_runs

    outcomes = {run.name: Outcome(run, run.figures()) for run in runs}
    waiting = [run for run, figures, _ in outcomes.values() if figures is None]
    typer.echo(f"{len(waiting)} of {len(runs)} runs to train", err=True)
    if not waiting:
        return list(outcomes.values())
    if tracking_uri:
        # A wrong address shows now, and the trainings do not race to create a new database.
        with mlflow_client(tracking_uri, create=True) as tracking:
            tracking.search_experiments(max_results=1)
    with dask_client(min(workers, len(waiting)), scheduler) as client:
        for count, outcome in enumerate(train_runs(waiting, client), 1):
            run, _, failure = outcomes[outcome.run.name] = outcome
            news = f"failed: {failure} (see {run.log})" if failure else f"is in {run.folder}"
            typer.echo(f"[{count}/{len(waiting)}] {run.name} {news}", err=True)
    return list(outcomes.values())
