"""How many documents are in each language, and what to say if they are not in the model's."""

from collections.abc import Mapping

from arcmill.languages.codes import UNDETERMINED

_NOTABLE_SHARE, _NOTABLE_DOCUMENTS = 0.1, 3


def language_shares(counts: Mapping[str, float]) -> dict[str, float]:
    """Shares of the documents whose language could be told, the largest first."""
    told = {code: count for code, count in counts.items() if code != UNDETERMINED and count}
    total = sum(told.values())
    return {code: told[code] / total for code in sorted(told, key=lambda code: (-told[code], code))}


def language_notice(counts: Mapping[str, int], language: str | None) -> str | None:
    """What to tell the user if a notable share is not in the model's `language`.

    A model that names none is taken to be for the commonest one.
    """
    shares, total = language_shares(counts), sum(counts.values())
    expected = language or next(iter(shares), None)
    others = [code for code in shares if code != expected]
    documents = sum(counts[code] for code in others)
    if not others or documents < max(_NOTABLE_SHARE * total, min(_NOTABLE_DOCUMENTS, total)):
        return None
    listed = ", ".join(f"{code} {counts[code] / total:.0%}" for code in others[:3])
    whose = "the model's language" if language else "the language of the rest"
    return (
        f"about {documents / total:.0%} of the documents are not in {whose}, {expected} "
        f"({listed}): their rows will be mostly wrong. --model auto chooses a model by language"
    )
