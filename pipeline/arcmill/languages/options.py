"""What both reading and parsing need to know of languages. Imports nothing heavy."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from arcmill.languages.codes import UNDETERMINED, language_code
from arcmill.settings import Settings


def checked_code(label: str) -> str:
    # Every run checks its fallback, and the table of all codes is slow to load.
    if label in shipped_languages():
        return label
    if not (code := language_code(label)) or "," in label:
        raise ValueError(f"'{label}' is not a language's code, such as de or deu")
    return code


LanguageCode = Annotated[str, AfterValidator(checked_code)]


@cache
def shipped_languages() -> frozenset[str]:
    configs = Path(str(files("arcmill.data.models"))).glob("*/config.json")
    return frozenset(config.parent.name for config in configs)


class Expected(NamedTuple):
    """What detection leans towards when in doubt."""

    # Those that have a model, or that the user named, beside the shipped ones.
    languages: frozenset[str] = frozenset()
    fallback: str = "en"

    def including(self, *languages: str | None) -> "Expected":
        return self._replace(languages=self.languages.union(filter(None, languages)))


class FallbackOptions(Settings):
    # What a text that is too short to tell counts as.
    fallback_language: LanguageCode = "en"

    @property
    def expected(self) -> Expected:
        return Expected(fallback=self.fallback_language)

    def counted_as(self, language: str) -> str:
        return self.fallback_language if language == UNDETERMINED else language
