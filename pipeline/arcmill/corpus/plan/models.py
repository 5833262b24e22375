"""What follows when a run's model is not the one that made the corpus's rows."""

import shlex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Manifest
from arcmill.corpus.format.parts import awaited_languages, reject_sources, rows_of
from arcmill.corpus.format.tables import provenance_columns
from arcmill.corpus.job import IMPORTED, Job
from arcmill.errors import UsageError
from arcmill.inputs.sources import KEYS_PER_SOURCE
from arcmill.languages.codes import UNDETERMINED

CHOICE = "pass --on-model-change keep to leave those rows, or reparse to replace them"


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


def keys_of_other_models(ledger: Ledger, job: Job) -> np.ndarray:
    """In order. Imported trees are no model's, and are never parsed again."""
    keys, language = (
        [np.zeros(0, np.int64)],
        provenance_columns(ledger.manifest.kept)["text_language"],
    )
    for bundle in ledger.manifest.bundles:
        if job.routes or bundle.models.keys() - {job.model, IMPORTED}:
            for rows in rows_of(
                ledger.storage, bundle, "documents", ["doc_key", "model", language]
            ):
                wanted = _models_for(job, rows[language]) if job.routes else job.model
                own = pc.or_kleene(*(pc.equal(rows["model"], m) for m in (wanted, IMPORTED)))
                keys.append(rows["doc_key"].filter(pc.invert(own.fill_null(False))))
    return np.sort(np.concatenate(keys))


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
