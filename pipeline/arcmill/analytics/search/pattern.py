"""The kinds of query, and Grew's parsed. Names stay lark tokens, so an error can point at one."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args
from rich.cells import cell_len

from arcmill.analytics.printable import printable
from arcmill.errors import UsageError

# The owner of the fields of a sentence and its document.
META = "meta"

QueryKind = Literal["words", "cql", "grew"]
EXAMPLES: dict[QueryKind, str] = {
    "words": "human rights",
    "cql": '[lemma="take"] []{0,2} [upos="NOUN"]',
    "grew": "pattern { V [upos=VERB]; V -[obj]-> O }",
}
_GREW = re.compile(r"(\s|%[^\n]*\n)*(pattern|with|without|global)(\s|%[^\n]*\n)*\{")
_CQL = re.compile(r"""[\s(]*(\w+:\s*)?(\[|"|'[^']*'(\s|%|$))|.*=\s*["']""", re.DOTALL)
# As CQL, this would ask for one word with a space in it.
_QUOTED_PHRASE = re.compile(r"""\s*["“]([^"“”\\|()\[\]]*\s[^"“”\\|()\[\]]*)["”]\s*|\s*“(.+)”\s*""")


@dataclass(frozen=True)
class Field:
    owner: Token
    key: Token


@dataclass(frozen=True)
class Distance:
    measure: Token
    source: Token
    target: Token


Term = Field | Distance


@dataclass(frozen=True)
class Test:
    """What a value must be. `operator` is a comparison, `present` or `absent`."""

    operator: str
    # Plain values, and regular expressions in RE2's syntax under the token type REGEX.
    values: tuple[Token, ...] = ()


Features = tuple[tuple[Token, Test], ...]


@dataclass(frozen=True)
class Node:
    name: Token
    alternatives: tuple[Features, ...]


@dataclass(frozen=True)
class Edge:
    name: Token | None
    # None is `*`: any word, whether or not a node stands for it.
    head: Token | None
    dependent: Token | None
    features: Features
    # Whether it is a row of `edges`, and not an arc of the tree.
    enhanced: bool = False


@dataclass(frozen=True)
class Placement:
    """The order or dominance of two nodes, or where an edge lies."""

    left: Token
    operator: str
    right: Token


@dataclass(frozen=True)
class Constraint:
    term: Term
    test: Test


@dataclass(frozen=True)
class ValueComparison:
    left: Term
    operator: str
    right: Term


@dataclass(frozen=True)
class Shape:
    name: Token


Clause = Node | Edge | Placement | Constraint | ValueComparison | Shape


@dataclass
class GrewRequest:
    pattern: list[Clause] = field(default_factory=list)
    # Each `with` (True) and `without` (False) item, which stand apart from one another.
    filters: list[tuple[bool, list[Clause]]] = field(default_factory=list)


class PatternError(Exception):
    """A fault at a place in the text."""

    def __init__(self, message: str, place: Token | int) -> None:
        super().__init__(message)
        self.position = place if isinstance(place, int) else place.start_pos or 0

    def pointing_into(self, text: str, origin: str, example: str) -> "QueryError":
        return QueryError(printable(str(self)), text, self.position, origin, example)


class QueryError(UsageError):
    """A mistake at `position` in `text`, which is the query or a key, as `origin` says."""

    def __init__(self, reason: str, text: str, position: int, origin: str, example: str) -> None:
        super().__init__(reason, text, position, origin, example)
        self.reason, self.text, self.position = reason, text, position
        self.origin, self.example = origin, example

    def __str__(self) -> str:
        before = self.text[: self.position]
        row, lead = before.count("\n"), before.rpartition("\n")[2]
        line = printable(self.text.split("\n")[row])
        return (
            f"{self.origin}, line {row + 1}, column {len(lead) + 1}: {self.reason}\n"
            f"  {line}\n  {' ' * cell_len(printable(lead))}^\nFor example: {self.example}"
        )


def query_kind(text: str) -> QueryKind:
    """A query that only looks like CQL or Grew is taken for it, to be told what is wrong."""
    if _GREW.match(text):
        return "grew"
    if unquoted(text) != text or len(text.strip()) == 1:
        return "words"
    if _CQL.match(text) and "->" not in re.sub(r'"[^"]*"', "", text):
        return "cql"
    return "grew" if re.search(r"[\[{]|\w\s*->", text) else "words"


def unquoted(text: str) -> str:
    found = _QUOTED_PHRASE.fullmatch(text)
    return (found[1] or found[2]) if found else text


def collocate_pattern(lemma: str, relation: str, role: str, collocate: str) -> str:
    """The pattern whose matches a row of `collocates` counts."""
    word, label, other = (
        '"' + re.sub(r'(["\\])', r"\\\1", text) + '"' for text in (lemma, relation, collocate)
    )
    arc = f"W -[{label}]-> C" if role == "dependent" else f"C -[{label}]-> W"
    return f"pattern {{ W [lemma={word}]; C [lemma={other}]; {arc} }} global {{ prose = true }}"


def parse_request(text: str) -> GrewRequest:
    request: GrewRequest = parse("grew.lark", text, "request")
    return request


def parse_term(text: str) -> Term:
    term: Term = parse("grew.lark", text, "term")
    return term


def parse(grammar: str, text: str, start: str) -> Any:
    parser = _parser(grammar)
    try:
        return parser.parse(text, start)
    except UnexpectedCharacters as error:
        fault = "this quote is not closed" if error.char == '"' else f"unexpected '{error.char}'"
        raise PatternError(fault, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        expected = _describe(grammar, error.accepts or error.expected)
        if error.token.type == "$END":
            raise PatternError(f"it ends here; expected {expected}", len(text.rstrip())) from None
        raise PatternError(f"expected {expected}", error.token) from None


def _describe(grammar: str, terminals: set[str]) -> str:
    kinds = {"$END": "the end", "NAME": "a name", "NUMBER": "a number", "REPEAT": "a repeat"}
    kinds |= {"STRING": "a quoted string", "REGEX": 're"..."', "PCRE": "/.../"}
    kinds["LABEL"] = "a relation" if grammar == "grew.lark" else "a label"
    *others, last = sorted(
        kinds.get(name) or f"'{_parser(grammar).get_terminal(name).pattern.value}'"
        for name in terminals
    )
    return f"{', '.join(others)} or {last}" if others else last


@cache
def _parser(grammar: str) -> Lark:
    if grammar == "cql.lark":
        return Lark.open(grammar, __file__, parser="lalr", start="query")
    return Lark.open(
        grammar, __file__, parser="lalr", start=["request", "term"], transformer=_Builder()
    )


def _test(operator: Token, values: tuple[Token, ...]) -> Test:
    if values[0].type != "STAR":
        return Test(operator, values)
    if operator != "=":
        raise PatternError("'*' goes only with '='", values[0])
    return Test("present")


def _without_enhanced_marks(features: Features) -> Features:
    """Grew marks an edge of the enhanced graph by `E:` before its label, or by `enhanced=yes`."""
    plain = []
    for key, test in features:
        marked = [value.startswith("E:") for value in test.values]
        if key == "label" and any(marked):
            if not all(marked):
                fault = "the labels of one edge all begin with E:, or none does"
                raise PatternError(fault, test.values[marked.index(False)])
            plain.append(
                (key, Test(test.operator, tuple(v.update(value=v[2:]) for v in test.values)))
            )
        elif key != "enhanced":
            plain.append((key, test))
        elif (test.operator, list(map(str, test.values))) != ("=", ["yes"]):
            raise PatternError("expected enhanced=yes", key)
    return tuple(plain)


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def STRING(self, token: Token) -> Token:
        return token.update(value=re.sub(r'\\(["\\])', r"\1", token[1:-1]))

    def REGEX(self, token: Token) -> Token:
        # Grew takes OCaml's syntax here, which writes groups and alternatives as \( \| \).
        body = re.sub(r"\\(.)", lambda m: m[1] if m[1] in '"(|)' else m[0], token[3:-1])
        return token.update(value=body)

    def PCRE(self, token: Token) -> Token:
        body, _, flag = token[1:].rpartition("/")
        return token.update("REGEX", f"(?i){body}" if flag else body)

    def request(self, *items: tuple[bool | None, list[Clause]]) -> GrewRequest:
        request = GrewRequest()
        for wanted, clauses in items:
            if wanted is None:
                request.pattern += clauses
            else:
                request.filters.append((wanted, clauses))
        return request

    def pattern(self, *clauses: Clause) -> tuple[None, list[Clause]]:
        return None, list(clauses)

    global_ = pattern

    def with_(self, *clauses: Clause) -> tuple[bool, list[Clause]]:
        return True, list(clauses)

    def without(self, *clauses: Clause) -> tuple[bool, list[Clause]]:
        return False, list(clauses)

    def node(self, name: Token, *alternatives: Features) -> Node:
        return Node(name, alternatives)

    def features(self, *items: Any) -> tuple[Any, ...]:
        return items

    arrow = values = features

    def has_value(self, key: Token, operator: Token, values: Any) -> tuple[Token, Test]:
        return key, _test(operator, values)

    def present(self, key: Token) -> tuple[Token, Test]:
        return key, Test("present")

    def absent(self, key: Token) -> tuple[Token, Test]:
        return key, Test("absent")

    def labels(self, negated: Token | None, values: tuple[Token, ...]) -> tuple[Token, Test]:
        operator = values[0].update(value="<>" if negated else "=")
        return values[0].update(value="label"), _test(operator, values)

    def end(self, token: Token) -> Token:
        return token

    def edge(self, name: Token | None, head: Token, features: Features, dependent: Token) -> Edge:
        if head.type == dependent.type == "STAR":
            raise PatternError("an edge needs a node at one end", dependent)
        if name and "STAR" in (head.type, dependent.type):
            raise PatternError("an edge with '*' at one end cannot be named", name)
        first, second = (None if end.type == "STAR" else end for end in (head, dependent))
        plain = _without_enhanced_marks(features)
        return Edge(name, first, second, plain, enhanced=plain != features)

    def order(self, left: Token, operator: Token, right: Token) -> Placement:
        if operator in (">", ">>"):
            return Placement(right, operator.replace(">", "<"), left)
        return Placement(left, operator, right)

    def dominance(self, above: Token, below: Token) -> Placement:
        return Placement(above, "->>", below)

    def constraint(self, term: Term, operator: Token, other: Any) -> Constraint | ValueComparison:
        if isinstance(other, tuple):
            return Constraint(term, _test(operator, other))
        return ValueComparison(term, operator, other)

    def undefined(self, term: Term) -> Constraint:
        return Constraint(term, Test("absent"))

    def field(self, owner: Token, key: Token) -> Field:
        return Field(owner, key)

    def distance(self, measure: Token, source: Token, target: Token) -> Distance:
        if measure not in ("length", "delta"):
            raise PatternError("expected length(X, Y) or delta(X, Y)", measure)
        return Distance(measure, source, target)

    def shape(self, name: Token) -> Shape:
        return Shape(name)

    def meta(self, key: Token, operator: Token, values: tuple[Token, ...]) -> Constraint:
        return Constraint(Field(key.update(value=META), key), _test(operator, values))
