"""Tests on one value as SQL. An absent value is null, and so fails both `=` and `<>`."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from lark import Token

from arcmill.analytics.database.connection import quote_text
from arcmill.analytics.search.pattern import PatternError, Test

Kind = Literal["text", "number", "flag", "time"]

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# Grew splits a label such as comp:obl@agent into the features 1, 2 and deep.
_LABEL_PARTS = {"1": "^([^:@]+)", "2": ":([^@]+)", "deep": "@(.+)"}


class Value(NamedTuple):
    sql: str
    kind: Kind = "text"

    @property
    def as_text(self) -> str:
        return self.sql if self.kind == "text" else f"{self.sql}::VARCHAR"

    @property
    def as_number(self) -> str:
        return self.sql if self.kind == "number" else f"TRY_CAST({self.sql} AS DOUBLE)"


def kind_of(column: pa.Field) -> Kind:
    if pa.types.is_boolean(column.type):
        return "flag"
    if pa.types.is_temporal(column.type):
        return "time"
    return "text" if pa.types.is_string(column.type) else "number"


def feature_value(feats: str, key: str) -> Value:
    """One feature out of a `feats` column. Grew writes Number[psor] as Number__psor."""
    name = re.sub(r"__(\w+)$", r"[\1]", key)
    return _extracted(feats, rf"(?:^|\|){re.escape(name)}=([^|]+)")


def label_value(deprel: str, key: Token) -> Value:
    if key == "label":
        return Value(deprel)
    if key not in _LABEL_PARTS:
        raise PatternError(f"an edge has no '{key}', only label, 1, 2 and deep", key)
    return _extracted(deprel, _LABEL_PARTS[key])


def _extracted(column: str, expression: str) -> Value:
    return Value(f"nullif(regexp_extract({column}, {quote_text(expression)}, 1), '')")


def passes(value: Value, test: Test) -> str:
    if test.operator in ("present", "absent"):
        return f"{value.sql} IS {'NOT NULL' if test.operator == 'present' else 'NULL'}"
    if test.operator not in ("=", "<>"):
        return _in_order(value, test)
    options = [_matches(value, token) for token in test.values if token.type == "REGEX"]
    if plain := [_literal(value, token) for token in test.values if token.type != "REGEX"]:
        listed = f"= {plain[0]}" if len(plain) == 1 else f"IN ({', '.join(plain)})"
        options.append(f"{value.sql} {listed}")
    return any_of(options) if test.operator == "=" else f"NOT ({any_of(options)})"


def compare(left: Value, operator: str, right: Value) -> str:
    if left.kind == right.kind:
        return f"{left.sql} {operator} {right.sql}"
    if "number" in (left.kind, right.kind):
        return f"{left.as_number} {operator} {right.as_number}"
    return f"{left.as_text} {operator} {right.as_text}"


def all_of(conditions: Iterable[str]) -> str:
    return " AND ".join(conditions) or "true"


def any_of(conditions: list[str]) -> str:
    return conditions[0] if len(conditions) == 1 else f"({' OR '.join(conditions)})"


def _in_order(value: Value, test: Test) -> str:
    bound = test.values[-1]
    if len(test.values) > 1 or bound.type == "REGEX":
        raise PatternError(f"'{test.operator}' needs one plain value", bound)
    # A field is text unless it was kept with a type, and 900 must still come before 1900.
    if bound.type == "NUMBER" and value.kind == "text":
        return f"{value.as_number} {test.operator} {bound}"
    return f"{value.sql} {test.operator} {_literal(value, bound)}"


def _literal(value: Value, token: Token) -> str:
    if value.kind == "number":
        if not _NUMBER.fullmatch(token):
            raise PatternError("expected a number", token)
        return str(token)
    if value.kind == "flag":
        if token.lower() not in ("true", "false"):
            raise PatternError("expected true or false", token)
        return token.lower()
    return quote_text(token)


def _matches(value: Value, expression: Token) -> str:
    try:
        # Arrow and DuckDB both use RE2, and this way the error has a place in the pattern.
        pc.match_substring_regex(pa.nulls(1, pa.string()), str(expression))
    except pa.ArrowInvalid as error:
        raise PatternError(str(error), expression) from None
    return f"regexp_full_match({value.as_text}, {quote_text(expression)}, 's')"
