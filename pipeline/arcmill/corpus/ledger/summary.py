"""What a run set out to do, and what came of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from arcmill.corpus.ledger.faults import InputFault
from arcmill.corpus.ledger.manifest import Entry
from arcmill.settings import Settings

RUN_FILE = "_arcmill/run.json"
# With no --max-rejects, a run fails past this share of its records, unless the rejects are few.
DEFAULT_REJECTS, _FEW_REJECTS = 0.05, 20
COUNTS = (
    "records",
    "documents",
    "rejects",
    "filtered",
    "sentences",
    "words",
    "misfits",
    "duplicates",
    "deleted",
)


class RunRecord(Settings):
    """The latest run on a corpus."""

    run_id: str
    model: str
    max_rejects: float | None
    files: int
    # The weight of each of its shards, by name.
    shards: dict[str, int]
    # Inputs that could not be read, besides those that the shards' entries name.
    failures: tuple[str, ...]
    started: float
    planned: float
    finished: float | None = None


@dataclass
class Totals:
    """Sums over shards."""

    shards: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    confidence: float = 0

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Totals":
        totals = cls()
        for entry in entries:
            totals.add(entry)
        return totals

    def add(self, entry: Entry) -> None:
        self.shards += 1
        self.counts.update(entry.counts())
        self.reasons.update(entry.reasons)
        self.failures += entry.failures
        self.confidence += entry.confidence
        for stage, seconds in entry.seconds.items():
            self.seconds[stage] = round(self.seconds.get(stage, 0) + seconds, 3)

    def figures(self) -> dict[str, Any]:
        counts = {name: self.counts[name] for name in COUNTS}
        return {"shards": self.shards, **counts, "reasons": dict(self.reasons.most_common())}


@dataclass(frozen=True)
class Summary:
    run: RunRecord
    totals: Totals
    faulty_inputs: tuple[InputFault, ...] = ()

    def figures(self) -> dict[str, Any]:
        seconds = (self.run.finished or self.run.started) - self.run.started
        return {
            "run_id": self.run.run_id,
            "command": "parse",
            "model": self.run.model,
            "model_version": None,
            "started": self.run.started,
            "finished": self.run.finished,
            "files": self.run.files,
            **self.totals.figures(),
            "seconds": round(seconds, 2),
            "words_per_second": round(self.totals.counts["words"] / seconds) if seconds else 0,
            "stage_seconds": self.totals.seconds,
            "mean_confidence": self.totals.confidence / max(self.totals.counts["words"], 1) or None,
            "shares": {},
            "faults": self.faults(),
        }

    def faults(self) -> list[str]:
        """Why the run cannot be called a success, though it has published."""
        faults = []
        if failures := list(dict.fromkeys([*self.run.failures, *self.totals.failures])):
            more = f", and {len(failures) - 1:,} more inputs" if failures[1:] else ""
            faults.append(f"{failures[0]}{more}: run the command again")
        faults += [str(f) for f in self.faulty_inputs if f.since == self.run.started]
        rejects, limit = self.totals.counts["rejects"], self.run.max_rejects
        wanted = rejects + self.totals.counts["documents"]
        if limit is None:
            limit = 1 if rejects <= _FEW_REJECTS and rejects < wanted else DEFAULT_REJECTS
        if rejects > limit * wanted:
            reason = self.totals.reasons.most_common(1)[0][0]
            faults.append(
                f"{rejects:,} of {wanted:,} records were rejected, mostly as {reason}: "
                f"that is more than {100 * limit:g}% (--max-rejects)"
            )
        return faults
