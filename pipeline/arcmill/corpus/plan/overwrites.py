"""Keeps a source's rows when its file has lost many documents, unless the run says otherwise."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np

from arcmill.corpus.format.faults import InputFault, known_faults, open_faults, update_faults
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.parts import rows_of
from arcmill.corpus.format.rewriting import bundles_holding
from arcmill.corpus.job import Job
from arcmill.corpus.plan.changes import SourceChanges
from arcmill.corpus.plan.dedup import is_one_document
from arcmill.inputs.records import Counts, Interpreter
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source, SourceError, shown

# The share of its documents that a file may lose, and of its words if it is one document.
_TOLERATED = 0.1
# In scripts that put no spaces between words, a character.
_WORD = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u9fff]+|\w")
_CHOICE = "restore it, or pass --on-overwrite replace or keep-both"


class OverwriteGuard:
    def __init__(self, ledger: Ledger, job: Job, changes: SourceChanges) -> None:
        self._ledger, self._job = ledger, job
        # The files that this run leaves alone, each with the reason.
        self.held: dict[str, str] = {}
        self.notes: list[str] = []
        self._copied_over: dict[str, str] = {}
        for entry in map(ledger.register.__getitem__, changes.overwritten):
            if entry.state == "obsolete" or not entry.documents:
                continue
            fact = f"holds another source now, and its own {entry.documents:,} documents stay"
            # A move is how logs are rotated: the oldest is gone, and that is no fault.
            if entry.path in changes.copies and not job.options.on_overwrite:
                self._copied_over[entry.path] = f"{fact}: restore it, or acknowledge it"
            else:
                self.notes[:] = [f"{shown(entry.path)} {fact}"]

    def intervenes(self, changes: SourceChanges, leaving: Mapping[int, Counter[str]]) -> bool:
        """Hold back or set aside the sources that would lose too much. Says whether any would."""
        register, choice = self._ledger.register, self._job.options.on_overwrite
        if choice == "replace":
            return False
        files = {piece.source.number: piece.source for piece in changes.pending}
        lost = {
            n: _lost(leaving[n], register[n].documents) for n in changes.edited & leaving.keys()
        }
        tolerated = 0 if choice else _TOLERATED
        victims = {n for n, count in lost.items() if count > tolerated * register[n].documents}
        victims -= self._revised([files[number] for number in victims])
        for entry in map(register.__getitem__, victims):
            if choice:
                register.put(entry._replace(retired=True))
            else:
                self.held[entry.path] = (
                    f"no longer has {lost[entry.number]:,} of its {entry.documents:,} documents, "
                    f"so its rows stay as they were: {_CHOICE}"
                )
        return bool(victims)

    def faults(self, listed: Collection[str]) -> list[InputFault]:
        """Those of this run. A file that was restored comes off the list."""
        storage = self._ledger.storage
        details = {shown(path): detail for path, detail in (self.held | self._copied_over).items()}
        earlier = [fault for fault in known_faults(storage) if fault.kind == "overwritten"]
        if earlier:
            mended = set(map(shown, listed)) - details.keys()
            retired = {shown(entry.path) for entry in self._ledger.register.retired()}
            mended -= set() if self._job.options.on_overwrite else retired
            update_faults(storage, (), lambda fault: fault in earlier and fault.source in mended)
            for fault in set(earlier) - set(open_faults(storage)):
                details.pop(fault.source, None)
        return [InputFault(source=s, kind="overwritten", detail=d) for s, d in details.items()]

    def _revised(self, files: list[Source]) -> set[int]:
        """The files that are one document, and still have nearly all of its words."""
        ledger, revised = self._ledger, set[int]()
        texts = {f.number: f for f in files if is_one_document(f, self._job.options)}
        for bundle in bundles_holding(ledger.manifest, texts):
            stored: dict[int, Counter[str]] = defaultdict(Counter)
            for rows in rows_of(ledger.storage, bundle, "sentences", ["doc_key", "text"]):
                own = np.isin(rows["doc_key"].to_numpy() // KEYS_PER_SOURCE, list(texts))
                for key, text in zip(*rows.filter(own).to_pydict().values(), strict=True):
                    stored[key // KEYS_PER_SOURCE].update(_WORD.findall(text))
            for number, words in stored.items():
                with suppress(SourceError):
                    records = Interpreter(self._job.options).read(texts[number], None, Counts())
                    found = Counter(word for each in records for word in _WORD.findall(each.text))
                    # A slip is one word, however short the text.
                    if found and (words - found).total() <= max(_TOLERATED * words.total(), 1):
                        revised.add(number)
        return revised


def _lost(leaving: Counter[str], documents: int) -> int:
    """An edited record is not lost, unless most are: then the file and its ids were used again."""
    reused = leaving["edited"] > max(1, documents / 2)
    return leaving["lost"] + leaving["edited"] * reused
