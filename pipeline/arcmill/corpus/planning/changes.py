"""Compares a run's inputs with what the corpus holds: what is to do, and which old rows must go."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from arcmill.corpus.inputs.sources import Source
from arcmill.corpus.job import IMPORTED, Job
from arcmill.corpus.ledger.manifest import Entry, holdings_of, is_whole
from arcmill.errors import UsageError

_CHOICE = "pass --on-model-change keep to leave those rows, or reparse to replace them"


class Pending(NamedTuple):
    source: Source
    # For a file that is partly published: how it was cut, and the places that are done.
    cut_bytes: int = 0
    published: frozenset[int] = frozenset()


@dataclass
class Changes:
    pending: list[Pending] = field(default_factory=list)
    # By published shard, the paths whose rows it is to lose.
    stale: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def check_same_model(job: Job, entries: Sequence[Entry], last_model: str | None) -> None:
    """The choice is asked for once: after it, the model of the last run is the corpus's."""
    others = {entry.model for entry in entries} - {job.model, IMPORTED}
    chosen = job.options.on_model_change or job.model in (last_model, IMPORTED)
    if others and not chosen:
        raise UsageError(
            f"{job.out} holds rows of the model {', '.join(sorted(others))}, and this run's is "
            f"{job.model}: {_CHOICE}"
        )


def find_changes(job: Job, sources: Sequence[Source], entries: Sequence[Entry]) -> Changes:
    changes, holdings, choice = Changes(), holdings_of(entries), job.options.on_model_change
    reading = job.reading
    for source in sources:
        held = holdings.get(source.path, [])
        pieces = [piece for _, piece in held]
        other_reading = any(entry.reading != reading for entry, _ in held)
        other_model = any(entry.model != job.model for entry, _ in held)
        if any(piece.source != source for piece in pieces):
            stale = True
        elif other_reading and not any(entry.parts["documents"].rows for entry, _ in held):
            # Nothing of worth is lost, as after a first try with the wrong --encoding.
            stale = True
        elif choice is None and (other_reading or (other_model and _imports(job, held[0][0]))):
            raise UsageError(f"{source.path} is in {job.out}, read with other options: {_CHOICE}")
        else:
            # Other options may count records in another way, so a file is not finished with them.
            unfinished = other_reading and not is_whole(pieces)
            stale = unfinished or (choice == "reparse" and (other_reading or other_model))
        if stale or not held:
            changes.pending.append(Pending(source))
            for entry, _ in held:
                changes.stale[entry.name].append(source.path)
        elif not is_whole(pieces):
            places = frozenset(piece.place for piece in pieces)
            changes.pending.append(Pending(source, pieces[0].cut_bytes, places))
    return changes


def _imports(job: Job, entry: Entry) -> bool:
    return IMPORTED in (job.model, entry.model)
