"""A corpus opened for writing, by the process that holds its claim.

A change is committed when the manifest is written. Parts that only add rows are in the tables
before that. Parts that replace others are staged, and moved in after it. So a reader who follows
the manifest sees one state or the next, and one who globs never sees a row twice.
"""

import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from arcmill.corpus.format.change_log import (
    KEPT_CHANGES,
    Entry,
    change_file,
    forget_change,
    write_entries,
)
from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.manifest import (
    COPIES,
    PART_NAME,
    PLACEHOLDER,
    STAGED,
    Bundle,
    DamagedCorpus,
    Edition,
    Manifest,
    part_file,
    read_list,
    staged_file,
    write_list,
)
from arcmill.corpus.format.parts import Draft, read_batches
from arcmill.corpus.format.sources import REGISTER, Register
from arcmill.corpus.format.tables import table_schemas, tables
from arcmill.inputs.sources import KEYS_PER_SOURCE
from arcmill.storage.folders import Storage


class Ledger:
    def __init__(self, storage: Storage, claim: int, edition: Edition, manifest: Manifest) -> None:
        self.storage, self.claim, self.manifest = storage, claim, manifest
        self.register = Register(read_list(storage, manifest, "sources", REGISTER))
        self._edition, self._own = edition, Edition(edition.epoch + 1, claim)
        self._placeholders: set[str] = set()

    def commit(
        self,
        added: Iterable[Bundle] = (),
        removed: Iterable[Bundle] = (),
        *,
        staged: bool = True,
        lists: Mapping[str, pa.Table] | None = None,
        logged: Iterable[Entry] = (),
        last: bool = False,
        **changes: Any,
    ) -> None:
        """Make one change, with all that was put in the register. `changes` are the manifest's.

        `logged` goes into the change log, whose change a command's `last` commit finishes.
        """
        storage, before, earlier = self.storage, self.manifest, self._edition
        added, removed = list(added), list(removed)
        self.write(added, removed, lists or {}, changes | self._log(logged, last))
        check_claim(storage, self.claim)
        leaving, coming = _parts(removed), _parts(added)
        if before.columns != self.manifest.columns or before.kept != self.manifest.kept:
            self._remove_placeholder("documents")
        if (before.tables, before.added_columns) != (
            self.manifest.tables,
            self.manifest.added_columns,
        ):
            self._remove_placeholders()
        storage.remove(part_file(*part) for part in reversed(leaving) if part not in coming)
        for part in coming if staged else ():
            if part not in leaving:
                storage.move(staged_file(*part), part_file(*part))
        self._set_placeholders()
        outdated = _bookkeeping(earlier, before) - _bookkeeping(self._edition, self.manifest)
        storage.remove(sorted(outdated))

    def _log(self, entries: Iterable[Entry], last: bool) -> dict[str, int]:
        """A file whose commit never came is overwritten by the next, or removed by the last."""
        storage, number, files = self.storage, self.manifest.change + 1, self.manifest.change_files
        if entries or (last and files):
            check_claim(storage, self.claim)
            files += write_entries(storage, change_file(number, files), entries)
        if not (last and files):
            return {"change_files": files}
        storage.remove([change_file(number, files)])
        if number > KEPT_CHANGES:
            forget_change(storage, number - KEPT_CHANGES)
        return {"change": number, "change_files": 0}

    def write(
        self,
        added: list[Bundle],
        removed: list[Bundle],
        lists: Mapping[str, pa.Table],
        changes: Mapping[str, Any],
    ) -> None:
        """The first half of `commit`, which leaves the tables as they are."""
        storage, gone = self.storage, set(map(id, removed))
        check_claim(storage, self.claim)
        if self.register.unsaved:
            lists = {**lists, "sources": self.register.stored()}
        stored = {kind: write_list(storage, kind, rows) for kind, rows in lists.items()}
        bundles = [b for b in self.manifest.bundles if id(b) not in gone]
        bundles += (bundle for bundle in added if bundle.parts)
        bundles.sort(key=lambda bundle: bundle.keys)
        manifest = self.manifest.model_copy(
            update={**changes, "bundles": tuple(bundles), "lists": self.manifest.lists | stored}
        )
        self._own = self._own._replace(commit=self._own.commit + 1)
        content = io.BytesIO(json.dumps(manifest.model_dump(), separators=(",", ":")).encode())
        for copy in COPIES:
            storage.write(f"{copy}/{self._own.file}", content)
        self.manifest, self._edition, self.register.unsaved = manifest, self._own, False

    def settle(self, *, repairing: bool = False) -> None:
        """Make the folder what the manifest says, whatever a killed command left.

        No worker may be writing. A file that someone else put in a table is theirs, and stays.
        """
        storage = self.storage
        present = {f"{f}/{name}": size for f in tables() for name, size in storage.sizes(f).items()}
        waiting = {f"{STAGED}/{name}" for name in storage.sizes(STAGED)}
        stored = {f"{copy}/{name}" for copy in COPIES for name in storage.sizes(copy)}
        self._placeholders = {t for t in tables() if present.pop(part_file(t, PLACEHOLDER), 0)}
        arriving = []
        for table, part in self.manifest.parts():
            name = part_file(table, part.name)
            size = present.pop(name, None)
            if size is None and staged_file(table, part.name) in waiting:
                arriving.append((table, part.name))
            elif size != part.size and not repairing:
                fault = "is missing" if size is None else "is not the file that was published"
                raise DamagedCorpus(storage.url, f"{name} {fault}")
        strays = [name for name in reversed(present) if is_own_part(name)]
        outdated = stored - _bookkeeping(self._edition, self.manifest)
        if strays or arriving or outdated:
            # A later manifest comes first: an earlier holder may yet write one that names these.
            self._retire_keys(name for name in strays if name.startswith("documents/"))
            outdated |= _bookkeeping(self._edition, self.manifest)
            self.write([], [], {}, {})
            check_claim(storage, self.claim)
            # The command that was killed may have changed the columns.
            self._remove_placeholders()
            storage.remove(strays)
            for arrival in arriving:
                storage.move(staged_file(*arrival), part_file(*arrival))
            storage.remove(sorted(outdated - _bookkeeping(self._edition, self.manifest)))
        self._set_placeholders()

    def _retire_keys(self, files: Iterable[str]) -> None:
        """A reader who globs may have seen these documents, so their keys are never another's."""
        for file in files:
            try:
                batches = list(read_batches(self.storage, file, ["doc_key"]))
            except (DamagedCorpus, FileNotFoundError):
                continue
            for batch in batches:
                keys = batch["doc_key"].to_pylist()
                for number, top in dict(divmod(key, KEYS_PER_SOURCE) for key in keys).items():
                    if 0 < number <= len(self.register) and self.register[number].top < top:
                        self.register.put(self.register[number]._replace(top=top))

    def _set_placeholders(self) -> None:
        filled = set().union(*(bundle.parts for bundle in self.manifest.bundles))
        for table, schema in table_schemas(self.manifest.kept).items():
            empty = table in self.manifest.tables and table not in filled
            if not empty and table in self._placeholders:
                self._remove_placeholder(table)
            elif empty and table not in self._placeholders:
                with Draft(schema) as draft:
                    draft.put(self.storage, part_file(table, PLACEHOLDER))
                self._placeholders.add(table)

    def _remove_placeholders(self) -> None:
        for table in tuple(self._placeholders):
            self._remove_placeholder(table)

    def _remove_placeholder(self, table: str) -> None:
        self.storage.remove([part_file(table, PLACEHOLDER)])
        self._placeholders.discard(table)


def is_own_part(file: str) -> bool:
    stem, _, suffix = file.partition("/")[2].partition(".")
    return suffix == "parquet" and bool(PART_NAME.fullmatch(stem))


def _parts(bundles: list[Bundle]) -> dict[tuple[str, str], None]:
    """Table and name. The parts of `documents` come last, so that each finds its rows in place."""
    return {(t, b.parts[t].name): None for t in tables() for b in bundles if t in b.parts}


def _bookkeeping(edition: Edition, manifest: Manifest) -> set[str]:
    names = [edition.file, *(stored.name for stored in manifest.lists.values())]
    return {f"{copy}/{name}" for copy in COPIES for name in names}
