"""What a worker needs to know of a run, besides its shard."""

import hashlib
import json
from functools import partial
from typing import Any, Self

from pydantic import Field

from arcmill.corpus.options import ParseOptions
from arcmill.inputs.options import ReadOptions
from arcmill.models.locate import pinned
from arcmill.models.routes import Route, check_model, find_routes, routes_id
from arcmill.settings import Settings
from arcmill.text.options import Newlines, TextOptions

# What `documents.model` holds for trees that came from CoNLL-U.
IMPORTED = "imported"
# What a reparse takes over from the run that first read a document.
HOW_TO_PARSE = {*TextOptions.model_fields, "enhanced", "fallback_language"}
DECIDE_THE_ROWS = {*ReadOptions.model_fields, *HOW_TO_PARSE} - {"format", "precision"}
# Stored options leave out the defaults of the first release, and these have changed since.
AT_FIRST = {"newlines": "space", "html": "keep"}
_PLAIN_NEWLINES = ("newlines", "space")


class Job(Settings):
    out: str
    options: ParseOptions
    # The model's id, IMPORTED, or an id for all of the `routes`.
    model: str
    language: str | None = None
    # Under `--model auto`: the model of each language.
    routes: dict[str, Route] = Field(default_factory=dict)
    run_id: str = ""
    started: float = 0
    # The corpus's kept columns, in its order.
    kept: dict[str, str] = Field(default_factory=dict)
    # The corpus's tables.
    tables: tuple[str, ...] = ()
    # Unless --newlines was given, each format says what a line break means.
    newlines_given: bool = False
    # The corpus has deleted documents, so a reject does not quote its record.
    has_deletions: bool = False
    # The number of the claim under which it may write.
    claim: int = 0

    @classmethod
    def for_parsing(cls, out: str, options: ParseOptions, newlines: Newlines = "auto") -> Self:
        """Checks the model, and names it so that any worker finds the same one at any time.

        `newlines` is the corpus's own default.
        """
        options = pinned(options)
        newlines_given = "newlines" in options.model_fields_set and options.newlines != "auto"
        if "newlines" not in options.model_fields_set:
            options = options.model_copy(update={"newlines": newlines})
        job = partial(cls, out=out, options=options, newlines_given=newlines_given)
        if options.by_language:
            return job(model=routes_id(routes := find_routes(options)), routes=routes)
        config = check_model(options)
        return job(model=config.id, language=config.language)

    @classmethod
    def for_importing(cls, out: str, options: ParseOptions) -> Self:
        """Nothing is segmented, so the default for line breaks is no part of its `options_id`."""
        return cls(
            out=out, options=options.model_copy(update={"newlines": "space"}), model=IMPORTED
        )

    def newlines(self, by_line: bool) -> Newlines:
        """For a format whose lines are paragraphs or headings, or for any other."""
        return "break" if by_line and not self.newlines_given else self.options.newlines

    def for_language(self, language: str | None) -> Self:
        """The job of that language's model. One that has a single model stays as it is."""
        if not self.routes:
            return self
        name, model = self.routes[str(language)]
        own = {"options": self.options.of_one_model(name), "model": model, "language": language}
        return self.model_copy(update={**own, "routes": {}})

    def begun(self, run_id: str, started: float) -> Self:
        return self.model_copy(update={"run_id": run_id, "started": started})

    @property
    def importing(self) -> bool:
        return self.model == IMPORTED

    @property
    def models(self) -> dict[str, str]:
        """The name of each model, by the id that it writes to `documents.model`."""
        if self.importing:
            return {}
        return {model: name for name, model in self.routes.values()} or {
            self.model: self.options.model
        }

    @property
    def options_id(self) -> str:
        """The digest of the options that decide the rows."""
        return options_digest(row_options(self.options))

    @property
    def options_by_id(self) -> dict[str, dict[str, Any]]:
        """Its options by their digest, and the same before each of the kept columns was added."""
        found, pairs = {}, list(zip(self.options.keep, self.options.kept_fields, strict=True))
        for count in range(len(self.kept) + 1):
            earlier = list(self.kept)[:count]
            keep = tuple(text for text, field in pairs if field.column in earlier)
            chosen = row_options(self.options.model_copy(update={"keep": keep}))
            chosen |= {"newlines": self.options.newlines} if self.newlines_given else {}
            found[options_digest(chosen)] = chosen
        return found

    @property
    def signature(self) -> str:
        """Differs between two jobs that would give different rows."""
        return f"{self.model} {self.options_id} {list(self.kept)} {self.tables}"


def row_options(options: ParseOptions) -> dict[str, Any]:
    """Those that decide the rows. Defaults are left out, so more can come."""
    chosen = options.model_dump(include=DECIDE_THE_ROWS - set(AT_FIRST), exclude_defaults=True)
    now = options.model_dump(include=set(AT_FIRST))
    return chosen | {name: value for name, value in now.items() if value != AT_FIRST[name]}


def options_digest(chosen: dict[str, Any]) -> str:
    # The digests of release 0.1 leave this out, whether it was given or not.
    chosen = {name: value for name, value in chosen.items() if (name, value) != _PLAIN_NEWLINES}
    return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:12]
