"""A corpus's bookkeeping in either format, for those who only look. It takes no claim."""

from typing import NamedTuple

from arcmill.corpus.ledger.lists import read_list
from arcmill.corpus.ledger.register import REGISTER, Register
from arcmill.corpus.ledger.summary import Totals
from arcmill.corpus.tables.description import read_description
from arcmill.corpus.tables.manifest import Edition, Manifest, latest_edition, read_manifest
from arcmill.errors import ArcmillError
from arcmill.storage.folders import Storage


class Books(NamedTuple):
    manifest: Manifest
    register: Register
    # None in format 1, whose register does not count each source's rows.
    edition: Edition | None
    faults: list[str]

    @property
    def totals(self) -> Totals:
        return Totals.of_corpus(self.manifest.bundles, self.register.totals())


def read_books(storage: Storage) -> Books:
    while (description := read_description(storage)) and description.version == 1:
        from arcmill.corpus.ledger.upgrade import read_old_books

        old = read_old_books(storage)
        if read_description(storage) == description:
            bundles = tuple(shard.bundle for shard in old.shards)
            run = old.run.model_dump() if old.run else None
            manifest = Manifest(
                kept=description.kept,
                columns=(),
                bundles=bundles,
                run=run,
                chosen=(old.run.model,) if old.run else (),
            )
            return Books(manifest, old.register, None, old.faults)
    while True:
        edition, manifest = read_manifest(storage)
        try:
            register = Register(read_list(storage, manifest, "sources", REGISTER))
            return Books(manifest, register, edition, [])
        except ArcmillError:
            # A writer may have replaced the list since.
            if latest_edition(storage) == edition:
                raise
