"""A corpus's bookkeeping and status, for readers. It takes no claim."""

import time
from collections import Counter
from typing import Any, NamedTuple

from arcmill.corpus.format.claim import holder_of
from arcmill.corpus.format.faults import open_faults
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.corpus.format.manifest import (
    Edition,
    Manifest,
    latest_edition,
    read_description,
    read_list,
    read_manifest,
)
from arcmill.corpus.format.runs import RunRecord, Summary, Totals, read_history
from arcmill.corpus.format.shards import WORK
from arcmill.corpus.format.sources import REGISTER, Register
from arcmill.corpus.format.version_1 import read_old_state
from arcmill.corpus.options import STAGES
from arcmill.errors import ArcmillError
from arcmill.storage.folders import Storage


class CorpusState(NamedTuple):
    manifest: Manifest
    register: Register
    # None in format 1, whose register does not count each source's rows.
    edition: Edition | None
    faults: list[str]

    @property
    def totals(self) -> Totals:
        return Totals.of_corpus(self.manifest.bundles, self.register.totals())


def read_state(storage: Storage) -> CorpusState:
    while (description := read_description(storage)) and description.version == 1:
        old = read_old_state(storage)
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
            return CorpusState(manifest, old.register, None, old.faults)
    while True:
        edition, manifest = read_manifest(storage)
        try:
            register = Register(read_list(storage, manifest, "sources", REGISTER))
            return CorpusState(manifest, register, edition, [])
        except ArcmillError:
            # A writer may have replaced the list since.
            if latest_edition(storage) == edition:
                raise


def corpus_status(corpus: CorpusFolder) -> dict[str, Any]:
    storage = corpus.storage
    stored = read_state(storage)
    status = {
        "files": stored.register.count_with_rows(),
        **stored.totals.figures(),
        "models": dict(stored.manifest.documents_by_model()),
        "faulty_inputs": [fault.model_dump() for fault in open_faults(storage)],
        "runs": read_history(storage),
    }
    record, holder = RunRecord.of(stored.manifest), holder_of(storage)
    if record is None or (holder and holder.run_id != record.run_id):
        return {"state": "planning" if holder else "interrupted", **status, "run": None}

    state = "finished" if record.finished else "running" if holder else "interrupted"
    timed = record.model_copy(update={"finished": time.time()}) if state == "running" else record
    share = record.done_weight / record.planned_weight if record.planned_weight else 1.0
    staged = Counter(name.partition(".")[2] for name in storage.sizes(WORK))
    run = {
        **Summary(timed).figures(),
        "planned_shards": record.planned_shards,
        "done": round(share, 4),
        "staged_shards": {stage: staged[f"{stage}.json"] for stage in STAGES[:-1]},
    }
    if state == "running" and share:
        run["seconds_left"] = round((time.time() - record.planned) * (1 - share) / share)
    return {"state": state, **status, "run": run}
