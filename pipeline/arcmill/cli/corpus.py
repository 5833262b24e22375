"""Commands that make a corpus, and show how it stands: parse, import, status and acknowledge."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from arcmill.cli import stage
from arcmill.cli.flags import ALL_FLAGS, chosen_options, with_flags
from arcmill.cli.results import Directory
from arcmill.cli.runs import (
    FiguresAsJson,
    Inputs,
    NamedRun,
    Output,
    describe_counts,
    end_run,
    plural,
    running,
)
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
    "lease",
)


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
    """Parse text dumps into a corpus. Run again, it does only what is new or unfinished."""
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
    """Show a corpus's counts and rejects, and how far its latest run has come."""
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
    """Take faulty inputs that will not be mended off the list that status shows."""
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


app.add_typer(stage.app, name="stage")
