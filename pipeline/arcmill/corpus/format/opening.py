"""Opens a corpus for a change: makes it, or brings it to today's format and columns."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from arcmill.corpus.format.claim import claimed
from arcmill.corpus.format.derived import derived_rows
from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import (
    COPIES,
    Bundle,
    Edition,
    Manifest,
    read_description,
    read_manifest,
    write_description,
)
from arcmill.corpus.format.parts import check_parts, drafting, part_fault, rows_of
from arcmill.corpus.format.rewriting import side_by_side, with_documents
from arcmill.corpus.format.shards import WORK
from arcmill.corpus.format.tables import (
    Columns,
    added_columns,
    chosen_tables,
    provenance_columns,
    table_schemas,
    tables,
)
from arcmill.corpus.format.version_1 import remove_old_state, upgrade
from arcmill.corpus.progress import say
from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.folders import SCRATCH, Storage
from arcmill.versions import CORPUS_FORMAT


def open_ledger(
    storage: Storage, claim: int, kept: dict[str, str] | None = None, *, repairing: bool = False
) -> Ledger:
    """`kept` are the kept columns of the corpus, should it be a new one."""
    description = read_description(storage)
    storage.clear(SCRATCH)
    if description is None:
        return _create(storage, claim, kept or {})
    if description.version < CORPUS_FORMAT.version:
        version, release = CORPUS_FORMAT.stamp.values()
        say(f"upgrading {storage.url} to format {version}, which needs Arcmill {release} or later")
    if description.version == 1:
        upgrade(storage, claim, description.kept, repairing=repairing)
    elif description.version == 2:
        # Its manifest reads as it is, but the plan of an unfinished run does not.
        storage.clear(WORK)
        write_description(storage)
    ledger = Ledger(storage, claim, *read_manifest(storage))
    _check_nothing_is_unknown(ledger)
    ledger.settle(repairing=repairing)
    remove_old_state(storage)
    if not repairing:
        set_columns(ledger, ledger.manifest.kept)
    _add_columns(ledger, repairing)
    return ledger


@contextmanager
def changing(
    location: str, run_id: str, lease: float, *, repairing: bool = False
) -> Iterator[Ledger]:
    """An existing corpus, under a claim that lasts for the block."""
    storage = open_folder(location).storage
    with claimed(storage, run_id, lease) as claim:
        yield open_ledger(storage, claim.number, repairing=repairing)


def set_columns(ledger: Ledger, kept: Mapping[str, str]) -> None:
    """Give every part of `documents` the columns of today, in one change. New ones are null."""
    manifest = ledger.manifest
    columns = tuple(table_schemas(kept)["documents"].names)
    if (columns, kept) == (manifest.columns, manifest.kept):
        return
    then, now = provenance_columns(manifest.kept), provenance_columns(kept)
    names = {then[name]: now[name] for name in now}

    def renamed(stored: Columns) -> Columns:
        return {names.get(name, name): column for name, column in stored.items()}

    old = [bundle for bundle in manifest.bundles if bundle.rows("documents")]
    new = [with_documents(ledger.storage, kept, bundle, renamed) for bundle in old]
    ledger.commit(new, old, kept=dict(kept), columns=columns)


def set_tables(ledger: Ledger, wanted: Collection[str]) -> list[str]:
    """Give the corpus the tables that it lacks, from its stored trees and in one change.

    Says which it added. One that has no documents yet may also do without some.
    """
    manifest, storage = ledger.manifest, ledger.storage
    lacking = [tables()[name] for name in wanted if name not in manifest.tables]
    names, old = (
        [table.name for table in lacking],
        [b for b in manifest.bundles if b.rows("documents")],
    )
    if old and (unwanted := [name for name in manifest.tables if name not in wanted]):
        raise UsageError(f"{storage.url} has the table {unwanted[0]}: --tables can only add to it")
    if old and not all(table.derived for table in lacking):
        name = next(table.name for table in lacking if not table.derived)
        raise UsageError(f"{storage.url} was parsed without {name}: parse into another --out")

    def with_tables(bundle: Bundle) -> Bundle:
        check_parts(storage, bundle)
        with drafting(manifest.kept) as drafts:
            for table, rows in derived_rows(
                partial(rows_of, storage, bundle), manifest.kept, lacking
            ):
                drafts.add(table.name, rows)
            return drafts.amend(storage, bundle, names)

    if set(wanted) != set(manifest.tables):
        ledger.commit(list(side_by_side(with_tables, old)), old, tables=tuple(wanted))
    return names if old else []


def _add_columns(ledger: Ledger, repairing: bool) -> None:
    """In one change, so that a table's files never differ in their columns."""
    manifest, storage = ledger.manifest, ledger.storage
    names = {
        column.partition(".")[0] for column in set(added_columns()) - set(manifest.added_columns)
    }

    def completed(bundle: Bundle) -> Bundle:
        own = names & bundle.parts.keys()
        # A repair replaces a damaged part, with all its columns.
        own -= {name for name in own if repairing and part_fault(storage, bundle, name)}
        check_parts(storage, bundle, own)
        with drafting(manifest.kept) as drafts:
            for name in own:
                for rows in rows_of(storage, bundle, name):
                    drafts.add(name, tables()[name].completed(rows))
            return drafts.amend(storage, bundle, own)

    if names:
        old = [bundle for bundle in manifest.bundles if names & bundle.parts.keys()]
        ledger.commit(list(side_by_side(completed, old)), old, added_columns=added_columns())


def _check_nothing_is_unknown(ledger: Ledger) -> None:
    """A later release may add a table or a column. This one can read around it, but not keep it."""
    manifest, schemas = ledger.manifest, table_schemas(ledger.manifest.kept)
    stored = {*manifest.tables, *(table for bundle in manifest.bundles for table in bundle.parts)}
    columns = {*manifest.columns, *manifest.added_columns} - {
        *schemas["documents"].names,
        *added_columns(),
    }
    if unknown := sorted(stored - schemas.keys() | columns):
        raise ArcmillError(
            f"a later Arcmill or a plug-in has added '{unknown[0]}' to {ledger.storage.url}: "
            "install it, or upgrade Arcmill to change this corpus"
        )


def _create(storage: Storage, claim: int, kept: dict[str, str]) -> Ledger:
    for copy in COPIES:
        storage.clear(copy)
    columns = tuple(table_schemas(kept)["documents"].names)
    ledger = Ledger(
        storage,
        claim,
        Edition(),
        Manifest(
            kept=kept,
            columns=columns,
            tables=chosen_tables(),
            added_columns=added_columns(),
            newlines="auto",
        ),
    )
    ledger.write([], [], {}, {})
    write_description(storage)
    return ledger
