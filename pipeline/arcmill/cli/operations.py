"""Commands for running on a schedule: schedule, metrics, retrain and rollback."""

import json
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from arcmill.cli.common import FiguresAsJson, check_ending, command_group, tell
from arcmill.errors import ArcmillError, UsageError

app = typer.Typer()
schedule = command_group("Run feeds and retrainings under Airflow.")
app.add_typer(schedule, name="schedule")

Dags = Annotated[
    Path, typer.Option(help="A folder of feed and retraining files, or of feeds/ and retraining/.")
]


@schedule.command()
def start(
    dags: Dags = Path("dags"),
    state: Annotated[Path, typer.Option(help="For databases, models and logs.")] = Path("var"),
    airflow_port: Annotated[int, typer.Option(min=1, max=65535)] = 8080,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
) -> None:
    """Run Airflow and MLflow on this machine until Ctrl-C."""
    from arcmill.operations.services import LocalStack

    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def stop(*_: object) -> None:
        # A second Ctrl-C must not cut the clean-up short.
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in stops:
        signal.signal(number, stop)
    stack = LocalStack(dags.resolve(), state.resolve(), airflow_port, mlflow_port)
    tell("Starting Airflow and MLflow, which takes about a minute...")
    with suppress(KeyboardInterrupt), stack.running() as services:
        print(
            f"Airflow  {stack.airflow_url}  (user admin, password {stack.password})\n"
            f"MLflow   {stack.mlflow_url}\n"
            f"Feeds    {stack.dags}\n"
            f"Logs     {stack.logs}\n"
            f"For models:/ in another shell: export MLFLOW_TRACKING_URI={stack.mlflow_url}\n"
            "Ctrl-C stops everything.",
            flush=True,
        )
        while True:
            services.watch(2)
    tell("Stopped.")


@schedule.command()
def init(directory: Annotated[Path, typer.Argument(metavar="DIR", help="A DAG folder.")]) -> None:
    """Write a DAG file, a feed and a retraining that work as they are."""
    from arcmill.operations.starter import write_starter

    print(*write_starter(directory), sep="\n")
    tell(f"Next: arcmill schedule start --dags {shlex.quote(str(directory))}")


@schedule.command()
def check(dags: Dags = Path("dags")) -> None:
    """Check that each feed and retraining can run. Airflow need not be running."""
    from arcmill.analytics.printable import printable
    from arcmill.operations.check import check_definitions

    found = check_definitions(dags)
    for checked in found:
        if checked.definition and not checked.faults:
            print(f"{checked.dag_id}: {checked.definition.schedule or 'no schedule'}")
        for line in (*dict.fromkeys(checked.faults), *(f"note: {note}" for note in checked.notes)):
            named = line.startswith(str(checked.file))
            tell(printable(line if named else f"{checked.file}: {line}"))
    if broken := sum(bool(checked.faults) for checked in found):
        raise ArcmillError(f"broken files: {broken} of {len(found)}")


@app.command()
def metrics(
    directories: Annotated[list[str], typer.Argument(metavar="DIR...", help="Corpora.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Replace this file in one step instead.")
    ] = None,
) -> None:
    """Print the counts, faults and latest run of corpora in Prometheus's text format."""
    from arcmill.corpus.format.folder import open_folder
    from arcmill.corpus.format.state import corpus_status
    from arcmill.operations.prometheus import prometheus_text
    from arcmill.storage.drafts import appearing_whole

    check_ending(str(out or ""), "metrics")
    corpora = map(open_folder, directories)
    text = prometheus_text({corpus.storage.url: corpus_status(corpus) for corpus in corpora})
    if out is None:
        print(text, end="")
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    with appearing_whole(out) as draft:
        draft.write_text(text, "utf-8")


@app.command()
def retrain(
    file: Annotated[Path, typer.Argument(help="A retraining's TOML file.")],
    step: Annotated[
        str | None,
        typer.Option(help="Only one of check, train, evaluate, throughput, register, promote."),
    ] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", help="key=value in the recipe, after the file's.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Train from the start even if nothing has changed.")
    ] = False,
    as_json: FiguresAsJson = False,
) -> None:
    """Train a candidate, register it in MLflow, and make it @champion if it is better."""
    from arcmill.operations.retraining import Retraining, Step

    if step not in (None, *get_args(Step)):
        raise UsageError(f"--step: '{step}' is not one of {', '.join(get_args(Step))}")
    retraining = Retraining.read(file)
    retraining = retraining.model_copy(update={"set": (*retraining.set, *(changes or ()))})

    from arcmill.operations.candidates.steps import run_steps

    figures: dict[str, Any] = {}
    for name, report in run_steps(retraining, [step] if step else get_args(Step), force=force):
        figures |= report
        line = f"{name}: " + "; ".join(f"{key} = {value}" for key, value in report.items())
        print(line, file=sys.stderr if as_json else sys.stdout, flush=True)
    if figures.get("changed") is False and "fingerprint" not in figures:
        tell(f"There is nothing to train on until {retraining.corrections} has CoNLL-U files.")
    elif figures.get("changed") is False:
        tell("Neither the data nor the recipe has changed. --force trains all the same.")
    if as_json:
        print(json.dumps(figures))


@app.command()
def rollback(
    name: Annotated[str, typer.Argument(help="A model's name in MLflow's registry.")],
    to: Annotated[
        int | None, typer.Option(min=1, help="A version. Default: the champion before this one.")
    ] = None,
) -> None:
    """Move a model's @champion back. Feeds follow at their next run."""
    from arcmill.models.registry import mlflow_client
    from arcmill.operations.candidates.champions import RegisteredParser

    with mlflow_client() as client:
        before, now = RegisteredParser(client, name).roll_back(to)
    print(f"models:/{name}@champion is version {now}; it was version {before}")
    if now != before:
        tell("The next run of the retraining's DAG reparses the feeds that its `reparse` names.")
