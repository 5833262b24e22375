"""Which files are a corpus. Each change writes a new manifest, and the latest one counts.

A manifest and the lists that it names are stored twice, so that the loss of one file costs nothing.
"""

import hashlib
import io
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import AliasChoices, Field

from arcmill.corpus.format.tables import tables
from arcmill.errors import ArcmillError
from arcmill.settings import Settings
from arcmill.storage.folders import Storage
from arcmill.text.options import Newlines
from arcmill.versions import CORPUS_FORMAT

COPIES = ("_arcmill/ledger", "_arcmill/spare")
# Parts that replace others wait here, so that a reader who globs never finds both.
STAGED = "_arcmill/staged"
# The file of a table that has no part, which gives it a schema.
PLACEHOLDER = "empty"
PART_NAME = re.compile(r"\d{9}-\d{7,}-[0-9a-f]{10}")
_MANIFEST_NAME = re.compile(r"manifest-(\d+)-(\d+)-(\d+)\.json")
_LOOKS = 3


class DamagedCorpus(ArcmillError):
    def __init__(self, url: str, fault: str) -> None:
        super().__init__(url, fault)

    def __str__(self) -> str:
        return "{} is damaged: {}; run arcmill verify --repair".format(*self.args)


class StoredPart(NamedTuple):
    name: str
    rows: int
    size: int
    sha256: str


# What a bundle says of its rejects, when it has none.
OF_REJECTS: tuple[tuple[str, Any], ...] = (("reasons", {}), ("rejected", ()), ("waiting", ()))


class Bundle(Settings):
    """Parts that hold every row of some documents and rejects. A table with no row has none."""

    parts: dict[str, StoredPart]
    # The least and the greatest `doc_key`, and whether the rows are in the order of their keys.
    keys: tuple[int, int] = (0, 0)
    ordered: bool = True
    # Documents by model, and rejects by reason.
    models: dict[str, int] = Field(default_factory=dict)
    reasons: dict[str, int] = Field(default_factory=dict)
    # A source's number and a count for each run of rows in `rejects`, whose paths may be stale.
    rejected: tuple[tuple[int, int], ...] = ()
    # The languages of the rejects that wait for a model.
    waiting: tuple[str, ...] = ()

    def rows(self, table: str) -> int:
        return self.parts[table].rows if table in self.parts else 0

    def file(self, table: str) -> str:
        return part_file(table, self.parts[table].name)

    def without_rejects(self) -> "Bundle":
        parts = {table: part for table, part in self.parts.items() if table != "rejects"}
        return self.model_copy(update={"parts": parts, **dict(OF_REJECTS)})


class Remembered(Settings):
    """What the latest run of one command was given, or had from the run before."""

    options: dict[str, Any] = Field(default_factory=dict)
    # The formats, by their files' names, that --format was given in place of.
    overruled: tuple[str, ...] = ()


class Manifest(Settings):
    # The type name of each kept column, and all the columns that `documents` is stored with.
    kept: dict[str, str]
    columns: tuple[str, ...]
    # The tables that it has for all of its documents, and each TABLE.COLUMN that was added to them.
    tables: tuple[str, ...] = ("arcs", "sentences", "entities", "edges", "rejects", "documents")
    added_columns: tuple[str, ...] = ()
    bundles: tuple[Bundle, ...] = ()
    # The files of `ledger.register` and `ledger.deleted`.
    lists: dict[str, StoredPart] = Field(default_factory=dict)
    # The options that decide rows, by their digest; and where each model was found, by its id.
    options_by_id: dict[str, dict[str, Any]] = Field(
        default_factory=dict, validation_alias=AliasChoices("options_by_id", "readings")
    )
    models: dict[str, str] = Field(default_factory=dict)
    # For each language, the name and the id of its model in the latest run that chose by language.
    routes: dict[str, tuple[str, str]] = Field(default_factory=dict)
    # The model of the last parse, and that of a reparse since. Neither needs --on-model-change.
    chosen: tuple[str, ...] = ()
    # By command: `parse` or `import`.
    remembered: dict[str, Remembered] = Field(default_factory=dict)
    # What a line break means where neither an option nor the format says. Before format 3, a space.
    newlines: Newlines = "space"
    # Whether no two documents have one text.
    deduplicated: bool = False
    # Whether some `text_hash` is a loose one.
    loose: bool = False
    # The number of the latest finished change in the change log, and the files of the next so far.
    change: int = 0
    change_files: int = 0
    # The latest run: a `ledger.summary.RunRecord`.
    run: dict[str, Any] | None = None

    def documents_by_model(self) -> Counter[str]:
        return sum((Counter(bundle.models) for bundle in self.bundles), Counter[str]())

    def parts(self) -> Iterator[tuple[str, StoredPart]]:
        """Each with its table, in the order in which they may appear."""
        for bundle in self.bundles:
            yield from ((table, bundle.parts[table]) for table in tables() if table in bundle.parts)


class Edition(NamedTuple):
    """Orders the manifests. All of a writer's come after all of those who held the claim before."""

    epoch: int = 0
    claim: int = 0
    commit: int = 0

    @property
    def file(self) -> str:
        return "manifest-{}-{}-{}.json".format(*self)


def part_file(table: str, name: str) -> str:
    return f"{table}/{name}.parquet"


def staged_file(table: str, name: str) -> str:
    return f"{STAGED}/{name}.{table}"


def latest_edition(storage: Storage) -> Edition:
    found = (_MANIFEST_NAME.fullmatch(name) for copy in COPIES for name in storage.sizes(copy))
    return max((Edition(*map(int, name.groups())) for name in found if name), default=Edition())


def read_manifest(storage: Storage) -> tuple[Edition, Manifest]:
    tried: list[Edition] = []
    # A writer may replace it between the listing and the reading.
    while tried.count(edition := latest_edition(storage)) < _LOOKS:
        tried.append(edition)
        failures = []
        for copy in COPIES:
            try:
                if manifest := storage.load(f"{copy}/{edition.file}", Manifest):
                    return edition, manifest
            except OSError as error:
                failures.append(error)
    if failures:
        raise failures[0]
    raise ArcmillError(
        f"{storage.url} has lost its manifest, in both {' and '.join(COPIES)}: restore one of "
        "them from a backup. The tables can still be read as plain Parquet"
    )


DESCRIPTION = "_arcmill/corpus.json"


class CorpusDescription(NamedTuple):
    version: int
    # The kept columns of format 1. Later they are in the manifest, and change with it.
    kept: dict[str, str]


def read_description(storage: Storage) -> CorpusDescription | None:
    if (stored := storage.read_json(DESCRIPTION)) is None:
        return None
    kept = CORPUS_FORMAT.upgraded(stored, storage.url).get("kept", {})
    return CorpusDescription(stored["format_version"], kept)


def write_description(storage: Storage) -> None:
    storage.write_json(DESCRIPTION, CORPUS_FORMAT.stamp)


def read_list(storage: Storage, manifest: Manifest, kind: str, schema: pa.Schema) -> pa.Table:
    if (stored := manifest.lists.get(kind)) is None:
        return pa.Table.from_batches([], schema)
    return stored_rows(storage, stored, schema)


def stored_rows(storage: Storage, stored: StoredPart, schema: pa.Schema) -> pa.Table:
    with pq.ParquetFile(pa.BufferReader(sound_copy(storage, stored))) as file:
        # By place: a format may have other names for its columns, fewer of them, or more.
        rows = file.read(file.schema_arrow.names[: len(schema)], use_threads=False)
        return rows.rename_columns(schema.names[: rows.num_columns])


def sound_copy(storage: Storage, stored: StoredPart) -> bytes:
    for copy in COPIES:
        content = storage.read_bytes(f"{copy}/{stored.name}")
        if content is not None and hashlib.sha256(content).hexdigest() == stored.sha256:
            return content
    fault = f"{stored.name} is lost, in both {' and '.join(COPIES)}"
    if stored.name.startswith("sources"):
        raise DamagedCorpus(storage.url, fault)
    raise ArcmillError(f"{storage.url}: {fault}: restore one of them from a backup")


def write_list(storage: Storage, kind: str, rows: pa.Table) -> StoredPart:
    file, name = io.BytesIO(), f"{kind}-{uuid.uuid4().hex[:10]}.parquet"
    pq.write_table(rows, file, compression="zstd", use_dictionary=False, write_statistics=False)
    for copy in COPIES:
        storage.write(f"{copy}/{name}", file)
    content = file.getbuffer()
    return StoredPart(name, len(rows), len(content), hashlib.sha256(content).hexdigest())
