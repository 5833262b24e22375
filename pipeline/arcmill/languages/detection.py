"""A text's language, by CLD2. Its tables are in the library, so nothing is downloaded."""

import re

import pycld2

# ISO 639's code for a language that could not be told.
UNDETERMINED = "und"

# CLD2 refuses a text that holds controls, surrogates or noncharacters.
_PLANE_ENDS = "".join(f"{chr(end - 2)}{chr(end - 1)}" for end in range(0x10000, 0x110001, 0x10000))
_REFUSED = re.compile(f"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_PLANE_ENDS}]")
# CLD2's codes that are withdrawn, or name a script too.
_STANDARD_CODES = {"iw": "he", "jw": "jv", "zh-Hant": "zh", "un": UNDETERMINED}


def detect_language(text: str, chars: int = 1000) -> str:
    """The ISO 639 code, of two letters where there is one, or UNDETERMINED.

    A text is judged by the `chars` in its middle, since pages begin and end with menus and notices.
    """
    start = max(len(text) - chars, 0) // 2
    excerpt = text[start : start + chars]
    try:
        *_, found = pycld2.detect(excerpt, isPlainText=True)
    except (pycld2.error, UnicodeError):
        *_, found = pycld2.detect(_REFUSED.sub(" ", excerpt), isPlainText=True)
    code: str = found[0][1]
    # `xx-Runr` and its like name a script alone.
    if code.startswith("xx"):
        return UNDETERMINED
    return _STANDARD_CODES.get(code, code)
