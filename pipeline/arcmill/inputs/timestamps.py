"""Times as dumps and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

_NUMBER = re.compile(r"\d+(\.\d*)?([eE]\+?\d\d?)?")
# `fromisoformat` would take the first digit of the hour for the separator.
_COMPACT_TIME = re.compile(r"(\d{8})(\d+)(.*)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Seconds, milliseconds, microseconds and nanoseconds since 1970 differ in their number of digits.
_UNITS = {9: 1, 10: 1, 12: 10**3, 13: 10**3, 16: 10**6, 19: 10**9}
# In 1979. Twelve digits below it are sooner a mistyped 202403041230 than milliseconds.
_FIRST_MILLISECOND = 3 * 10**11
_CLOCK = re.compile(
    r"(?:\bat |(?<=\d)t|\b)(\d\d?):(\d\d(?::\d\d(?:[.,]\d+)?)?)(?:\s*([ap])\.?m\b\.?)?"
    r"(?:\s*(?:z|utc|gmt))?(?:\s*([+-]\d\d:?\d\d))?"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_DAY = re.compile(r"(\w+?)(?:st|nd|rd|th)?[-/.,\s]+(\w+?)(?:st|nd|rd|th)?[-/.,\s]+(\d+)[.,\s]*")
_MONTHS = "january february march april may june july august september october november december"
_LONGEST = 80


def read_timestamps(text: str) -> dict[str, datetime]:
    """Each time that `text` can mean, by the order of day, month and year that gives it."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return {"ymd": _from_number(Decimal(text))}
    with suppress(ValueError):
        return {"ymd": _from_iso(text.replace("/", "-").replace(" UTC", "Z"))}
    if len(text) > _LONGEST:
        return {}
    text, clock = _WEEKDAY.sub("", text.lower()), time()
    if found := _CLOCK.search(text):
        hour, minutes, half, zone = found.groups("")
        if half and int(hour) > 12:
            return {}
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        clock = time.fromisoformat(f"{hours:02}:{minutes}{zone}")
        text = text.replace(found[0], " ").strip()
    timestamps = {}
    for order in ("dmy", "mdy", "ymd") if (day := _DAY.fullmatch(text)) else ():
        with suppress(ValueError):
            parts = dict(zip(order, day.groups() if day else (), strict=True))
            timestamps[order] = datetime.combine(_date(parts["y"], parts["m"], parts["d"]), clock)
            # Beside a month's name, as in 14-Mar-24, the day comes before the year.
            if parts["m"].isalpha():
                break
    return timestamps


def _date(year: str, month: str, day: str) -> date:
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError(year)
    names = enumerate(_MONTHS.split(), 1)
    number = next((n for n, name in names if month[2:] and name.startswith(month)), month)
    # The centuries of POSIX.
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    return date(century + int(year), int(number), int(day))


def _from_number(number: Decimal) -> datetime:
    """A count since 1970, or the digits of a date."""
    if number >= 10**19:
        raise ValueError(number)
    digits = str(int(number))
    if len(digits) == 8 and number == int(number):
        return _from_iso(digits)
    if calendar := _from_digits(digits):
        # 2024030412 is an hour of 2024, and also a second of 2034.
        if len(digits) == 10:
            raise ValueError(number)
        return calendar + timedelta(seconds=float(number % 1) * (len(digits) == 14))
    if len(digits) not in _UNITS or (len(digits) == 12 and number < _FIRST_MILLISECOND):
        raise ValueError(number)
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
