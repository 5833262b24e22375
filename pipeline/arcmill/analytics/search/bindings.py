"""Maps a pattern's nodes and fields to SQL aliases and columns, and its tests to conditions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from lark import Token

from arcmill.analytics.database.connection import quote_name, quote_text
from arcmill.analytics.database.reading import SENT_ID
from arcmill.analytics.search.pattern import PatternError, Test
from arcmill.corpus.format.tables import ARCS, SENTENCES

# What a row of `arcs` says about its head.
HEAD_COLUMNS = {"word": "head", "form": "head_form", "lemma": "head_lemma", "upos": "head_upos"}
# Position 0, which Grew puts above the root, as a row with nothing but its number.
_WITH_ANCHORS = (
    "(FROM arcs UNION ALL BY NAME SELECT doc_key, doc_id, sentence, 0 AS word FROM sentences"
    " WHERE words > 0)"
)
_WITH_ENTITIES = """(FROM {} LEFT JOIN (
    SELECT doc_key, sentence, unnest(range(first_word, last_word + 1)) AS word, label AS entity
    FROM entities
) USING (doc_key, sentence, word))"""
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


@dataclass(eq=False)
class Variable:
    """A node of the request."""

    name: str
    alias: str
    # The columns read so far, by alias; all the variables of a request share this.
    reads: defaultdict[str, set[str]]
    may_be_anchor: bool = False
    # A dependent whose row holds all that is asked of this node, which saves a scan and a join.
    carrier: "Variable | None" = None

    @property
    def table(self) -> str:
        rows = _WITH_ANCHORS if self.may_be_anchor else "arcs"
        if "entity" in self.reads[self.alias]:
            rows = _WITH_ENTITIES.format(rows)
        return f"{rows} {self.alias}"

    def column(self, name: str) -> str:
        self.reads[self.alias].add(name)
        if self.carrier:
            return self.carrier.column(HEAD_COLUMNS[name])
        return f"{self.alias}.{name}"

    def value(self, key: str) -> Value:
        """A column of `arcs`, the label of the word's entity, or else a feature."""
        if key == "entity":
            return Value(self.column("entity"))
        name = "word" if key == "__id__" else key
        if name in ARCS.schema.names:
            return Value(self.column(name), kind_of(ARCS.schema.field(name)))
        return feature_value(self.column("feats"), key)


@dataclass
class Bindings:
    """The variables of one request, and the tables about whole sentences that it needs."""

    documents: pa.Schema
    # The columns that each alias will be asked for, where an earlier pass has found out.
    expected_reads: Mapping[str, set[str]] | None
    reads: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    tables: set[str] = field(default_factory=set)
    # Keys that were taken for features, though UD's start with a capital.
    doubtful_features: list[Token] = field(default_factory=list)
    count: int = 0

    def new_variable(self, name: str) -> Variable:
        # The number keeps `v` apart from `V`, which SQL would not.
        self.count += 1
        stem = re.sub(r"^[^A-Za-z]+|[^A-Za-z0-9]", "", name) or "node"
        return Variable(name, f"{stem}_{self.count}", self.reads)

    def can_be_carried(self, variable: Variable) -> bool:
        expected = self.expected_reads
        return expected is not None and expected[variable.alias] <= HEAD_COLUMNS.keys()

    def word_value(self, variable: Variable, key: Token) -> Value:
        if key not in (*ARCS.schema.names, "__id__", "entity") and not key[:1].isupper():
            self.doubtful_features.append(key)
        return variable.value(key)

    @property
    def heads(self) -> str:
        self.tables.add("trees")
        return "trees.heads"

    def meta_value(self, key: Token) -> Value:
        """A column of the sentence or of its document."""
        # Of the names that both tables have, the document's are the ones that a user chose.
        for table, schema in (("documents", self.documents), ("sentences", SENTENCES.schema)):
            for column in schema:
                if column.name.lower() == key.lower() and (table, key) != ("documents", "words"):
                    self.tables.add(table)
                    return Value(f"{table}.{quote_name(column.name)}", kind_of(column))
        if key == "sent_id":
            self.tables.add("sentences")
            return Value(f"({SENT_ID.format('sentences')})")
        known = ", ".join(
            dict.fromkeys([*self.documents.names, *SENTENCES.schema.names, "sent_id"])
        )
        raise PatternError(f"no document or sentence has a field '{key}', only {known}", key)
