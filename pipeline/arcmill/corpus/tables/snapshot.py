"""One state of a corpus, for a reader: the files of each table, all of one manifest."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from arcmill.corpus.tables.description import read_description
from arcmill.corpus.tables.manifest import (
    PLACEHOLDER,
    STAGED,
    TABLES,
    DamagedCorpus,
    Edition,
    StoredPart,
    latest_edition,
    part_file,
    read_manifest,
    staged_file,
)
from arcmill.storage.folders import Storage, url_of

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class CorpusState:
    kept: dict[str, str]
    # For each bundle, the path or URL of each of its parts, by table.
    bundles: list[dict[str, str]]
    # The columns of `documents` that its files have.
    columns: tuple[str, ...]

    def files(self, table: str) -> list[str]:
        return [bundle[table] for bundle in self.bundles if table in bundle]

    def schema(self, table: str) -> "pa.Schema":
        import pyarrow as pa

        from arcmill.corpus.tables.schema import table_schemas

        schema = table_schemas(self.kept)[table]
        stored = (field for field in schema if table != "documents" or field.name in self.columns)
        return pa.schema(stored, schema.metadata)


def take_snapshot(storage: Storage) -> CorpusState:
    while (description := read_description(storage)) and description.version == 1:
        snapshot = _of_format_1(storage, description.kept)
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
            return CorpusState(manifest.kept, bundles, manifest.columns)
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


def _of_format_1(storage: Storage, kept: dict[str, str]) -> CorpusState:
    """There a shard's parts share their name, and `documents` appeared last."""
    from arcmill.corpus.tables.schema import DOCUMENTS

    listed = {table: storage.sizes(table) for table in reversed(TABLES)}
    bundles = [
        {t: url_of(storage.fs, storage.path(f"{t}/{name}")) for t in TABLES if name in listed[t]}
        for name in listed["documents"]
        if name.endswith(".parquet") and name != f"{PLACEHOLDER}.parquet"
    ]
    for bundle in bundles:
        if lacking := {"arcs", "sentences", "rejects"} - bundle.keys():
            name = bundle["documents"].rpartition("/")[2]
            raise DamagedCorpus(storage.url, f"{min(lacking)}/{name} is missing")
    return CorpusState(kept, bundles, (*DOCUMENTS.names, *kept))
