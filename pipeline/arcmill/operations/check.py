"""`arcmill schedule check`: finds what would fail a first run. It writes nothing."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TypeVar

from arcmill.corpus.format.folder import check_output
from arcmill.corpus.format.manifest import read_description
from arcmill.corpus.format.state import read_state
from arcmill.corpus.plan.sharding import kept_columns
from arcmill.corpus.remembered import Recalled, recall
from arcmill.errors import UsageError, is_for_the_user, require_extra
from arcmill.inputs.listing import list_sources
from arcmill.inputs.preflight import check_text_field, preview
from arcmill.inputs.records import Doubt, Note
from arcmill.models.options import ParserOptions
from arcmill.models.routes import check_model
from arcmill.network.gpus import usable_gpus
from arcmill.operations.candidates.candidate import take_snapshot
from arcmill.operations.definitions import Definition, is_url
from arcmill.operations.feeds import SCHEDULER_VARIABLE, Feed
from arcmill.operations.retraining import Retraining
from arcmill.storage.folders import Storage
from arcmill.training.recipe import load_recipe

Result = TypeVar("Result")


@dataclass
class Checked:
    file: Path
    dag_id: str
    definition: Definition | None = None
    faults: list[str] = field(default_factory=list)
    # What cannot be tried from here.
    notes: list[str] = field(default_factory=list)

    def attempt(self, check: Callable[[], Result]) -> Result | None:
        """The result of `check`, or None after recording its fault."""
        try:
            return check()
        except Exception as error:
            if not is_for_the_user(error):
                raise
            self.faults.append(str(error).removeprefix(f"{self.file}: "))
            return None


def check_definitions(dags: Path) -> list[Checked]:
    found = [
        _read(kind, file)
        for kind in (Feed, Retraining)
        for file in (*kind.files(dags), *kind.loose_files(dags))
    ]
    if not found:
        raise UsageError(
            f"there is no feed or retraining in {dags}, {dags / 'feeds'} or {dags / 'retraining'}"
        )
    trained = {c.definition.model_name for c in found if isinstance(c.definition, Retraining)}
    for checked in found:
        if isinstance(checked.definition, Feed):
            _check_feed(checked, checked.definition, trained)
        elif isinstance(checked.definition, Retraining):
            _check_retraining(checked, checked.definition, trained)
    for one, other in combinations(found, 2):
        for shared in _shared(one, other):
            one.faults.append(f"it shares {shared} with {other.file}")
            other.faults.append(f"it shares {shared} with {one.file}")
    return found


def _read(kind: type[Definition], file: Path) -> Checked:
    checked = Checked(file, f"{kind.dag_prefix}_{file.stem}")
    checked.definition = checked.attempt(partial(kind.read, file))
    if definition := checked.definition:
        programs = {definition.executable_of(task)[:1] for task in definition.task_ids}
        for (program,) in filter(None, programs):
            if shutil.which(program):
                continue
            said = checked.notes if definition.runs_elsewhere else checked.faults
            said.append(f"there is no executable {program} on this machine")
    return checked


def _shared(one: Checked, other: Checked) -> Iterator[str]:
    if one.dag_id == other.dag_id:
        yield f"the DAG id {one.dag_id}"
    first, second = one.definition, other.definition
    if isinstance(first, Feed) and isinstance(second, Feed):
        if _canonical(first.output) == _canonical(second.output):
            yield f"the output {first.output}"
        if first.metrics_file and first.metrics_file == second.metrics_file:
            yield f"the metrics file {first.metrics_file}"
    models = [kind.champion for kind in (first, second) if isinstance(kind, Retraining)]
    if len(set(models)) < len(models):
        yield f"the model {models[0]}"


def _check_feed(checked: Checked, feed: Feed, trained: set[str]) -> None:
    recalled = Recalled(feed)
    if feed.storage_connection and any(map(is_url, (feed.output, *feed.inputs))):
        checked.notes.append("its inputs and output were not tried: they need Airflow's connection")
    else:
        recalled = checked.attempt(partial(_check_output, feed)) or recalled
        checked.notes += checked.attempt(partial(_check_inputs, feed, recalled)) or ()
    options = recalled.options
    routed = {options.fallback_language: options.fallback_language} | options.own_models
    for name in routed.values() if options.by_language else [options.model]:
        _check_model(checked, options.of_one_model(name), trained)
    if feed.metrics_file:
        checked.attempt(partial(_check_writable, Path(feed.metrics_file).parent))
    if not (feed.scheduler or os.environ.get(SCHEDULER_VARIABLE)):
        _check_device(checked, feed, feed.device)


def _check_retraining(checked: Checked, retraining: Retraining, trained: set[str]) -> None:
    def recipe_and_data() -> None:
        recipe = load_recipe(retraining.recipe, retraining.set)
        _check_device(checked, retraining, recipe.training.device)
        data = (retraining.train, retraining.corrections, retraining.dev, retraining.test)
        mixed = (extra.file for extra in recipe.mixture.treebanks)
        if retraining.storage_connection and any(map(is_url, filter(None, (*data, *mixed)))):
            checked.notes.append("its treebanks were not read: they need Airflow's connection")
        elif take_snapshot(retraining, recipe) is None:
            checked.notes.append(f"its runs are skipped until {retraining.corrections} has files")
        if recipe.network.transformer and not retraining.executable:
            require_extra("transformers", "transformers")

    def follows(file: str) -> None:
        if Feed.read(Path(file)).model != retraining.champion:
            raise UsageError(f"reparse: the model of {file} is not {retraining.champion}")

    checked.attempt(recipe_and_data)
    checked.attempt(partial(_check_writable, Path(retraining.work)))
    _check_device(checked, retraining, retraining.device)
    if not retraining.executable:
        checked.attempt(partial(require_extra, "mlflow", "mlflow", "a retraining"))
    if not (retraining.executable_of("train") or retraining.runs_elsewhere):
        checked.attempt(partial(require_extra, "torch", "train", "training"))
    # With a treebank, a first champion is trained from nothing.
    first_from_nothing = retraining.start_from == retraining.champion and retraining.train
    if retraining.start_from and not first_from_nothing:
        _check_model(checked, ParserOptions(model=retraining.start_from), trained)
    for feed in retraining.reparse:
        checked.attempt(partial(follows, feed))


def _check_model(checked: Checked, options: ParserOptions, trained: set[str]) -> None:
    assert checked.definition is not None
    model, definition = options.model, checked.definition
    if model.startswith("models:/") and not os.environ.get("MLFLOW_TRACKING_URI"):
        name = model.removeprefix("models:/").replace("@", "/").partition("/")[0]
        untried = bool(definition.mlflow_connection) or name in trained
    else:
        untried = "://" in model and bool(definition.storage_connection)
    if untried:
        checked.notes.append(f"{model} was not looked for: this shell has no way to it")
    else:
        checked.attempt(partial(check_model, options))


def _check_device(checked: Checked, definition: Definition, device: str) -> None:
    if device == "cuda" and not definition.runs_elsewhere:
        checked.attempt(lambda: usable_gpus("cuda"))


def _canonical(location: str) -> str:
    return location.rstrip("/") if is_url(location) else os.path.realpath(location)


def _check_inputs(feed: Feed, recalled: Recalled) -> list[str]:
    """Returns notes. An empty inbox is no fault, since a schedule will often find one."""
    options = recalled.options
    listing = list_sources(feed.inputs, options.format, Storage(feed.output).url, allow_empty=True)
    recalled.restore_formats(listing)
    check_text_field(listing.sources.values(), options)
    notes: list[Note | Doubt] = [*listing.notes(), *preview(listing.sources.values(), options)]
    return [*recalled.notes(), *(note.message for note in notes)]


def _check_output(feed: Feed) -> Recalled:
    """Returns the feed's options, with those that its corpus remembers."""
    storage = Storage(feed.output)
    check_output(storage)
    if storage.local:
        _check_writable(Path(storage.root))
    recalled = recall(storage, feed)
    if read_description(storage):
        kept_columns(read_state(storage).manifest, recalled.options.kept_types, storage.url)
    return recalled


def _check_writable(folder: Path) -> None:
    """Raise unless `folder` is writable or can be created."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UsageError(f"{folder} cannot be written: {nearest} is not a writable folder")
