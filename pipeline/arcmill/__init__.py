"""Parse large text dumps into Parquet tables of dependency arcs."""

from importlib import import_module
from typing import TYPE_CHECKING

from arcmill.errors import ArcmillError, UsageError

if TYPE_CHECKING:
    from arcmill.analytics.search.matches import Match
    from arcmill.analytics.sentence import Sentence, Word
    from arcmill.api.corpus import Corpus, open_corpus
    from arcmill.api.document import Document
    from arcmill.api.parser import Parser, load
    from arcmill.api.tables import ParsedTables

__version__ = "0.3.0"
__all__ = [
    "ArcmillError",
    "Corpus",
    "Document",
    "Match",
    "ParsedTables",
    "Parser",
    "Sentence",
    "UsageError",
    "Word",
    "load",
    "open_corpus",
]

# Every command and worker imports this package, so the API loads only when it is used.
_HOMES = {
    "Corpus": "api.corpus",
    "Document": "api.document",
    "Match": "analytics.search.matches",
    "Parser": "api.parser",
    "Sentence": "analytics.sentence",
    "ParsedTables": "api.tables",
    "Word": "analytics.sentence",
    "load": "api.parser",
    "open_corpus": "api.corpus",
}

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'arcmill' has no attribute '{name}'")
        return getattr(import_module(f"arcmill.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
