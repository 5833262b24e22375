"""Commands for models: models, train, evaluate and sweep."""

import json
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from arcmill.cli.common import FiguresAsJson
from arcmill.errors import ArcmillError, UsageError, require_extra

if TYPE_CHECKING:
    from arcmill.training.sweep.run import Outcome, Run

app = typer.Typer()

_SCORES = ("tokens", "sentences", "upos", "lemmas", "las", "entities")
Engine = Annotated[
    Literal["udpipe", "network"] | None, typer.Option(help="By default, the model's own.")
]
_File = Annotated[str | None, typer.Option(metavar="FILE", help="As for arcmill train.")]
_Name = Annotated[str | None, typer.Option(metavar="NAME", help="As for arcmill train.")]


@app.command()
def models(as_json: FiguresAsJson = False) -> None:
    """List the shipped models, with their F1 on test data from raw text, and their licences."""
    from arcmill.cli.reports import figure_table, print_tables
    from arcmill.models.folder import RECORD_FILE, ModelConfig
    from arcmill.models.locate import shipped_models

    listed = []
    for name, folder in shipped_models().items():
        record = json.loads((folder / RECORD_FILE).read_bytes())
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        listed.append(
            {
                "name": name,
                "id": ModelConfig.load(folder).id,
                "megabytes": round(size / 1e6, 1),
                "scores": {score: record["scores"].get(f"test_{score}") for score in _SCORES},
                "licence": record["recipe"]["card"]["licence"].strip(),
                "folder": str(folder),
            }
        )
    if as_json:
        print(json.dumps(listed))
        return
    table = figure_table(["model"], ["MB", *_SCORES], [])
    table.add_column("licence")
    for each in listed:
        scores = (f"{score:.1f}" if score else "-" for score in each["scores"].values())
        table.add_row(each["name"], f"{each['megabytes']:.1f}", *scores, each["licence"])
    print_tables(table)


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
    as_json: FiguresAsJson = False,
) -> None:
    """Train a whole model, or fine-tune one. Run it again to resume after an interruption."""
    require_extra("torch", "train", "training")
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


@app.command()
def evaluate(
    gold: Annotated[str, typer.Argument(help="A treebank, graphs in SDP, or words with IOB tags.")],
    model: Annotated[str, typer.Option(help="A name, a folder, a URL or models:/...")] = "en",
    gold_words: Annotated[
        bool, typer.Option("--gold-words", help="Start from gold words, not from raw text.")
    ] = False,
    gold_tags: Annotated[
        bool, typer.Option("--gold-tags", help="Start from gold words with their tags.")
    ] = False,
    trees: Annotated[
        str | None, typer.Option(metavar="FILE", help="Bracketed trees, to score constituents.")
    ] = None,
    rules: Annotated[
        Literal["collins", "spmrl"], typer.Option(help="EVALB's parameters for --trees.")
    ] = "collins",
    punctuation: Annotated[bool, typer.Option(help="Count punctuation in UAS and LAS.")] = True,
    details: Annotated[
        bool, typer.Option("--details", help="Add scores by relation, length and confidence.")
    ] = False,
    decoding: Annotated[
        Literal["exact", "greedy"] | None, typer.Option(help="By default, the model's own.")
    ] = None,
    segmenter: Engine = None,
    tagger: Engine = None,
    udpipe: Annotated[str | None, typer.Option(metavar="FILE", help="A UDPipe model.")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    precision: Annotated[
        Literal["int8", "float32"] | None, typer.Option(help="The arithmetic on a CPU.")
    ] = None,
    as_json: FiguresAsJson = False,
) -> None:
    """Score a model on a treebank by the CoNLL 2018 rules, from raw text by default."""
    from arcmill import evaluation
    from arcmill.cli.reports import figure_table, print_tables, score_table
    from arcmill.models.loaded import LoadedModel
    from arcmill.models.options import ParserOptions
    from arcmill.training.data import with_trees
    from arcmill.trees.breakdown import breakdown
    from arcmill.trees.files import read_text
    from arcmill.trees.iob import as_conllu, is_iob
    from arcmill.trees.scoring import score_entities
    from arcmill.trees.sentences import has_trees
    from arcmill.trees.treebank import parse_gold, parse_treebank

    chosen = {"segmenter": segmenter, "tagger": tagger, "udpipe": udpipe, "precision": precision}
    values = {name: value for name, value in chosen.items() if value}
    options = ParserOptions.checked({"model": model, "device": device, **values}, "evaluate")
    parser, text = LoadedModel(options, decoding=decoding), read_text(gold)
    if only_entities := is_iob(text):
        if trees or gold_tags:
            raise UsageError(f"--trees and --gold-tags need a treebank, and {gold} has no trees")
        treebank = parse_treebank(as_conllu([(gold, text)]), gold, require_trees=False)
    else:
        treebank = parse_gold(text, gold)
    if trees:
        if not parser.config.constituency:
            raise ArcmillError(f"--trees: the model '{model}' has no constituency output")
        treebank = with_trees(treebank, trees)
    given: evaluation.Given = "tags" if gold_tags else "words" if gold_words else "text"
    result = evaluation.evaluate(parser, treebank, given, punctuation=punctuation, rules=rules)
    by_label = {}
    if "entities" in result.scores:
        by_label = score_entities(treebank.sentences, result.parsed)[1]
    elif only_entities:
        raise ArcmillError(f"{gold} has only entities, and the model '{model}' finds none")
    if not result.scores:
        raise ArcmillError(f"{gold} has no trees, and no graphs that the model '{model}' can find")
    scores = {name: score.as_dict() for name, score in result.scores.items()}
    figures: dict[str, Any] = {"model": parser.model_id, "given": given, **scores}
    if by_label:
        figures["by_entity"] = {label: score.as_dict() for label, score in by_label.items()}
    if not has_trees(treebank.sentences):
        if as_json:
            print(json.dumps(figures))
        else:
            print_tables(score_table("measure", result.scores | by_label))
        return
    parts = breakdown(treebank.sentences, result.parsed, punctuation=punctuation)
    bands = evaluation.accuracy_by_confidence(treebank.sentences, result.parsed)
    if as_json:
        by_confidence = [band._asdict() for band in bands]
        print(json.dumps({**figures, **parts.as_dict(), "by_confidence": by_confidence}))
        return
    non_projective = {
        "non-projective sentences": parts.non_projective_sentences,
        "non-projective arcs": parts.non_projective_arcs,
    }
    print_tables(score_table("measure", result.scores | non_projective))
    print(f"\nrepaired words: {parts.repaired:.2f}%")
    if details:
        rows = (
            (f"{b.low:.2f} to {b.high:.2f}", f"{b.share:.2f}", f"{b.uas:.2f}", f"{b.las:.2f}")
            for b in bands
        )
        print()
        print_tables(
            score_table("relation", parts.by_relation),
            score_table("arc length", parts.by_length),
            score_table("entity", by_label),
            figure_table(["confidence"], ["words %", "UAS", "LAS"], rows),
        )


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
    as_json: FiguresAsJson = False,
) -> None:
    """Train a grid of recipes over seeds, and compare their speed and accuracy.

    Run it again to train only the runs that have not finished.
    """
    from arcmill.training.sweep.grid import grid_points, parse_seeds

    if bool(train) == bool(treebank) or (release and not treebank):
        raise UsageError("give either --train FILE, or --treebank NAME with an optional --release")
    if workers and scheduler:
        raise UsageError("--workers starts a cluster and --scheduler joins one: give one of them")
    # With --scheduler, only the cluster's workers train.
    if not scheduler:
        require_extra("torch", "train", "training")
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
    """Train the unfinished runs. Returns the outcome of every run, in order."""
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
