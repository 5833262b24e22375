"""A run's record and summary, and the history of a corpus's runs."""

import gzip
import io
import json
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from arcmill.corpus.format.faults import InputFault
from arcmill.corpus.format.manifest import Bundle, Manifest
from arcmill.languages.shares import language_shares
from arcmill.models.routes import UNSUPPORTED
from arcmill.settings import Settings
from arcmill.storage.folders import Storage

# With no --max-rejects, a run fails past the first share of its records; or past the second, if
# the rejects are few.
DEFAULT_REJECTS, _OF_FEW, _FEW_REJECTS = 0.05, 0.5, 20
COUNTS = (
    *("records", "documents", "rejects", "filtered", "duplicates", "deleted", "lost"),
    *("sentences", "words", "misfits", "removed"),
)
_NAMED_FAULTS, _NAMED_LANGUAGES = 3, 5
UNPARSED_FIGURE = "unparsed_paragraphs"

Command = Literal["parse", "import", "reparse"]


class Totals(Settings):
    """Sums over shards."""

    shards: int = 0
    counts: dict[str, int] = Field(default_factory=dict)
    reasons: dict[str, int] = Field(default_factory=dict)
    # By language: the documents, and the records and the paragraphs that found no model.
    languages: dict[str, int] = Field(default_factory=dict)
    unsupported: dict[str, int] = Field(default_factory=dict)
    unparsed: dict[str, int] = Field(default_factory=dict)
    # The workers' time by stage, and the sum of the words' confidence.
    seconds: dict[str, float] = Field(default_factory=dict)
    confidence: float = 0

    @classmethod
    def of_corpus(cls, bundles: Iterable[Bundle], tallies: Mapping[str, int]) -> "Totals":
        shards, counts, reasons = 0, Counter[str](), Counter[str]()
        for bundle in bundles:
            shards += 1
            counts.update(row_counts(bundle))
            reasons.update(bundle.reasons)
        rows = {name: counts[name] for name in ("documents", "rejects", "sentences", "words")}
        return cls(shards=shards, counts={**tallies, **rows}, reasons=dict(reasons))

    def __add__(self, other: "Totals") -> "Totals":
        def summed(ours: Any, theirs: Any) -> Any:
            if not isinstance(ours, dict):
                return ours + theirs
            return {key: ours.get(key, 0) + theirs.get(key, 0) for key in ours | theirs}

        return self.model_copy(update={k: summed(v, getattr(other, k)) for k, v in self})

    def count(self, name: str) -> int:
        return self.counts.get(name, 0)

    def figures(self) -> dict[str, Any]:
        counts = {name: self.count(name) for name in COUNTS}
        reasons = dict(Counter(self.reasons).most_common())
        return {"shards": self.shards, **counts, "reasons": reasons}


def row_counts(bundle: Bundle) -> dict[str, int]:
    return {
        "words" if table == "arcs" else table: part.rows for table, part in bundle.parts.items()
    }


class RunRecord(Settings):
    """The latest run on a corpus. It is part of the manifest, and so always agrees with it."""

    run_id: str
    command: Command
    model: str
    # The model as it was named, and pinned.
    model_name: str
    language: str | None = None
    max_rejects: float | None = None
    files: int = 0
    # Files that were recognised, and so not parsed.
    moved: int = 0
    copies: int = 0
    planned_shards: int = 0
    planned_weight: int = 0
    # The shards that need no more work, while the run lasts.
    done: tuple[str, ...] = ()
    done_weight: int = 0
    totals: Totals = Totals()
    faults: tuple[InputFault, ...] = ()
    # One reject's source and detail.
    first_reject: str = ""
    # What was said as the run began, and what is said as it ends.
    notes: tuple[str, ...] = ()
    closing_notes: tuple[str, ...] = ()
    # Doubts about --keep by column, which its first value ends; about --where, under "".
    doubts: dict[str, str] = Field(default_factory=dict)
    # The parts a table that its compaction merged.
    compacted: int = 0
    # The number of what it added and removed in the change log, if it did either.
    change: int | None = None
    started: float
    planned: float
    # When it last published, and when it ended.
    updated: float = 0
    finished: float | None = None

    @classmethod
    def of(cls, manifest: Manifest) -> "RunRecord | None":
        return cls.stored(manifest.run) if manifest.run else None

    def counting(self, **counts: int) -> "RunRecord":
        return self.model_copy(update={"totals": self.totals + Totals(counts=counts)})


@dataclass(frozen=True)
class Summary:
    run: RunRecord
    # Those that are open, of this run or an earlier one.
    faulty_inputs: tuple[InputFault, ...] = ()

    @property
    def totals(self) -> Totals:
        return self.run.totals

    def figures(self) -> dict[str, Any]:
        run, totals, words = self.run, self.totals, self.totals.count("words")
        seconds = max((run.finished or run.updated) - run.started, 0)
        shares = {code: round(s, 4) for code, s in language_shares(totals.languages).items()}
        return {
            "run_id": run.run_id,
            "command": run.command,
            "model": run.model,
            "model_version": registry_version(run.model_name),
            "started": run.started,
            "finished": run.finished or run.updated,
            "files": run.files,
            "moved": run.moved,
            "copies": run.copies,
            **totals.figures(),
            "unchanged": totals.count("unchanged"),
            UNPARSED_FIGURE: sum(totals.unparsed.values()),
            "compacted": run.compacted,
            "change": run.change,
            "seconds": round(seconds, 2),
            "words_per_second": round(words / seconds) if seconds else 0,
            "stage_seconds": {stage: round(spent, 3) for stage, spent in totals.seconds.items()},
            "mean_confidence": round(totals.confidence / words, 4) if totals.confidence else None,
            "shares": {"language": shares} if shares else {},
            "faults": self.faults(),
        }

    def faults(self) -> list[str]:
        """Why the run cannot be called a success, though it has published."""
        faults = [str(fault) for fault in self.run.faults[:_NAMED_FAULTS]]
        if more := len(self.run.faults) - len(faults):
            faults.append(f"{more:,} more inputs are at fault: arcmill status lists them")
        if (limit := self._limit_passed()) is not None:
            faults.append(f"{self._rejects()}; that is more than {100 * limit:g}% (--max-rejects)")
        return faults

    def closing_notes(self) -> list[str]:
        """What the user should know of a run, short of its faults."""
        notes = list(self.run.closing_notes)
        if self._faulty and self._limit_passed() is None:
            notes.append(self._rejects())
        if self.totals.reasons.get(UNSUPPORTED):
            notes.append(self._unsupported())
        if unparsed := self.totals.unparsed:
            notes.append(
                f"{sum(unparsed.values()):,} paragraphs are in a language that has no model "
                f"({_commonest(unparsed)}), and are kept as sentences with no words: "
                "arcmill reparse with --model-for LANGUAGE=MODEL parses them"
            )
        own = {fault.source for fault in self.run.faults}
        if earlier := [fault for fault in self.faulty_inputs if fault.source not in own]:
            more = f", and {len(earlier) - 1:,} more" if earlier[1:] else ""
            notes.append(f"from an earlier run, until mended or acknowledged: {earlier[0]}{more}")
        return notes

    @property
    def _faulty(self) -> Counter[str]:
        """The rejects by reason. A record in a language that has no model is sound."""
        return Counter({r: count for r, count in self.totals.reasons.items() if r != UNSUPPORTED})

    def _wanted(self) -> int:
        fates = ("rejects", "documents", "duplicates", "deleted", "unchanged")
        return sum(map(self.totals.count, fates))

    def _unsupported(self) -> str:
        return (
            f"{self.totals.reasons[UNSUPPORTED]:,} records are in a language that has no model "
            f"({_commonest(self.totals.unsupported)}): "
            "a run with --model-for LANGUAGE=MODEL parses them"
        )

    def _limit_passed(self) -> float | None:
        rejects, limit = self._faulty.total(), self.run.max_rejects
        if limit is None:
            limit = _OF_FEW if rejects <= _FEW_REJECTS else DEFAULT_REJECTS
        return limit if rejects > limit * self._wanted() else None

    def _rejects(self) -> str:
        [(reason, _)] = self._faulty.most_common(1)
        return (
            f"{self._faulty.total():,} of {self._wanted():,} records were rejected, "
            f"mostly as {reason} (one is in {self.run.first_reject})"
        )


def _commonest(languages: Mapping[str, int]) -> str:
    commonest = Counter(languages).most_common(_NAMED_LANGUAGES)
    return ", ".join(f"{code} {count:,}" for code, count in commonest)


def registry_version(model_name: str) -> str | None:
    return model_name if model_name.startswith("models:/") else None


HISTORY_FILE = "_arcmill/runs.jsonl.gz"
# Six weeks of hourly runs. Older documents still name their run and its time.
_MOST_RUNS = 1000


def read_history(storage: Storage) -> list[dict[str, Any]]:
    """What `--json` printed for each run that did or lost something, the oldest first."""
    return [
        {"removed": 0, "unchanged": 0, "change": None} | json.loads(line)
        for line in _lines(storage)[0]
    ]


def history_is_whole(storage: Storage) -> bool:
    return _lines(storage)[1]


def record_run(storage: Storage, figures: Mapping[str, Any]) -> None:
    """A run that is recorded again, as after a kill, stands once."""
    lines = _lines(storage)[0]
    if lines and json.loads(lines[-1])["started"] == figures["started"]:
        lines.pop()
    _write(storage, [*lines, _line(figures)])


def mend_history(storage: Storage) -> None:
    _write(storage, _lines(storage)[0])


def edit_history(storage: Storage, edit: Callable[[str], str]) -> None:
    """Rewrite each run's faults, the only figures that name files and quote records."""
    runs = read_history(storage)
    edited = [run | {"faults": list(map(edit, run["faults"]))} for run in runs]
    if edited != runs:
        _write(storage, list(map(_line, edited)))


def _line(figures: Mapping[str, Any]) -> bytes:
    return json.dumps(figures, separators=(",", ":")).encode()


def _write(storage: Storage, lines: list[bytes]) -> None:
    content = b"".join(line + b"\n" for line in lines[-_MOST_RUNS:])
    storage.write(HISTORY_FILE, io.BytesIO(gzip.compress(content, 3, mtime=0)))


def _lines(storage: Storage) -> tuple[list[bytes], bool]:
    """Those that can be read, and whether that is all. Damage here must not stop a run."""
    if (packed := storage.read_bytes(HISTORY_FILE)) is None:
        return [], True
    unpacker = zlib.decompressobj(wbits=31)
    try:
        return unpacker.decompress(packed).split(b"\n")[:-1], unpacker.eof
    except zlib.error:
        return [], False
