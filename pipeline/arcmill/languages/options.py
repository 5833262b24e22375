"""The option that both reading and parsing need. Imports nothing heavy."""

from typing import Annotated

from pydantic import AfterValidator

from arcmill.languages.codes import UNDETERMINED, language_code
from arcmill.settings import Settings


def checked_code(label: str) -> str:
    if not (code := language_code(label)) or "," in label:
        raise ValueError(f"'{label}' is not a language's code, such as de or deu")
    return code


LanguageCode = Annotated[str, AfterValidator(checked_code)]


class FallbackOptions(Settings):
    # What a text that is too short to tell counts as.
    fallback_language: LanguageCode = "en"

    def counted_as(self, language: str) -> str:
        return self.fallback_language if language == UNDETERMINED else language
