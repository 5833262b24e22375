"""Commands that make and check a corpus: parse, import, status and verify."""

import json
from datetime import timedelta
from typing import Any

import typer

from arcmill.cli import stage
from arcmill.cli.flags import ALL_FLAGS, chosen_options, with_flags
from arcmill.cli.results import Directory
from arcmill.cli.runs import FiguresAsJson, Inputs, Output, describe_counts, end_run, running
from arcmill.errors import ArcmillError

app = typer.Typer()

_READING = ("keep", "where", "documents", "encoding", "max_record_mb", "max_rejects")
_IMPORT_FLAGS = (*_READING, "workers", "scheduler", "shard_mb", "on_model_change", "lease")


@app.command()
@with_flags(ALL_FLAGS)
def parse(inputs: Inputs, out: Output, as_json: FiguresAsJson = False, **flags: Any) -> None:
    """Parse text dumps into a corpus. Run again, it does only what is new or unfinished."""
    options = chosen_options(flags)
    with running():
        from arcmill.corpus import run

        end_run(run.parse(inputs, out, options), as_json)


@app.command("import")
@with_flags(_IMPORT_FLAGS)
def import_trees(inputs: Inputs, out: Output, as_json: FiguresAsJson = False, **flags: Any) -> None:
    """Put the trees of CoNLL-U files into a corpus. Any reject gives status 1."""
    options = chosen_options({**flags, "max_rejects": flags["max_rejects"] or 0})
    with running():
        from arcmill.corpus import run

        end_run(run.import_trees(inputs, out, options), as_json)


@app.command()
def status(directory: Directory, as_json: FiguresAsJson = False) -> None:
    """Show a corpus's counts and rejects, and how far its latest run has come."""
    from arcmill.analytics.printable import printable
    from arcmill.corpus.ledger.status import corpus_status
    from arcmill.corpus.tables.folder import open_folder

    figures = corpus_status(open_folder(directory))
    if as_json:
        print(json.dumps(figures))
        return
    print(describe_counts(figures))
    for model, documents in figures["models"].items():
        print(f"Model {model}: {documents:,} documents")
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
def verify(directory: Directory, as_json: FiguresAsJson = False) -> None:
    """Check the parts against the manifest, that the counts add up, and every tree."""
    from arcmill.analytics.printable import printable
    from arcmill.corpus.ledger import verify as checks
    from arcmill.corpus.tables.folder import open_folder

    totals, faults = checks.verify(open_folder(directory))
    figures = totals.figures()
    if as_json:
        print(json.dumps({**figures, "faults": faults}))
    elif faults:
        print("\n".join(map(printable, faults)))
    else:
        print(
            f"Sound: {figures['records']:,} records are {figures['documents']:,} documents, "
            f"{figures['rejects']:,} rejects and {figures['filtered']:,} filtered out; "
            f"{figures['sentences']:,} sentences are trees."
        )
    if faults:
        raise ArcmillError(f"{directory} is not sound: {printable(faults[0])}")


app.add_typer(stage.app, name="stage")
