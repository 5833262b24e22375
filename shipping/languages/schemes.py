"""The entity labels of many sets, as Arcmill's six."""

from collections.abc import Iterable

from arcmill.trees.entities import OUTSIDE, well_formed

NAMES, VALUES = ("PER", "ORG", "LOC"), ("DATE", "MONEY", "QUANTITY")
# Beside OntoNotes' labels, those of NorNE and KLUE. A country is a place even where it acts.
_LABELS = {
    **{label: label for label in NAMES + VALUES},
    **dict.fromkeys(("PERSON", "PS"), "PER"),
    **dict.fromkeys(("GPE", "FAC", "GPE_LOC", "GPE_ORG", "LC"), "LOC"),
    "OG": "ORG",
    "PERCENT": "QUANTITY",
}


def in_scheme(tags: Iterable[str], kept: tuple[str, ...]) -> list[str]:
    """One sentence's tags in IOB2, with only the labels that are `kept`."""
    labelled = ((tag[:2], _LABELS.get(tag[2:], "")) for tag in well_formed(tags))
    return [prefix + label if label in kept else OUTSIDE for prefix, label in labelled]
