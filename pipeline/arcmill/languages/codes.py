"""One code for a language, from the many spellings that dumps and users have."""

import re
from functools import lru_cache

# ISO 639's code for a language that could not be told.
UNDETERMINED = "und"

_TAG = re.compile(r"\s*(?:__label__)?([A-Za-z]{2,3}(?:[-_][A-Za-z0-9]+)*)\s*(?:[,;|].*)?")
# ISO 639 has codes for several languages, for none, and for one that it does not list.
_NO_LANGUAGE = (None, "mul", "zxx", "mis")
# Detectors do not tell Bokmål from Norwegian.
_SAME = {"nb": "no"}


def language_code(label: object) -> str | None:
    """ISO 639, of two letters where there are two, for `de`, `deu`, `deu_Latn` or `de-AT`.

    Of a list, or of `deu,eng`, the first counts. None if it names no language.
    """
    if isinstance(label, list | tuple):
        label = label[0] if label else None
    found = _TAG.fullmatch(label[:100]) if isinstance(label, str) else None
    return _standard(found[1]) if found else None


@lru_cache(1024)
def _standard(tag: str) -> str | None:
    from langcodes import Language

    language = Language.get(re.split("[-_]", tag)[0]).prefer_macrolanguage()
    if language.language in _NO_LANGUAGE or not language.is_valid():
        return None
    return _SAME.get(str(language.language), language.language)
