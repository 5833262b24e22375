"""What a worker needs to know of a run, besides its shard."""

import hashlib
import json
from pathlib import Path
from typing import Self

from arcmill.corpus.options import ParseOptions, ReadOptions
from arcmill.settings import Settings
from arcmill.store.check import check_model
from arcmill.store.locate import pin_model
from arcmill.text.options import TextOptions

# What `documents.model` holds for trees that came from CoNLL-U.
IMPORTED = "imported"
_DECIDE_THE_ROWS = {*ReadOptions.model_fields, *TextOptions.model_fields} - {"format", "precision"}


class Job(Settings):
    out: str
    options: ParseOptions
    # The model's id, or IMPORTED.
    model: str
    # The number of the claim under which it may write.
    claim: int = 0

    @classmethod
    def for_parsing(cls, out: str, options: ParseOptions) -> Self:
        """Checks the model, and names it so that any worker finds the same one at any time."""
        pinned = {"model": pin_model(options.model)}
        if options.udpipe and "://" not in options.udpipe:
            pinned["udpipe"] = str(Path(options.udpipe).expanduser().absolute())
        options = options.model_copy(update=pinned)
        return cls(out=out, options=options, model=check_model(options).id)

    @property
    def importing(self) -> bool:
        return self.model == IMPORTED

    @property
    def reading(self) -> str:
        """A digest of the options that decide the rows. Defaults are left out, so more can come."""
        chosen = self.options.model_dump(include=_DECIDE_THE_ROWS, exclude_defaults=True)
        return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def recipe(self) -> str:
        return f"{self.model} {self.reading}"
