"""Makes bookkeeping anew that is lost in both of its copies, as far as the tables tell it."""

from arcmill.corpus.inputs.reader import format_of
from arcmill.corpus.inputs.sources import KEYS_PER_SOURCE, Source
from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.lists import sound_copy
from arcmill.corpus.ledger.parts import reject_sources, rows_of
from arcmill.corpus.ledger.register import Origin, Register
from arcmill.corpus.tables.manifest import read_manifest
from arcmill.errors import ArcmillError
from arcmill.storage.folders import Storage


def recover_register(storage: Storage, claim: int) -> bool:
    """Says whether it was lost. The next parse then reads each source again, and keeps its keys."""
    edition, manifest = read_manifest(storage)
    lists = dict(manifest.lists)
    try:
        sound_copy(storage, lists.pop("sources"))
    except KeyError:
        return False
    except ArcmillError:
        ledger = Ledger(storage, claim, edition, manifest.model_copy(update={"lists": lists}))
        for bundle in manifest.bundles:
            for rows in rows_of(storage, bundle, "documents", ["doc_key", "source"]):
                for key, path in zip(*rows.to_pydict().values(), strict=True):
                    _count(ledger.register, "documents", path, *divmod(key, KEYS_PER_SOURCE))
            batches = rows_of(storage, bundle, "rejects", ["source"])
            paths = (path for rows in batches for path in rows["source"].to_pylist())
            for number, path in zip(reject_sources(bundle).tolist(), paths, strict=True):
                _count(ledger.register, "rejects", path, number)
        ledger.write([], [], {}, {})
        return True
    return False


def _count(register: Register, fate: str, path: str, number: int, serial: int = 0) -> None:
    while len(register) < number:
        register.add(Source("", "text", 0, ""))
    origin = register[number]
    if not origin.path:
        kind = format_of(path) or "text"
        origin = Origin(number, path, kind, 0, "", "whole", stale=True, in_place=False)
    counts = {name: getattr(origin, name) + 1 for name in (fate, "records")}
    register.put(origin.counting(counts)._replace(top=max(origin.top, serial)))
