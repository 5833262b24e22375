"""A corpus folder: where its tables lie, and the format that they are in."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from arcmill.errors import ArcmillError, UsageError
from arcmill.formats import CORPUS_FORMAT
from arcmill.storage.folders import Storage, url_of

if TYPE_CHECKING:
    import pyarrow as pa

# The order in which a shard's parts appear. They are removed in the opposite order.
TABLES = ("arcs", "sentences", "entities", "rejects", "documents")
_DESCRIPTION = "_arcmill/corpus.json"


@dataclass(frozen=True)
class CorpusFolder:
    storage: Storage
    # The type name of each kept column of `documents`.
    kept: dict[str, str]

    def parts(self, table: str) -> list[str]:
        """The table's files, as absolute paths or as URLs of `storage.fs`."""
        return [
            url_of(self.storage.fs, self.storage.path(f"{table}/{name}"))
            for name in self.storage.sizes(table)
            if name.endswith(".parquet")
        ]

    def schema(self, table: str) -> "pa.Schema":
        from arcmill.corpus.tables.schema import table_schemas

        return table_schemas(self.kept)[table]


def find_folder(storage: Storage) -> CorpusFolder | None:
    description = storage.read_json(_DESCRIPTION)
    if description is None:
        return None
    return CorpusFolder(storage, CORPUS_FORMAT.upgraded(description, storage.url)["kept"])


def open_folder(location: str | os.PathLike[str]) -> CorpusFolder:
    """The corpus at a path or fsspec URL."""
    corpus = find_folder(Storage(location))
    if corpus is None:
        raise ArcmillError(f"{location} is not an Arcmill corpus: it has no {_DESCRIPTION}")
    return corpus


def check_output(storage: Storage) -> None:
    """Refuse a folder whose tables something else wrote, before anything is put there."""
    if find_folder(storage):
        return
    if storage.fs.isfile(storage.root):
        raise UsageError(f"{storage.url} is a file: --out needs a folder")
    for table in TABLES:
        if storage.sizes(table):
            raise UsageError(
                f"{storage.url} holds files in {table}/ but is not an Arcmill corpus: "
                "choose another --out"
            )


def declare_corpus(storage: Storage, kept: dict[str, str]) -> CorpusFolder:
    storage.write_json(_DESCRIPTION, {**CORPUS_FORMAT.stamp, "kept": kept})
    return CorpusFolder(storage, kept)
