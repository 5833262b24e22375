"""Finding a field in a record, and giving its value a declared type."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypeVar

from arcmill.inputs.timestamps import read_timestamps

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
_Meaning = TypeVar("_Meaning")

MISSING = object()
# In place of a value when the name fits two fields.
AMBIGUOUS = object()

_SURROGATE = re.compile("[\ud800-\udfff]")
TRUTH_WORDS = {"true": True, "yes": True, "false": False, "no": False}
_TRUTH = TRUTH_WORDS | dict.fromkeys("1ty", True) | dict.fromkeys("0fn", False)
_SIGNS = str.maketrans("\u2212\uff0d\uff0e\uff0c", "--.,")
# Digits may be grouped in threes, or as in India: 12,34,567.
_NUMBERS = {
    name: re.compile(
        rf"([-+]?(?:\d*|[1-9]\d{{0,2}}(?P<gap>[{gap}\s'\u2019])(?:\d{{2,3}}(?P=gap))*\d{{3}}))"
        rf"(?:[{mark}](\d+(?:[eE][-+]?\d+)?))?"
    )
    for name, mark, gap in (("point", ".", ","), ("comma", ",", "."))
}


class Notation(NamedTuple):
    """Settles the values that can be read in two ways."""

    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None


class Ambiguous(ValueError):
    """A value with several meanings. The message names them, and the option that chooses."""

    def __init__(self, text: str, option: str, meanings: Mapping[str, Any]) -> None:
        choices = (f"{_brief(meaning)} with {option} {name}" for name, meaning in meanings.items())
        super().__init__(f"{text.strip()!r} is ambiguous: it is {', or '.join(choices)}")
        self.meanings = list(meanings.values())


def _brief(meaning: Any) -> Any:
    return meaning.date() if isinstance(meaning, datetime) else meaning


def folded(name: str) -> str:
    return name.strip().casefold()


def look_up(record: Any, path: str) -> Any:
    """The value at a name or dotted path. An exact name wins over one in another letter case."""
    if not isinstance(record := _as_object(record), dict):
        return MISSING
    if path in record:
        return record[path]
    wanted = folded(path)
    matches = [value for name, value in record.items() if folded(name) == wanted]
    if matches:
        return matches[0] if len(matches) == 1 else AMBIGUOUS
    head, dot, rest = path.partition(".")
    if not dot:
        return MISSING
    inner = look_up(record, head)
    return inner if inner is AMBIGUOUS else look_up(inner, rest)


def field_names(record: Mapping[str, Any], depth: int = 3) -> Iterator[str]:
    for name, stored in record.items():
        if depth > 1 and (value := _as_object(stored)) and isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in field_names(value, depth - 1))
        else:
            yield name


def _as_object(value: Any) -> Any:
    """Arrow gives a map as a list of pairs."""
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return {as_text(key): item for key, item in value}
    return value


def well_formed(text: str) -> str:
    """With U+FFFD for each lone surrogate, which no Parquet string can hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return well_formed(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict | list | bool):
        return well_formed(json.dumps(value, ensure_ascii=False, default=as_text))
    return str(value)


def read_numbers(text: str) -> dict[str, Decimal]:
    """Each number that `text` can mean, by the decimal mark that gives it."""
    text, numbers = text.strip().translate(_SIGNS), {}
    for mark, pattern in _NUMBERS.items():
        if (found := pattern.fullmatch(text)) and (found[1].strip("-+") or found[3]):
            whole = found[1].replace(found["gap"] or " ", "")
            numbers[mark] = Decimal(f"{whole}.{found[3] or ''}")
    return numbers


def _settled(
    text: str, meanings: Mapping[str, _Meaning], option: str, choice: str | None
) -> _Meaning:
    if choice and choice in meanings:
        return meanings[choice]
    if len(set(meanings.values())) > 1:
        raise Ambiguous(text, option, meanings)
    if not meanings:
        raise ValueError(text)
    return next(iter(meanings.values()))


def as_number(value: Any, notation: Notation) -> Decimal:
    """`1.234` has a decimal point unless the notation says otherwise. `1,234` is ambiguous."""
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise TypeError
    if not isinstance(value, str):
        return Decimal(value)
    if notation.decimal_mark != "comma" or "." not in value:
        with suppress(ArithmeticError):
            return Decimal(value)
    meanings = read_numbers(value) or {"point": Decimal(value)}
    return _settled(value, meanings, "--decimal-mark", notation.decimal_mark)


def _as_int(value: Any, notation: Notation) -> int:
    # Nobody writes the integer 1 as 1.000, but many write 1000 so.
    if isinstance(value, str) and "." in value and (meanings := read_numbers(value)):
        value = _settled(value, meanings, "--decimal-mark", notation.decimal_mark)
    number = as_number(value, notation)
    if not -(2**63) <= number < 2**63 or number != int(number):
        raise ValueError
    return int(number)


def _as_datetime(value: Any, notation: Notation) -> datetime:
    if isinstance(value, date):
        return datetime.fromisoformat(value.isoformat())
    text = value if isinstance(value, str) else str(as_number(value, notation))
    return _settled(text, read_timestamps(text), "--date-order", notation.date_order)


def _as_timestamp(value: Any, notation: Notation) -> datetime:
    timestamp = _as_datetime(value, notation)
    return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


_CONVERTERS: dict[str, Callable[[Any, Notation], Any]] = {
    "string": lambda value, _: as_text(value),
    "int": _as_int,
    "float": lambda value, notation: float(as_number(value, notation)),
    "bool": lambda value, _: _TRUTH[folded(as_text(value))],
    "date": lambda value, notation: _as_datetime(value, notation).date(),
    "timestamp": _as_timestamp,
}


def typed(value: Any, type_name: str, notation: Notation) -> Any:
    """The value in that type, or None if it does not fit. Raises `Ambiguous`."""
    try:
        return _CONVERTERS[type_name](value, notation)
    except Ambiguous:
        raise
    except (ValueError, TypeError, KeyError, ArithmeticError):
        return None


def convert(value: Any, type_name: str, notation: Notation = Notation()) -> tuple[Any, bool]:  # noqa: B008
    """The value in that type, or None; and whether it was a misfit. An absent value is none."""
    if value is None or value is MISSING:
        return None, False
    if type_name != "string" and isinstance(value, str) and not value.strip():
        return None, False
    try:
        converted = typed(value, type_name, notation)
    except Ambiguous:
        converted = None
    return converted, converted is None
