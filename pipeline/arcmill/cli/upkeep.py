"""Commands that maintain a corpus: compact, delete, reparse and verify."""

import json
import time
from typing import Annotated, Any

import typer

from arcmill.analytics.printable import printable
from arcmill.cli.common import Directory, FiguresAsJson, NamedRun, end_run, plural, running
from arcmill.cli.flags import MODEL_FLAGS, chosen_options, with_flags
from arcmill.corpus.progress import say
from arcmill.errors import ArcmillError, UsageError

app = typer.Typer()

Where = Annotated[
    str | None, typer.Option(metavar="SQL", help="A condition on a row of documents.")
]
_POOL_FLAGS = ("workers", "scheduler", "lease")


@app.command()
@with_flags(["lease"])
def compact(
    directory: Directory, run_id: NamedRun = None, as_json: FiguresAsJson = False, **flags: Any
) -> None:
    """Merge small parts into large, sorted ones, with the same rows."""
    lease = chosen_options(flags).lease
    with running():
        from arcmill.corpus import compaction
        from arcmill.corpus.format.claim import new_run_id
        from arcmill.corpus.format.opening import changing

        with changing(directory, run_id or new_run_id("compact"), lease) as ledger:
            before = sum(1 for _ in ledger.manifest.parts())
            compaction.compact(ledger)
            after = sum(1 for _ in ledger.manifest.parts())
    figures = {"parts_before": before, "parts": after}
    print(json.dumps(figures) if as_json else f"{plural(before, 'parts')} before, {after:,} now")


@app.command("add-tables")
@with_flags(["tables", "lease"])
def add_tables(
    directory: Directory, run_id: NamedRun = None, as_json: FiguresAsJson = False, **flags: Any
) -> None:
    """Write the tables that a corpus lacks, such as facts, without parsing again."""
    options = chosen_options(flags)
    with running():
        from arcmill.corpus.format.claim import new_run_id
        from arcmill.corpus.format.opening import changing, set_tables
        from arcmill.corpus.format.tables import chosen_tables, tables

        asked = options.tables or [name for name, table in tables().items() if table.derived]
        with changing(directory, run_id or new_run_id("add-tables"), options.lease) as ledger:
            added = set_tables(ledger, chosen_tables([*ledger.manifest.tables, *asked]))
    said = f"Added {', '.join(added)}" if added else "No table is lacking."
    print(json.dumps({"added": added}) if as_json else said)


@app.command()
@with_flags(["lease"])
def delete(
    directory: Directory,
    ids: Annotated[
        str | None, typer.Option(metavar="FILE", help="A doc_id on each line, in UTF-8.")
    ] = None,
    where: Where = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and delete nothing.")] = False,
    run_id: NamedRun = None,
    as_json: FiguresAsJson = False,
    **flags: Any,
) -> None:
    """Delete documents from every table. Later runs keep them out, even if edited."""
    if (ids is None) == (where is None):
        raise UsageError("choose the documents with either --ids or --where")
    lease = chosen_options(flags).lease
    with running():
        from arcmill.analytics.database.selection import read_ids, select
        from arcmill.corpus.format.claim import new_run_id
        from arcmill.corpus.format.folder import open_folder
        from arcmill.corpus.format.opening import changing
        from arcmill.corpus.upkeep import deletion

        corpus, wanted = open_folder(directory), None if ids is None else read_ids(ids)
        if dry_run:
            found = select(corpus, wanted, where)
        else:
            with changing(directory, run_id or new_run_id("delete"), lease) as ledger:
                found = select(corpus, wanted, where)
                deletion.delete(ledger, found.keys, wanted or [])
    counts = {"documents": len(found.keys), "sentences": found.sentences, "words": found.words}
    if as_json:
        print(json.dumps({**counts, "dry_run": dry_run, "unknown_ids": found.unknown}))
    else:
        sizes = ", ".join(plural(count, name) for name, count in counts.items())
        print(f"{'Would delete' if dry_run else 'Deleted'} {sizes}")
        for doc_id in found.examples if dry_run else ():
            print(f"  {printable(doc_id)}")
    if found.unknown:
        first = printable(found.unknown[0])
        say(
            f"no document has {len(found.unknown):,} of the ids, such as '{first}'"
            + ("" if dry_run else "; they stay out if they come")
        )


@app.command()
@with_flags([*MODEL_FLAGS, *_POOL_FLAGS, "shard_mb", "compact_above"])
def reparse(
    directory: Directory,
    where: Where = None,
    run_id: NamedRun = None,
    as_json: FiguresAsJson = False,
    **flags: Any,
) -> None:
    """Parse the documents of other models again, from their stored text."""
    started = time.time()
    with running():
        from arcmill.analytics.database.selection import select
        from arcmill.corpus.format.claim import new_run_id
        from arcmill.corpus.format.folder import open_folder
        from arcmill.corpus.format.opening import changing
        from arcmill.corpus.job import Job
        from arcmill.corpus.remembered import own_model
        from arcmill.corpus.upkeep import reparsing

        corpus = open_folder(directory)
        if not (flags["model"] or flags["model_for"]):
            if not (own := own_model(corpus.storage)):
                raise UsageError("name the model with --model")
            flags |= own
        options = chosen_options(flags)
        job = Job.for_parsing(corpus.storage.url, options)
        job = job.begun(run_id or new_run_id("reparse"), started)
        with changing(directory, job.run_id, options.lease) as ledger:
            wanted = None if where is None else select(corpus, None, where).keys
            summary = reparsing.reparse(ledger, job, wanted)
        end_run(summary, as_json, "No such document is of another model.")


@app.command()
@with_flags(["model", *_POOL_FLAGS])
def verify(
    directory: Directory,
    repair: Annotated[
        bool, typer.Option("--repair", help="Repair it first. --model replaces a lost model.")
    ] = False,
    drop: Annotated[
        bool, typer.Option("--drop", help="With --repair, give up rows that cannot be restored.")
    ] = False,
    as_json: FiguresAsJson = False,
    **flags: Any,
) -> None:
    """Check a corpus's files, counts and trees, and optionally repair it."""
    options, steps = chosen_options(flags), []
    if not repair and (drop or options.model_fields_set):
        raise UsageError("these options need --repair")
    with running():
        from arcmill.corpus.format.folder import open_folder
        from arcmill.corpus.upkeep import verify as checks

        if repair:
            from arcmill.corpus.upkeep import repair as mending

            for step in mending.repair(directory, options, drop):
                steps.append(step)
                say(printable(step))
        totals, faults = checks.verify(open_folder(directory))
    figures = totals.figures()
    if as_json:
        print(json.dumps({**figures, "faults": faults, **({"repairs": steps} if repair else {})}))
    elif faults:
        print("\n".join(map(printable, faults)))
    else:
        others = (name for name in ("duplicates", "deleted", "lost") if figures[name])
        print(
            f"Sound: {figures['records']:,} records are {figures['documents']:,} documents, "
            + "".join(f"{figures[name]:,} {name}, " for name in others)
            + f"{figures['rejects']:,} rejects and {figures['filtered']:,} filtered out; "
            f"{figures['sentences']:,} sentences are trees."
        )
        if figures["removed"]:
            print(f"{plural(figures['removed'], 'documents')} went when their files changed.")
    if faults:
        advice = "" if repair else "; arcmill verify --repair mends damaged files"
        raise ArcmillError(f"{directory} is not sound: {printable(faults[0])}{advice}")
