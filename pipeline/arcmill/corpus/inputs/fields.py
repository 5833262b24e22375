"""Finding a field in a record, and giving its value a declared type."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from arcmill.corpus.inputs.moments import read_moment

MISSING = object()
# In place of a value when the name fits two fields.
AMBIGUOUS = object()

_SURROGATE = re.compile("[\ud800-\udfff]")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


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


def _as_number(value: Any) -> Decimal:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise TypeError
    return Decimal(value)


def _as_int(value: Any) -> int:
    number = _as_number(value)
    if not -(2**63) <= number < 2**63 or number != int(number):
        raise ValueError
    return int(number)


def _as_moment(value: Any) -> datetime:
    if isinstance(value, date):
        return datetime.fromisoformat(value.isoformat())
    return read_moment(value if isinstance(value, str) else str(_as_number(value)))


def _as_timestamp(value: Any) -> datetime:
    moment = _as_moment(value)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "string": as_text,
    "int": _as_int,
    "float": lambda value: float(_as_number(value)),
    "bool": lambda value: _TRUTH[folded(as_text(value))],
    "date": lambda value: _as_moment(value).date(),
    "timestamp": _as_timestamp,
}


def convert(value: Any, type_name: str) -> tuple[Any, bool]:
    """The value in that type, or None; and whether it was a misfit. An absent value is none."""
    if value is None or value is MISSING:
        return None, False
    if type_name != "string" and isinstance(value, str) and not value.strip():
        return None, False
    try:
        return _CONVERTERS[type_name](value), False
    except (ValueError, TypeError, KeyError, ArithmeticError):
        return None, True
