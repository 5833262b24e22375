"""`arcmill train`."""

import json
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from arcmill.cli import evaluation
from arcmill.errors import UsageError, require_extra

app = typer.Typer()
app.add_typer(evaluation.app)


def _file(about: str) -> Any:
    return typer.Option(metavar="FILE", help=about)


@app.command()
def train(
    recipe: Annotated[str, typer.Argument(help="A shipped recipe, such as small, or a TOML file.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="The model folder to write.")],
    train: Annotated[str | None, _file("CoNLL-U, CoNLL-X or SDP.")] = None,
    dev: Annotated[str | None, _file("With none, a tenth of --train is held out.")] = None,
    test: Annotated[str | None, _file("Only for reporting.")] = None,
    treebank: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fetch a UD treebank, such as Wolof-WTB.")
    ] = None,
    release: Annotated[str | None, typer.Option(help="The UD release of --treebank.")] = None,
    train_trees: Annotated[str | None, _file("Bracketed trees of --train's sentences.")] = None,
    dev_trees: Annotated[str | None, _file("The same for --dev.")] = None,
    test_trees: Annotated[str | None, _file("The same for --test.")] = None,
    train_entities: Annotated[list[str] | None, _file("Words with IOB tags. Repeatable.")] = None,
    dev_entities: Annotated[list[str] | None, _file("With none, a tenth is held out.")] = None,
    test_entities: Annotated[list[str] | None, _file("Only for reporting.")] = None,
    start_from: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="Fine-tune this model, by the recipe's fine_tuning keys.",
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe key.")
    ] = None,
    checkpoints: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep checkpoints here, where other runs can share them."),
    ] = None,
    tracking_uri: Annotated[
        str | None, typer.Option(envvar="MLFLOW_TRACKING_URI", help="Log to this MLflow.")
    ] = None,
    experiment: Annotated[str, typer.Option(help="The MLflow experiment.")] = "arcmill",
    run_name: Annotated[str | None, typer.Option(help="The MLflow run's name.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Train a whole model, or fine-tune one. Run it again to resume after an interruption."""
    require_extra("torch", "train")
    from arcmill.cli.reports import figure_table, print_tables
    from arcmill.training.recipe import load_recipe

    needs_trees = not (start_from and train_entities)
    if (
        (train and treebank)
        or (needs_trees and not train and not treebank)
        or (release and not treebank)
    ):
        raise UsageError("give either --train FILE, or --treebank NAME with an optional --release")
    chosen = load_recipe(recipe, overrides or ())
    trees = {"train": train_trees, "dev": dev_trees, "test": test_trees}
    entities = {"train": train_entities, "dev": dev_entities, "test": test_entities}
    named = {"from": start_from}
    named |= {"treebank": treebank, "release": release, "train": train, "dev": dev, "test": test}
    named |= {f"{split}-trees": path for split, path in trees.items()}
    lines = [shlex.join([f"--{flag}", value]) for flag, value in named.items() if value]
    for split, paths in entities.items():
        lines += [shlex.join([f"--{split}-entities", path]) for path in paths or ()]
    lines += [shlex.join(["--set", override]) for override in overrides or ()]
    command = " \\\n  ".join([shlex.join(["arcmill", "train", recipe, "--out", out]), *lines])
    if treebank:
        from arcmill.training.ud_download import DEFAULT_RELEASE, fetch_treebank

        fetched = fetch_treebank(treebank, release or DEFAULT_RELEASE)
        train, dev, test = fetched.train, dev or fetched.dev, test or fetched.test

    from arcmill.training.run import train_model
    from arcmill.training.tracking import open_tracker

    tracking = open_tracker(tracking_uri, experiment=experiment, run_name=run_name or chosen.name)
    with tracking if tracking_uri else nullcontext() as tracker:
        figures = train_model(
            chosen,
            train=train,
            dev=dev,
            test=test,
            trees=trees,
            entities={split: paths or () for split, paths in entities.items()},
            start_from=start_from,
            out=out,
            checkpoints=checkpoints,
            tracker=tracker,
            command=command,
        )
    if as_json:
        print(json.dumps(figures))
        return
    rows = (
        (name, f"{value:,.2f}" if isinstance(value, float) else str(value))
        for name, value in figures.items()
        if value is not None
    )
    print_tables(figure_table(["figure", "value"], [], rows))
