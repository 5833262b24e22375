"""How a corpus and its latest run stand. Reads only bookkeeping, and takes no claim."""

import time
from collections import Counter
from typing import Any

from arcmill.corpus.ledger.books import read_books
from arcmill.corpus.ledger.claim import holder_of
from arcmill.corpus.ledger.faults import open_faults
from arcmill.corpus.ledger.history import read_history
from arcmill.corpus.ledger.shards import WORK
from arcmill.corpus.ledger.summary import RunRecord, Summary
from arcmill.corpus.options import STAGES
from arcmill.corpus.tables.folder import CorpusFolder


def corpus_status(corpus: CorpusFolder) -> dict[str, Any]:
    storage = corpus.storage
    books = read_books(storage)
    status = {
        "files": books.register.count_with_rows(),
        **books.totals.figures(),
        "models": dict(books.manifest.documents_by_model()),
        "faulty_inputs": [fault.model_dump() for fault in open_faults(storage)],
        "runs": read_history(storage),
    }
    record, holder = RunRecord.of(books.manifest), holder_of(storage)
    if record is None or (holder and holder.run_id != record.run_id):
        return {"state": "planning" if holder else "interrupted", **status, "run": None}

    state = "finished" if record.finished else "running" if holder else "interrupted"
    timed = record.model_copy(update={"finished": time.time()}) if state == "running" else record
    share = record.done_weight / record.planned_weight if record.planned_weight else 1.0
    stored = Counter(name.partition(".")[2] for name in storage.sizes(WORK))
    run = {
        **Summary(timed).figures(),
        "planned_shards": record.planned_shards,
        "done": round(share, 4),
        "staged_shards": {stage: stored[f"{stage}.json"] for stage in STAGES[:-1]},
    }
    if state == "running" and share:
        run["seconds_left"] = round((time.time() - record.planned) * (1 - share) / share)
    return {"state": state, **status, "run": run}
