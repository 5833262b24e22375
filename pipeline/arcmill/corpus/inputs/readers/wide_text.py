"""Telling UTF-16 and UTF-32 from UTF-8. Without a byte order mark they often pass for it."""

import re

HEAD_BYTES = 4096
_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_PADDING = re.compile(rb"\x00{4,}")
# The upper byte of a letter in any alphabet from Latin to Thai is a control character.
_CONTROLS = bytes(range(0x20))


def wide_encoding(head: bytes) -> str | None:
    """The likely name for --encoding, if text that starts so has two or four bytes a letter."""
    if head.startswith(_MARKS):
        return "utf-32" if b"\0\0" in head[:4] else "utf-16"
    if b"\0" not in head or len(head := _PADDING.sub(b"", head)) < 4:
        return None
    for order, upper, lower in (("le", head[1::2], head[::2]), ("be", head[::2], head[1::2])):
        controls = len(upper) - len(upper.translate(None, _CONTROLS))
        letters = len(lower.translate(None, b"\0 \r\n"))
        if controls >= 0.7 * len(upper) and upper.count(0) and letters >= 0.25 * len(lower):
            return f"utf-{32 if lower.count(0) >= 0.4 * len(lower) else 16}-{order}"
    return None
