"""A text's language, by CLD2. Its tables are in the library, so nothing is downloaded."""

import re

import pycld2

from arcmill.languages.codes import UNDETERMINED

# With fewer bytes of letters, an answer for plain ASCII is often wrong. With more than the second
# number, CLD2's best guess is nearly always right.
_TOO_SHORT, _WORTH_A_GUESS = 20, 50

# CLD2 refuses a text that holds controls, surrogates or noncharacters.
_PLANE_ENDS = "".join(f"{chr(end - 2)}{chr(end - 1)}" for end in range(0x10000, 0x110001, 0x10000))
_REFUSED = re.compile(f"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_PLANE_ENDS}]")
# CLD2's codes that are withdrawn, or name a script too.
_STANDARD_CODES = {
    "iw": "he",
    "jw": "jv",
    "zh-Hant": "zh",
    "tl": "fil",
    "sr-ME": "sr",
    "un": UNDETERMINED,
}


def detect_language(text: str, chars: int = 1000) -> str:
    """The ISO 639 code, of two letters where there is one, or UNDETERMINED.

    A text is judged by the `chars` in its middle, since pages begin and end with menus and notices.
    """
    start = max(len(text) - chars, 0) // 2
    excerpt = text[start : start + chars]
    try:
        letters, code = _detect(excerpt)
    except (pycld2.error, UnicodeError):
        letters, code = _detect(_REFUSED.sub(" ", excerpt))
    # `xx-Runr` and its like name a script alone.
    if code.startswith("xx") or (letters < _TOO_SHORT and excerpt.isascii()):
        return UNDETERMINED
    return _STANDARD_CODES.get(code, code)


def _detect(text: str) -> tuple[int, str]:
    _, letters, found = pycld2.detect(text, isPlainText=True)
    if found[0][1] == "un" and letters >= _WORTH_A_GUESS:
        *_, found = pycld2.detect(text, isPlainText=True, bestEffort=True)
    return letters, found[0][1]
