"""What follows when a run's model is not the one that made the corpus's rows."""

import shlex
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Bundle, Manifest
from arcmill.corpus.format.parts import awaited_languages, reject_sources, rows_of
from arcmill.corpus.format.runs import UNPARSED_FIGURE, read_history
from arcmill.corpus.format.tables import SENTENCES, columns_of, in_schema, provenance_columns
from arcmill.corpus.job import IMPORTED, Job
from arcmill.errors import UsageError
from arcmill.inputs.sources import KEYS_PER_SOURCE
from arcmill.languages.codes import UNDETERMINED
from arcmill.models.options import AUTO

CHOICE = "pass --on-model-change keep to leave those rows, or reparse to replace them"
# Which of a bundle's documents, given by their keys, have passages in their text.
Look = Callable[[Bundle, np.ndarray], np.ndarray]


def check_model_change(manifest: Manifest, job: Job) -> list[str]:
    """The choice is asked for once, and not of a shipped model's new release. Gives the notes."""
    models, choice = manifest.documents_by_model(), job.options.on_model_change
    others = models.keys() - job.models.keys() - {IMPORTED}
    # A shipped model is pinned by its bare name, and an id is a name and a digest.
    earlier = {
        model: name
        for model in (*others, *manifest.chosen)
        if (name := model.rpartition("-")[0]) in job.models.values()
        and manifest.models.get(model, name) == name
    }
    chosen = choice or job.importing or not {job.model, *earlier}.isdisjoint(manifest.chosen)
    if others - earlier.keys() and not chosen:
        raise UsageError(
            f"{job.out} holds rows of the model {', '.join(sorted(others))}, and this run's is "
            f"{job.model}: {CHOICE}"
        )
    outdated = earlier.keys() & others
    documents = sum(models[model] for model in outdated)
    if not documents or job.importing or choice == "reparse":
        return []
    own = [f"--model-for={each}" for each in job.options.model_for]
    command = shlex.join(["arcmill", "reparse", job.out, "--model", job.options.model, *own])
    return [
        f"{documents:,} documents were parsed by another release of the model "
        f"{', '.join(sorted({earlier[model] for model in outdated}))}, and are "
        f"kept as they are; to parse them with this one, run: {command}"
    ]


def keys_of_other_models(ledger: Ledger, job: Job, look: Look | None = None) -> np.ndarray:
    """In order. Imported trees are no model's, and are never parsed again.

    A document counts too if the job would give one of its passages to another model. Where its run
    did not look for passages, or is forgotten, only `look` can tell.
    """
    keys, own = [np.zeros(0, np.int64)], provenance_columns(ledger.manifest.kept)
    language, run = own["text_language"], own["parse_run"]
    history = read_history(ledger.storage) if job.routes else []
    # Earlier releases, which lack this figure, did not look for passages.
    runs = {each["run_id"]: each["model"] for each in history if UNPARSED_FIGURE in each}
    routed = pa.array(
        [name for name, model in runs.items() if model.startswith(f"{AUTO}-")], pa.string()
    )
    current = pa.array([name for name, model in runs.items() if model == job.model], pa.string())
    for bundle in ledger.manifest.bundles:
        others = bundle.models.keys() - {job.model, IMPORTED}
        if "documents" not in bundle.parts or not (job.routes or ledger.manifest.routes or others):
            continue
        names = ["doc_key", "model", language, run]
        rows = pa.Table.from_batches(rows_of(ledger.storage, bundle, "documents", names))
        held, mixed = rows["doc_key"].to_numpy(), np.zeros(len(rows), np.bool_)
        wanted = _models_for(job, rows[language]) if job.routes else job.model
        right = np.asarray(pc.equal(rows["model"], wanted).fill_null(False))
        outdated = ~right & ~np.asarray(pc.equal(rows["model"], IMPORTED))
        doubtful = right & ~np.asarray(pc.is_in(rows[run], current))
        if ledger.manifest.routes and doubtful.any():
            found = stored_languages(ledger, bundle).filter(pc.field("several"))
            mixed = np.isin(held, found["doc_key"])
            # Their words would be lost.
            lacking = pc.invert(
                pc.is_in(found["language"], pa.array(list(job.routes), pa.string()))
            )
            kept = found.filter(pc.and_(lacking, pc.greater(found["words"], 0)))
            outdated |= doubtful & mixed & ~(np.isin(held, kept["doc_key"]) & bool(job.routes))
        unseen = doubtful & ~mixed & ~np.asarray(pc.is_in(rows[run], routed))
        if look and job.routes and unseen.any():
            keys.append(look(bundle, np.sort(held[unseen])))
        keys.append(held[outdated])
    return np.sort(np.concatenate(keys))


def stored_languages(ledger: Ledger, bundle: Bundle) -> pa.Table:
    """`doc_key`, each `language` of its sentences, their `words`, and whether it has `several`."""
    schema = pa.schema(map(SENTENCES.schema.field, ["doc_key", "language", "words"]))

    def summed(rows: pa.Table) -> pa.Table:
        groups = rows.group_by(schema.names[:2], use_threads=False).aggregate([("words", "sum")])
        return groups.rename_columns({"words_sum": "words"})

    # A part of an earlier release has no `language`.
    batches = rows_of(ledger.storage, bundle, "sentences", schema.names)
    parts = (summed(pa.table(in_schema(columns_of(rows), schema))) for rows in batches)
    found = summed(pa.concat_tables([summed(schema.empty_table()), *parts]))
    _, place, counts = np.unique(found["doc_key"], return_inverse=True, return_counts=True)
    return found.append_column("several", pa.array(counts[place] > 1))


def _models_for(job: Job, languages: pa.Array) -> pa.Array:
    """Null where the language has no model, or was never looked at."""
    routes = {**job.routes, UNDETERMINED: job.routes[job.options.fallback_language]}
    models = pa.array([route.model for route in routes.values()])
    return models.take(pc.index_in(languages, pa.array(list(routes))))


def sources_awaiting(ledger: Ledger, job: Job) -> set[int]:
    """Those with rejects in a language that has a model now."""
    sources, served = set[int](), pa.array(list(job.routes), pa.string())
    for bundle in ledger.manifest.bundles:
        if not job.routes.keys().isdisjoint(bundle.waiting):
            rejects = rows_of(ledger.storage, bundle, "rejects", ["detail"])
            ready = np.concatenate([pc.is_in(awaited_languages(rows), served) for rows in rejects])
            sources.update(reject_sources(bundle)[ready].tolist())
    return sources


def sources_of_other_models(ledger: Ledger, job: Job) -> set[int]:
    return set(np.unique(keys_of_other_models(ledger, job) // KEYS_PER_SOURCE).tolist())
