"""How a corpus and its latest run stand. Reads only bookkeeping, and takes no claim."""

import time
from collections import Counter
from typing import Any

from arcmill.corpus.ledger.claim import holder_of
from arcmill.corpus.ledger.faults import open_faults
from arcmill.corpus.ledger.history import read_history
from arcmill.corpus.ledger.manifest import read_entries
from arcmill.corpus.ledger.shards import WORK
from arcmill.corpus.ledger.summary import RUN_FILE, RunRecord, Summary, Totals
from arcmill.corpus.options import STAGES
from arcmill.corpus.tables.folder import CorpusFolder


def corpus_status(corpus: CorpusFolder) -> dict[str, Any]:
    storage = corpus.storage
    record = storage.load(RUN_FILE, RunRecord)
    planned = record.shards if record else {}
    whole, latest, weight = Totals(), Totals(), 0
    models: Counter[str] = Counter()
    files: set[int] = set()
    for entry in read_entries(storage):
        whole.add(entry)
        models[entry.model] += entry.parts["documents"].rows
        files.update(piece.source.number for piece in entry.pieces)
        if entry.name in planned:
            latest.add(entry)
            weight += planned[entry.name]
    status = {"files": len(files), **whole.figures(), "models": dict(models)}
    status["faulty_inputs"] = [fault.model_dump() for fault in open_faults(storage)]
    status["runs"] = read_history(storage)
    holder = holder_of(storage)
    if record is None or (holder and holder.run_id != record.run_id):
        return {"state": "planning" if holder else "interrupted", **status, "run": None}

    state = "finished" if record.finished else "running" if holder else "interrupted"
    timed = record.model_copy(update={"finished": time.time()}) if state == "running" else record
    summary = Summary(timed, latest)
    share = weight / sum(planned.values()) if planned else 1.0
    stored = Counter(name.partition(".")[2] for name in storage.sizes(WORK))
    run = {
        "run_id": record.run_id,
        **summary.figures(),
        "planned_shards": len(planned),
        "done": round(share, 4),
        "staged_shards": {stage: stored[f"{stage}.json"] for stage in STAGES[:-1]},
        "faults": summary.faults(),
    }
    if state == "running" and share:
        run["seconds_left"] = round((time.time() - record.planned) * (1 - share) / share)
    return {"state": state, **status, "run": run}
