"""Reads a shard for the plan, which needs the hashes of its records to rule on them."""

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.inputs.sources import SourceError
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.claim import check_claim
from arcmill.corpus.ledger.deleted import SURVEYED
from arcmill.corpus.ledger.draft import Draft
from arcmill.corpus.ledger.faults import InputFault
from arcmill.corpus.ledger.hashes import id_hashes, loose_hashes, name_hashes, text_hashes
from arcmill.corpus.ledger.shards import SURVEY, Shard, work_file
from arcmill.corpus.worker.reading import ShardReader
from arcmill.storage.folders import Storage


def survey(job: Job, shard: Shard, loosely: bool) -> tuple[set[int], list[InputFault]]:
    """Gives the numbers of the sources that it read, and the faults of the others."""
    storage, reader = Storage(job.out), ShardReader(job, shard)
    while True:
        try:
            with Draft(SURVEYED) as draft:
                for batch, _ in reader:
                    records = batch.filter(pc.is_null(batch["reason"]))
                    texts = records["text"]
                    loose = loose_hashes(texts) if loosely else pa.nulls(len(texts), pa.string())
                    hashes = id_hashes(records), text_hashes(texts), loose
                    columns = [records["doc_key"], *hashes, name_hashes(records["doc_id"])]
                    draft.add(pa.record_batch(columns, SURVEYED))
                check_claim(storage, job.claim)
                draft.put(storage, work_file(shard.name, SURVEY))
            return {piece.source.number for piece in reader.read}, reader.failures
        except SourceError as error:
            reader.leave_out(error)
