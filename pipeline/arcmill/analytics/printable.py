"""Replaces control characters, so that corpus text is safe in a terminal and legal in XML."""

import re

_BREAKS = re.compile("[\t-\r\x85\u2028\u2029]")
# Controls, the marks that reorder the rest of a line, and what XML 1.0 forbids besides.
_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """`text` on one line, character for character."""
    return without_controls(_BREAKS.sub(" ", text))


def without_controls(text: str) -> str:
    """`text` with its tabs and line feeds, and U+FFFD for any other control character."""
    return _CONTROLS.sub("\ufffd", text)
