"""Times as dumps write them. What could mean two moments is refused."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

_NUMBER = re.compile(r"\d+(\.\d*)?([eE]\+?\d\d?)?")
# `fromisoformat` would take the first digit of the hour for the separator.
_COMPACT_TIME = re.compile(r"(\d{8})(\d+)(.*)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Seconds, milliseconds, microseconds and nanoseconds since 1970 differ in their number of digits.
_UNITS = {9: 1, 10: 1, 12: 10**3, 13: 10**3, 16: 10**6, 19: 10**9}
# In 1979. Twelve digits below it are sooner a mistyped 202403041230 than milliseconds.
_FIRST_MILLISECOND = 3 * 10**11


def read_moment(text: str) -> datetime:
    """From ISO 8601 or a count since 1970. The year comes first, since 01/02/2024 is ambiguous."""
    text = text.strip()
    if not _NUMBER.fullmatch(text):
        return _from_iso(text.replace("/", "-").replace(" UTC", "Z"))
    number = Decimal(text)
    if number >= 10**19:
        raise ValueError(text)
    digits = str(int(number))
    if len(digits) == 8 and number == int(number):
        return _from_iso(digits)
    if calendar := _from_digits(digits):
        # 2024030412 is an hour of 2024, and also a second of 2034.
        if len(digits) == 10:
            raise ValueError(text)
        return calendar + timedelta(seconds=float(number % 1) * (len(digits) == 14))
    if len(digits) not in _UNITS or (len(digits) == 12 and number < _FIRST_MILLISECOND):
        raise ValueError(text)
    return _EPOCH + timedelta(microseconds=round(number * 10**6 / _UNITS[len(digits)]))


def _from_iso(text: str) -> datetime:
    if compact := _COMPACT_TIME.fullmatch(text):
        day, time, rest = compact.groups()
        if len(time) not in (2, 4, 6):
            raise ValueError(text)
        text = f"{day}T{time}{rest}"
    return datetime.fromisoformat(text)


def _from_digits(digits: str) -> datetime | None:
    """A date with its hour, minute, second or millisecond, and nothing between them."""
    first_year = "1970" if len(digits) == 10 else "1000"
    if len(digits) not in (10, 12, 14, 17) or not first_year <= digits[:4] < "2100":
        return None
    try:
        return _from_iso(f"{digits[:14]}.{digits[14:]}".removesuffix("."))
    except ValueError:
        return None
