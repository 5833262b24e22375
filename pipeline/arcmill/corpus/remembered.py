"""The options and the model that a corpus remembers, which apply wherever a run gives none."""

import shlex
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

import pyarrow.compute as pc

from arcmill.corpus.format.manifest import Manifest, Remembered, read_description, read_manifest
from arcmill.corpus.format.sources import Register
from arcmill.corpus.format.state import read_state
from arcmill.corpus.options import REMEMBERED, ParseOptions
from arcmill.inputs.listing import Listing
from arcmill.inputs.reader import format_of, reader_class
from arcmill.models.locate import shipped_models
from arcmill.models.options import AUTO
from arcmill.storage.folders import Storage
from arcmill.text.options import Newlines

# When every record was rejected, one of these was probably wrong.
_DECODING = {"format", "encoding", "text_field", "columns", "quotes", "documents"}
_MODEL = {"model", "model_for"}


class Recalled(NamedTuple):
    """A run's options, with those of its corpus filled in."""

    options: ParseOptions
    # What a line break means where neither an option nor the format says.
    newlines: Newlines = "auto"
    # The names of the options that came from the corpus.
    inherited: Collection[str] = ()
    # The formats by name that an inherited --format overrules.
    overruled: Collection[str] = ()

    def notes(self) -> list[str]:
        shown = set(self.inherited) - {"model"}
        arguments = self.options.arguments(*shown) if shown else []
        arguments = [each for each in arguments if not each.startswith("--forget")]
        note = f"using the corpus's own {shlex.join(arguments)} (--forget drops an option)"
        return [note] if arguments else []

    def restore_formats(self, listing: Listing) -> None:
        """An inherited --format is for files like those that it was given for."""
        for path, source in listing.sources.items() if "format" in self.inherited else ():
            if (named := format_of(path)) and named not in self.overruled:
                listing.sources[path] = source._replace(format=named)

    def keeping_for(self, listing: Listing) -> "Recalled":
        """With the fields that the inputs' one format keeps, unless there is a --keep."""
        formats = {source.format for source in listing.sources.values()}
        keep = reader_class(formats.pop()).kept_by_default if len(formats) == 1 else ()
        if not keep or "keep" in self.options.model_fields_set:
            return self
        return self._replace(options=self.options.model_copy(update={"keep": keep}))

    def to_remember(self, pinned: ParseOptions, listing: Listing) -> Remembered:
        options = pinned.model_dump(include=REMEMBERED & self.options.model_fields_set)
        options["model"] = pinned.model
        # A file that is overwritten next must be noticed again.
        if options.get("on_overwrite") == "replace":
            del options["on_overwrite"]
        overruled = set(self.overruled)
        if pinned.format and "format" not in self.inherited:
            overruled = set(filter(None, map(format_of, listing.sources)))
        return Remembered(options=options, overruled=tuple(sorted(overruled)))


def recall(storage: Storage, given: ParseOptions, command: str = "parse") -> Recalled:
    """`parse` and `import` each have their own options."""
    if (description := read_description(storage)) is None:
        return Recalled(given)
    manifest = read_manifest(storage)[1] if description.version > 1 else None
    if manifest and command in manifest.remembered and manifest.documents_by_model():
        # The list of sources may be long, and then has nothing to add.
        remembered, totals = (
            manifest.remembered[command],
            Counter(documents=manifest.documents_by_model().total()),
        )
    else:
        manifest, register, *_ = read_state(storage)
        remembered, totals = _remembered(manifest, register, command), Counter(register.totals())
    own = given.model_dump(include=given.model_fields_set & ParseOptions.model_fields.keys())
    dropped = {*own, *given.forget}
    if 0 < totals["records"] == totals["rejects"]:
        dropped |= _DECODING
    if own.get("model", AUTO) != AUTO:
        dropped.add("model_for")
    if given.model_for:
        dropped.add("model")
    inherited = {
        name: remembered.options[name]
        for name in REMEMBERED - dropped
        if name in remembered.options
    }
    # If it always took fields as they were, a file that grows must give the texts that it gave.
    took_pages = any("html" in stored for stored in manifest.options_by_id.values())
    as_before = totals["documents"] + totals["deleted"] and not took_pages
    usual = {"html": "keep"} if as_before and "html" not in given.forget else {}
    options = ParseOptions.checked(
        usual | inherited | own, f"with the options that {storage.url} remembers"
    )
    newlines = "auto" if "newlines" in given.forget else manifest.newlines
    return Recalled(options, newlines, inherited.keys(), remembered.overruled)


def own_model(storage: Storage) -> dict[str, Any]:
    """The options that name the corpus's own model, if it has one."""
    state = read_state(storage)
    options = _remembered(state.manifest, state.register, "parse").options
    return {name: options[name] for name in _MODEL if name in options}


def with_model(manifest: Manifest, register: Register, options: ParseOptions) -> Remembered:
    """What a corpus remembers once all of it was parsed again with this model."""
    before = _remembered(manifest, register, "parse")
    own = options.model_dump(include=_MODEL)
    return before.model_copy(update={"options": before.options | own})


def _remembered(manifest: Manifest, register: Register, command: str) -> Remembered:
    if command in manifest.remembered:
        return manifest.remembered[command]
    # Before format 3, a corpus kept only the options of each source. The latest one's count.
    options = dict[str, Any]()
    if digest := _latest_digest(register, imported=command == "import"):
        options |= manifest.options_by_id.get(digest, {})
    if command == "parse":
        options |= _latest_model(manifest)
        options |= {"dedup": True} if register.totals()["duplicates"] else {}
    return Remembered(options=options)


def _latest_digest(register: Register, imported: bool) -> str | None:
    rows = register.rows
    own = pc.and_(pc.equal(rows["imported"], imported), pc.not_equal(rows["options_id"], ""))
    digests = rows["options_id"].filter(own)
    return digests[-1].as_py() if len(digests) else None


def _latest_model(manifest: Manifest) -> dict[str, Any]:
    if not manifest.chosen:
        return {}
    # The second is that of a reparse, which counts if it left no row of the first.
    first, held = manifest.chosen[0], manifest.documents_by_model()
    routed = (
        {model for _, model in manifest.routes.values()} if first not in manifest.models else ()
    )
    model = first if first in held or not held.keys().isdisjoint(routed) else manifest.chosen[-1]
    name = model.rpartition("-")[0]
    if model in manifest.models:
        return {"model": manifest.models[model]}
    if name == AUTO and manifest.routes:
        own = {code: name for code, (name, _) in manifest.routes.items() if name != code}
        return {"model": AUTO, "model_for": own}
    # Format 1 kept no model's place. With the default of its time, the run asks for a choice.
    return {"model": name if name in shipped_models() else "en"}
