"""Where the values that a request names come from: rows of the tables, under SQL aliases."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
from lark import Token

from arcmill.analytics.database.connection import quote_name
from arcmill.analytics.database.reading import SENT_ID
from arcmill.analytics.search.conditions import Value, feature_value, kind_of
from arcmill.analytics.search.pattern import PatternError
from arcmill.corpus.format.tables import ARCS, SENTENCES

# What a row of `arcs` says about its head.
HEAD_COLUMNS = {"word": "head", "form": "head_form", "lemma": "head_lemma", "upos": "head_upos"}
# Position 0, which Grew puts above the root, as a row with nothing but its number.
_WITH_ANCHORS = (
    "(FROM arcs UNION ALL BY NAME SELECT doc_key, doc_id, sentence, 0 AS word FROM sentences)"
)
_WITH_ENTITIES = """(FROM {} LEFT JOIN (
    SELECT doc_key, sentence, unnest(range(first_word, last_word + 1)) AS word, label AS entity
    FROM entities
) USING (doc_key, sentence, word))"""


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
