"""What follows when a run's model is not the one that made the corpus's rows."""

import shlex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.job import IMPORTED, Job
from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.parts import rows_of
from arcmill.corpus.tables.manifest import Manifest
from arcmill.corpus.tables.schema import KEYS_PER_SOURCE
from arcmill.errors import UsageError

CHOICE = "pass --on-model-change keep to leave those rows, or reparse to replace them"


def check_model_change(manifest: Manifest, job: Job) -> list[str]:
    """The choice is asked for once, and not of a shipped model's new release. Gives the notes."""
    models, choice = manifest.documents_by_model(), job.options.on_model_change
    others = models.keys() - job.model_ids - {IMPORTED}
    # A shipped model is pinned by its bare name, and an id is a name and a digest.
    name = job.options.model
    earlier = {
        model
        for model in (*others, *manifest.chosen)
        if model.rpartition("-")[0] == name and manifest.models.get(model, name) == name
    }
    chosen = choice or job.importing or job.model in manifest.chosen or earlier & {*manifest.chosen}
    if others - earlier and not chosen:
        raise UsageError(
            f"{job.out} holds rows of the model {', '.join(sorted(others))}, and this run's is "
            f"{job.model}: {CHOICE}"
        )
    documents = sum(models[model] for model in earlier & others)
    if not documents or job.importing or choice == "reparse":
        return []
    command = shlex.join(["arcmill", "reparse", job.out, "--model", name])
    return [
        f"{documents:,} documents were parsed by another release of the model {name}, and are "
        f"kept as they are; to parse them with this one, run: {command}"
    ]


def keys_of_other_models(ledger: Ledger, job: Job) -> np.ndarray:
    """In order. Imported trees are no model's, and are never parsed again."""
    keys, current = [np.zeros(0, np.int64)], job.model_ids | {IMPORTED}
    for bundle in ledger.manifest.bundles:
        if others := list(bundle.models.keys() - current):
            for batch in rows_of(ledger.storage, bundle, "documents", ["doc_key", "model"]):
                keys.append(batch["doc_key"].filter(pc.is_in(batch["model"], pa.array(others))))
    return np.sort(np.concatenate(keys))


def sources_of_other_models(ledger: Ledger, job: Job) -> set[int]:
    return set(np.unique(keys_of_other_models(ledger, job) // KEYS_PER_SOURCE).tolist())
