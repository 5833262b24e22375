"""A corpus opened for reading: its format, and the files of its tables at one moment."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

import pyarrow as pa

from arcmill.corpus.format.derived import derived_rows
from arcmill.corpus.format.manifest import (
    COPIES,
    DESCRIPTION,
    STAGED,
    DamagedCorpus,
    Edition,
    StoredPart,
    latest_edition,
    part_file,
    read_description,
    read_manifest,
    staged_file,
)
from arcmill.corpus.format.parts import read_batches
from arcmill.corpus.format.tables import Added, table_schemas, tables
from arcmill.corpus.format.version_1 import list_old_parts
from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.folders import Storage, url_of


@dataclass(frozen=True)
class CorpusSnapshot:
    kept: dict[str, str]
    # For each bundle, the path or URL of each of its parts, by table.
    bundles: list[dict[str, str]]
    # The columns of `documents` that its files have.
    columns: tuple[str, ...]
    # As in the manifest.
    tables: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    # For each bundle, the least and the greatest `doc_key`. Format 1 has none.
    keys: tuple[tuple[int, int], ...] = ()

    def files(self, table: str) -> list[str]:
        return [bundle[table] for bundle in self.bundles if table in bundle]

    def schema(self, table: str) -> pa.Schema:
        schema = table_schemas(self.kept)[table]
        absent = {column.name for column in self.lacking(table)}
        absent |= set(schema.names) - set(self.columns) if table == "documents" else set()
        return pa.schema((field for field in schema if field.name not in absent), schema.metadata)

    def lacking(self, table: str) -> list[Added]:
        """The table's columns that are newer than its files."""
        return [each for each in tables()[table].added if f"{table}.{each.name}" not in self.added]

    def must_compute(self, table: str) -> bool:
        return tables()[table].derived and table not in self.tables


def take_snapshot(storage: Storage) -> CorpusSnapshot:
    while (description := read_description(storage)) and description.version == 1:
        snapshot = CorpusSnapshot(description.kept, *list_old_parts(storage, description.kept))
        # Nothing is moved before the description names the new format.
        if read_description(storage) == description:
            return snapshot
    while True:
        edition, manifest = read_manifest(storage)
        finder = _Finder(storage)
        try:
            bundles = [
                {table: finder.find(table, part) for table, part in bundle.parts.items()}
                for bundle in manifest.bundles
            ]
            return CorpusSnapshot(
                manifest.kept,
                bundles,
                manifest.columns,
                manifest.tables,
                manifest.added_columns,
                tuple(bundle.keys for bundle in manifest.bundles),
            )
        except DamagedCorpus:
            if latest_edition(storage) in (edition, Edition()):
                raise


class _Finder:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._listed = cache(lambda folder, look: storage.sizes(folder))

    def find(self, table: str, part: StoredPart) -> str:
        storage, name = self._storage, part_file(table, part.name)
        # The third look is for a part that a writer moved between the first two.
        for look, file in enumerate((name, staged_file(table, part.name), name)):
            folder = STAGED if look == 1 else table
            if (size := self._listed(folder, look).get(file[len(folder) + 1 :])) is not None:
                if size != part.size:
                    raise DamagedCorpus(storage.url, f"{name} is not the file that was published")
                return url_of(storage.fs, storage.path(file))
        raise DamagedCorpus(storage.url, f"{name} is missing")


@dataclass(frozen=True)
class CorpusFolder:
    storage: Storage

    @property
    def kept(self) -> dict[str, str]:
        """The type name of each kept column of `documents`."""
        description = read_description(self.storage)
        if description and description.version == 1:
            return description.kept
        return read_manifest(self.storage)[1].kept

    def snapshot(self) -> CorpusSnapshot:
        return take_snapshot(self.storage)

    def computed(
        self, snapshot: CorpusSnapshot, table: str, bundles: Iterable[Mapping[str, str]]
    ) -> pa.RecordBatchReader:
        """The rows of a derived table that the corpus lacks, for some of a snapshot's bundles."""

        def read(bundle: Mapping[str, str], name: str) -> Iterator[pa.RecordBatch]:
            if name in bundle:
                yield from read_batches(self.storage, bundle[name].removeprefix(root))

        wanted, root = tables()[table], url_of(self.storage.fs, self.storage.path(""))
        found = (derived_rows(partial(read, b), snapshot.kept, [wanted]) for b in bundles)
        return pa.RecordBatchReader.from_batches(
            wanted.schema, (rows for own in found for _, rows in own)
        )

    def parts(self, table: str) -> list[str]:
        """The table's files, as absolute paths or as URLs of `storage.fs`."""
        return self.snapshot().files(table)

    def schema(self, table: str) -> pa.Schema:
        return self.snapshot().schema(table)


def find_folder(storage: Storage) -> CorpusFolder | None:
    return CorpusFolder(storage) if read_description(storage) else None


def open_folder(location: str | os.PathLike[str]) -> CorpusFolder:
    """The corpus at a path or fsspec URL."""
    storage = Storage(location)
    if corpus := find_folder(storage):
        return corpus
    _check_description_is_not_lost(storage)
    raise ArcmillError(f"{location} is not an Arcmill corpus: it has no {DESCRIPTION}")


def check_output(storage: Storage) -> None:
    """Refuse a folder whose tables something else wrote, before anything is put there."""
    if find_folder(storage):
        return
    if storage.fs.isfile(storage.root):
        raise UsageError(f"{storage.url} is a file: --out needs a folder")
    _check_description_is_not_lost(storage)
    for table in tables():
        if storage.sizes(table):
            raise UsageError(
                f"{storage.url} holds files in {table}/ but is not an Arcmill corpus: "
                "choose another --out"
            )


def has_lost_description(storage: Storage) -> bool:
    """A new corpus has a manifest before its description, but no table yet."""
    if storage.fs.isfile(storage.root):
        return False
    return any(map(storage.sizes, COPIES)) and any(map(storage.sizes, tables()))


def _check_description_is_not_lost(storage: Storage) -> None:
    if has_lost_description(storage):
        raise DamagedCorpus(storage.url, f"{DESCRIPTION} is missing")
