"""Commands that make a corpus: parse, import, status, changes, acknowledge and stage."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from arcmill.cli.common import (
    Directory,
    FiguresAsJson,
    Inputs,
    NamedRun,
    Output,
    command_group,
    describe_counts,
    end_run,
    plural,
    running,
)
from arcmill.cli.flags import ALL_FLAGS, chosen_options, with_flags
from arcmill.corpus.options import RunOptions, Stage
from arcmill.errors import UsageError

app = typer.Typer()

_SHOWN_RUNS = 10
_READING = ("keep", "where", "documents", "encoding", "max_record_mb", "max_rejects")
_IMPORT_FLAGS = (
    *_READING,
    "workers",
    "scheduler",
    "shard_mb",
    "on_model_change",
    "on_overwrite",
    "forget",
    "tables",
    "lease",
)
stages = command_group("Run one stage of a parse over every shard.")
app.add_typer(stages, name="stage")

RunId = Annotated[str, typer.Option(help="The run's name. Give each stage the same one.")]
_RUN_ID = "manual"
_LATER_STAGES: dict[Stage, str] = {
    "segment": "Split the text into sentences and words.",
    "predict": "Give each word its labels, on CPUs or GPUs.",
    "decode": "Turn the labels into trees.",
    "publish": "Add the rows to the corpus, and remove the intermediate files.",
}


@app.command()
@with_flags(ALL_FLAGS)
def parse(
    inputs: Inputs,
    out: Output,
    run_id: NamedRun = None,
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="An input that matches no file is no error.")
    ] = False,
    as_json: FiguresAsJson = False,
    **flags: Any,
) -> None:
    """Parse text dumps into a corpus. A rerun does only what is new or unfinished."""
    options = chosen_options(flags)
    with running():
        from arcmill.corpus.run import commands as run

        end_run(run.parse(inputs, out, options, run_id, allow_empty), as_json)


@app.command("import")
@with_flags(_IMPORT_FLAGS)
def import_trees(inputs: Inputs, out: Output, as_json: FiguresAsJson = False, **flags: Any) -> None:
    """Put the trees of CoNLL-U files into a corpus. Any reject gives status 1."""
    options = chosen_options({**flags, "max_rejects": flags["max_rejects"] or 0})
    with running():
        from arcmill.corpus.run import commands as run

        end_run(run.import_trees(inputs, out, options), as_json)


@app.command()
def status(directory: Directory, as_json: FiguresAsJson = False) -> None:
    """Show a corpus's counts and rejects, and the progress of its latest run."""
    from arcmill.analytics.printable import printable
    from arcmill.corpus.format.folder import open_folder
    from arcmill.corpus.format.state import corpus_status

    figures = corpus_status(open_folder(directory))
    if as_json:
        print(json.dumps(figures))
        return
    print(describe_counts(figures))
    for model, documents in figures["models"].items():
        print(f"Model {model}: {documents:,} documents")
    if runs := figures["runs"]:
        print(f"Runs, the last {len(runs[-_SHOWN_RUNS:])} of {len(runs):,}:")
    for earlier in runs[-_SHOWN_RUNS:]:
        print(printable(f"  {_describe_run(earlier)}"))
    for fault in figures["faulty_inputs"]:
        print(printable(f"Faulty input: {fault['source']} {fault['detail']}"))
    if (run := figures["run"]) is None:
        print(f"Latest run: {figures['state']}")
        return
    facts = [figures["state"], f"{run['shards']:,} of {run['planned_shards']:,} shards published"]
    facts += [f"{count:,} through {name}" for name, count in run["staged_shards"].items() if count]
    if run["words_per_second"]:
        facts.append(f"{run['words_per_second']:,} words/s")
    if "seconds_left" in run:
        facts.append(f"{timedelta(seconds=run['seconds_left'])} left")
    for line in (f"Latest run, {run['run_id']}: {', '.join(facts)}", *run["faults"]):
        print(printable(line))


@app.command()
def changes(
    directory: Directory,
    since: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The last change that you have. Default: all but the latest."
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Write removed.parquet and each table's new rows here."),
    ] = None,
    tables: Annotated[
        str, typer.Option(metavar="TABLE,...", help="The tables that --out gets. Default: all.")
    ] = "",
    as_json: FiguresAsJson = False,
) -> None:
    """Tell which documents came and went, and write out their rows."""
    from arcmill.corpus.changes import read_changes, write_changes
    from arcmill.corpus.format.folder import open_folder

    if tables and not out:
        raise UsageError("--tables needs --out")
    found = read_changes(open_folder(directory), since)
    if out:
        write_changes(found, out, [name.strip() for name in tables.split(",") if name.strip()])
    counts = {"added": len(found.added), "removed": len(found.removed)}
    if as_json:
        print(json.dumps({"latest": found.latest, **counts, "folders": found.folders}))
    else:
        added = plural(counts["added"], "documents")
        print(f"{added} added and {counts['removed']:,} removed, up to change {found.latest}")


def _describe_run(run: dict[str, Any]) -> str:
    began = f"{datetime.fromtimestamp(run['started'], UTC):%Y-%m-%d %H:%M} UTC"
    counts = (plural(run[name], name) for name in ("documents", "rejects", "words"))
    facts = [run["command"], run["model_version"] or run["model"], *counts]
    return f"{began}  {run['run_id']}: {', '.join(facts)}" + ("; failed" * bool(run["faults"]))


@app.command()
def acknowledge(
    directory: Directory,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE...]", help="As status names them.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every faulty input.")] = False,
    as_json: FiguresAsJson = False,
) -> None:
    """Stop listing faulty inputs that you will not fix."""
    from arcmill.analytics.printable import printable
    from arcmill.corpus.format import faults
    from arcmill.corpus.format.folder import open_folder

    if every == bool(files):
        raise UsageError("name the files, or pass --all")
    storage, wanted = open_folder(directory).storage, set()
    listed = {fault.source for fault in faults.known_faults(storage)}
    for file in files or ():
        if not (found := listed & {file, str(Path(file).parent.resolve() / Path(file).name)}):
            raise UsageError(f"{file} is not among the faulty inputs of {directory}")
        wanted |= found
    done = faults.acknowledge(storage, lambda source: every or source in wanted)
    lines = [f"Acknowledged {printable(source)}" for source in done] or ["No fault was open."]
    print(json.dumps({"acknowledged": done}) if as_json else "\n".join(lines))


@stages.command()
@with_flags(ALL_FLAGS)
def plan(
    inputs: Inputs,
    out: Output,
    run_id: RunId = _RUN_ID,
    as_json: FiguresAsJson = False,
    **flags: Any,
) -> None:
    """Claim the corpus, find what is new, cut it into shards, and fix the model and options."""
    options = chosen_options(flags)
    with running():
        from arcmill.corpus.run.commands import plan_stage

        _print_figures(plan_stage(inputs, out, run_id, options), as_json)


def _add_stage(stage: Stage, summary: str) -> None:
    @stages.command(stage, help=summary)
    @with_flags(["device", *RunOptions.model_fields])
    def command(
        out: Output, run_id: RunId = _RUN_ID, as_json: FiguresAsJson = False, **flags: Any
    ) -> None:
        options = chosen_options(flags)
        with running():
            from arcmill.corpus.run.commands import later_stage

            result = later_stage(stage, out, run_id, options, flags["device"])
        if isinstance(result, dict):
            _print_figures(result, as_json)
        else:
            end_run(result, as_json)


for _stage, _summary in _LATER_STAGES.items():
    _add_stage(_stage, _summary)


@stages.command()
def release(
    out: Output,
    run_id: RunId = _RUN_ID,
    force: Annotated[
        bool, typer.Option("--force", help="End any run's claim. A live run then stops.")
    ] = False,
    as_json: FiguresAsJson = False,
) -> None:
    """Give up the claim of a run that stopped between two stages."""
    from arcmill.corpus.format import claim
    from arcmill.storage.folders import Storage

    _print_figures({"released": claim.release(Storage(out), run_id, force)}, as_json)


def _print_figures(figures: dict[str, Any], as_json: bool) -> None:
    plain = ", ".join(f"{name} {value}" for name, value in figures.items() if name != "notes")
    print(json.dumps(figures) if as_json else plain)
