"""The conditions of --where, as written and as tests of a record's values."""

import csv
import operator
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from arcmill.inputs.fields import (
    MISSING,
    TRUTH_WORDS,
    Ambiguous,
    Notation,
    as_number,
    as_text,
    folded,
    typed,
)

_ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_IN = r"\s+(not\s+)?in"
_BRACKETED_LIST = re.compile(rf"([^=]+?){_IN}\s*(?:\((.*)\)|\[(.*)\])\s*", re.IGNORECASE)
_BARE_LIST = re.compile(rf"([^=<>]+?){_IN}\s+([^=<>]+)", re.IGNORECASE)
# The first `=` decides, so that a value may hold anything.
_COMPARISON = re.compile(r"([^=]*?)([<>!]?=)(.*)|([^<>]*)(<>|<|>)(.*)", re.DOTALL)
_PERIOD = re.compile(r"\d{4}(-\d\d){0,2}")
# Spaces around a cell, and the `.0` that pandas gives the integers of a column with gaps.
_PADDING = re.compile(r"^\s+|(?<=\d)\.0$|(?<!\s)\s+$")
_FIGURES = re.compile(r"\d[\d\s.,:/-]*")

Test = Callable[[Any], bool]


class Condition(NamedTuple):
    field: str
    # `=` and `!=` stand for `in` and `not in` too.
    operator: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if listed := _BRACKETED_LIST.fullmatch(text) or _BARE_LIST.fullmatch(text):
            field, negated, *items = listed.groups("")
            if not (values := _items("".join(items))):
                raise ValueError(f"the list in '{text}' is empty")
            return cls(field.strip(), "!=" if negated else "=", values)
        match = _COMPARISON.fullmatch(text)
        field, sign, value = [g for g in match.groups() if g is not None] if match else [""] * 3
        if not field.strip():
            raise ValueError(
                f"'{text}' is not FIELD=VALUE, the same with !=, <, <=, > or >=, or FIELD in A,B"
            )
        if sign == "=":
            spaced = field.endswith(" ") and value.startswith(" ")
            return cls(field, sign, (value.strip() if spaced else value,))
        value = value.strip()
        if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
            value = value[1:-1]
        if sign in _ORDERS and (not value or value[0] in "<>="):
            raise ValueError(f"'{text}' has no value to compare with")
        return cls(field.strip(), sign.replace("<>", "!="), (value,))

    def __str__(self) -> str:
        if self.values[1:]:
            return f"{self.field} {'not ' * (self.operator == '!=')}in {','.join(self.values)}"
        return f"{self.field}{self.operator}{self.values[0]}"

    def test(self, notation: Notation) -> Test:
        """Whether a value meets it. A list does if an item does; `!=` is just `=` negated.

        Raises ValueError for a bad bound. The test raises `Ambiguous` if a value's meanings differ
        in the outcome.
        """
        if self.operator in _ORDERS:
            one = _ordering(_ORDERS[self.operator], self.values[0], notation)
        else:
            one = _equality(self.values)
        negated = self.operator == "!="

        def meets(value: Any) -> bool:
            items = value if isinstance(value, list) else [value]
            return any(one(item) for item in items if item not in (None, MISSING)) != negated

        return meets


def combined(texts: Iterable[str]) -> list[Condition]:
    """Conditions that must all hold: the values that `=` gives one field are alternatives."""
    equal: dict[str, tuple[str, ...]] = {}
    others = []
    for condition in map(Condition.parse, texts):
        if condition.operator == "=":
            equal[condition.field] = equal.get(condition.field, ()) + condition.values
        else:
            others.append(condition)
    return [*(Condition(field, "=", values) for field, values in equal.items()), *others]


def _items(text: str) -> tuple[str, ...]:
    text = text.strip()
    quote = "'" if re.search(r"(^|,)\s*'", text) else '"'
    try:
        cells = next(csv.reader([text], quotechar=quote, skipinitialspace=True))
    except csv.Error:
        raise ValueError(f"{text!r} is not a list on one line") from None
    return tuple(cell.strip() for cell in cells)


def _number(value: Any, notation: Notation = Notation(None, "point")) -> Decimal | None:  # noqa: B008
    try:
        # By its text, so that the float 0.1 equals the 0.1 that was typed.
        number = as_number(value, notation) if isinstance(value, str) else Decimal(str(value))
    except ArithmeticError:
        return None
    return None if number.is_nan() else number


def _equality(values: Iterable[str]) -> Test:
    """As text, so `007` is not 7. But a column of floats has 2000.0 where the user means 2000."""
    texts = set(values)
    numbers = set(map(_number, texts)) - {None}
    # A spreadsheet turns `false` into `FALSE`, and a form may have `No`.
    truths = {TRUTH_WORDS.get(folded(text)) for text in texts} - {None}
    return lambda item: (
        (text := as_text(item)) in texts
        or _PADDING.sub("", text) in texts
        or (isinstance(item, float | Decimal) and _number(item) in numbers)
        or (bool(truths) and TRUTH_WORDS.get(folded(text)) in truths)
    )


def _ordering(holds: Callable[[Any, Any], Any], bound: str, notation: Notation) -> Test:
    """The bound says how to compare: as numbers, as times, or else as text."""
    number, period = _number(bound, notation), _PERIOD.fullmatch(bound)
    timestamp = typed(bound, "timestamp", notation)
    if number is None and timestamp is None and not period:
        if _FIGURES.fullmatch(bound):
            kinds = "neither a number like 1200.5 nor a date like 2024-01-31"
            raise ValueError(f"'{bound}' is {kinds}")
        return lambda item: bool(holds(as_text(item), bound))

    def compare(item: Any) -> bool:
        if number is not None and (own := _number(item, notation)) is not None:
            return bool(holds(own, number))
        if (time := typed(item, "timestamp", notation)) is None:
            # A year or month alone, in a field of dates, counts as far as it goes.
            text = as_text(item).strip()
            return bool(period and _PERIOD.fullmatch(text) and holds(text[: len(bound)], bound))
        if period:
            return bool(holds(time.isoformat()[: len(bound)], bound))
        return timestamp is not None and bool(holds(time, timestamp))

    def meets(item: Any) -> bool:
        try:
            return compare(item)
        except Ambiguous as ambiguous:
            if len(outcomes := set(map(compare, ambiguous.meanings))) > 1:
                raise
            return outcomes.pop()

    return meets
