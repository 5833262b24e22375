"""One item of a request, `pattern`, `with` or `without`, as tables and conditions."""

from collections.abc import Iterator
from itertools import combinations, product

from lark import Token

from arcmill.analytics.search.bindings import (
    Bindings,
    Value,
    Variable,
    all_of,
    any_of,
    compare,
    label_value,
    passes,
)
from arcmill.analytics.search.pattern import (
    META,
    Clause,
    Constraint,
    Distance,
    Edge,
    Node,
    PatternError,
    Placement,
    Shape,
    Term,
    ValueComparison,
)

_CONSTANT_SHAPES = {"tree": "true", "forest": "true", "cyclic": "false"}


class Scope:
    def __init__(self, clauses: list[Clause], bindings: Bindings, outer: "Scope | None") -> None:
        self._clauses, self._bindings = clauses, bindings
        self._inherited: list[Variable] = list(outer.nodes.values()) if outer else []
        self._links: list[Edge] = [clause for clause in clauses if isinstance(clause, Edge)]
        self._all_links: list[Edge] = [*(outer._links if outer else []), *self._links]
        self._edges: dict[str, Edge] = {}
        for edge in self._all_links:
            if edge.name and self._edges.setdefault(edge.name, edge) is not edge:
                raise PatternError(f"there is already an edge '{edge.name}'", edge.name)
        # As in Grew, naming a node anywhere declares it.
        self.nodes: dict[str, Variable] = dict(outer.nodes) if outer else {}
        for name in (name for clause in clauses for name in _names(clause)):
            if name not in self.nodes and name not in self._edges:
                self.nodes[name] = bindings.new_variable(str(name))
        self._own = [node for node in self.nodes.values() if node not in self._inherited]
        for edge in self._links:
            if edge.head and edge.dependent and (head := self._node(edge.head)) in self._own:
                head.may_be_anchor |= _names_root(edge)
                if not (head.carrier or edge.enhanced) and bindings.can_be_carried(head):
                    head.carrier = self._node(edge.dependent)
        # The alias of each enhanced edge between two nodes, by the clause's identity.
        self._own_edges = {
            id(edge): bindings.new_variable("edge").alias
            for edge in self._links
            if edge.enhanced and edge.head and edge.dependent
        }
        self._edge_rows: dict[int, str] = (outer._edge_rows if outer else {}) | self._own_edges
        # DuckDB crosses the outer query's tables if a subquery refers to a list in one of them.
        dominance = any(isinstance(c, Placement) and c.operator == "->>" for c in clauses)
        self._own_trees = ["trees"] if outer and self.rows and dominance else []

    @property
    def rows(self) -> list[Variable]:
        """The nodes that this item brings in and that need a row of their own."""
        return [node for node in self._own if not node.carrier]

    @property
    def tables(self) -> list[str]:
        edges = [f"edges {alias}" for alias in self._own_edges.values()]
        return [row.table for row in self.rows] + edges + self._own_trees

    @property
    def is_one_plain_row(self) -> bool:
        """Whether the item is one table, with conditions that need no subquery."""
        joined = (edge.dependent and (edge.head or not edge.enhanced) for edge in self._links)
        return len(self.tables) == 1 and all(joined)

    def conditions(self, base: str) -> list[str]:
        """All that must hold, within the sentence of the row with the alias `base`."""
        aliases = [row.alias for row in self.rows] + [*self._own_edges.values(), *self._own_trees]
        conditions = [same_sentence(alias, base) for alias in aliases if alias != base]
        conditions += [
            f"{node.column('word')} > 0"
            for node in self._own
            if node.carrier and not node.may_be_anchor
        ]
        for clause in self._clauses:
            conditions += self._conditions_of(clause, base)
        pairs = [*combinations(self._own, 2), *product(self._inherited, self._own)]
        return conditions + [
            f"{one.column('word')} <> {other.column('word')}"
            for one, other in pairs
            if not (one.name.endswith("$") or other.name.endswith("$"))
            and not self._always_differ(one.name, other.name)
        ]

    def value(self, term: Term) -> Value:
        if isinstance(term, Distance):
            delta = f"{self._word(term.target)} - {self._word(term.source)}"
            return Value(f"abs({delta})" if term.measure == "length" else f"({delta})", "number")
        if term.owner == META:
            return self._bindings.meta_value(term.key)
        if (edge := self._edges.get(term.owner)) and edge.head and edge.dependent:
            if term.key in ("length", "delta"):
                return self.value(Distance(term.key, edge.head, edge.dependent))
            if edge.enhanced:
                return label_value(f"{self._edge_rows[id(edge)]}.deprel", term.key)
            return label_value(self._node(edge.dependent).column("deprel"), term.key)
        return self._bindings.word_value(self._node(term.owner), term.key)

    def _conditions_of(self, clause: Clause, base: str) -> list[str]:
        match clause:
            case Node(name, alternatives):
                node, value = self._node(name), self._bindings.word_value
                tests = [[passes(value(node, k), test) for k, test in one] for one in alternatives]
                return tests[0] if len(tests) == 1 else [any_of([all_of(one) for one in tests])]
            case Edge():
                return (self._enhanced_edge if clause.enhanced else self._edge)(clause, base)
            case Placement():
                return [self._placement(clause)]
            case Constraint(term, test):
                return [passes(self.value(term), test)]
            case ValueComparison(left, operator, right):
                return [compare(self.value(left), operator, self.value(right))]
            case Shape(name):
                return [self._shape(name)]

    def _edge(self, edge: Edge, base: str) -> list[str]:
        below = self._node(edge.dependent) if edge.dependent else self._bindings.new_variable("any")
        tests = [passes(label_value(below.column("deprel"), k), test) for k, test in edge.features]
        head = below.column("head")
        if edge.head is None:
            return tests if _names_root(edge) else [*tests, f"{head} > 0"]
        if head != self._word(edge.head):
            tests.append(f"{head} = {self._word(edge.head)}")
        if edge.dependent:
            return tests
        holds = all_of([same_sentence(below.alias, base), *tests])
        return [f"EXISTS (FROM {below.table} WHERE {holds})"]

    def _enhanced_edge(self, edge: Edge, base: str) -> list[str]:
        alias = self._own_edges.get(id(edge)) or self._bindings.new_variable("edge").alias
        tests = [passes(label_value(f"{alias}.deprel", k), test) for k, test in edge.features]
        for column, end in (("head", edge.head), ("word", edge.dependent)):
            if end:
                tests.append(f"{alias}.{column} = {self._word(end)}")
        if edge.head and edge.dependent:
            return tests
        tests += [] if _names_root(edge) else [f"{alias}.head > 0"]
        return [f"EXISTS (FROM edges {alias} WHERE {all_of([same_sentence(alias, base), *tests])})"]

    def _placement(self, clause: Placement) -> str:
        left, operator, right = clause.left, clause.operator, clause.right
        if right in self._edges and (operator == "<<" or left in self._edges):
            (start, end), (first, last) = self._span(left), self._span(right)
            if operator == "<<" and left in self._edges:
                return f"{first} <= {start} AND {end} <= {last}"
            if operator == "<<":
                return f"{first} < {start} AND {end} < {last}"
            if operator == "<>":
                return f"({end} <= {first} OR {last} <= {start})"
            if operator == "><":
                return (
                    f"({start} < {first} AND {first} < {end} AND {end} < {last}"
                    f" OR {first} < {start} AND {start} < {last} AND {last} < {end})"
                )
        one, other = self._word(left), self._word(right)
        if operator == "->>":
            heads = "trees.heads" if self._own_trees else self._bindings.heads
            return f"dominates({heads}, {one}, {other})"
        if operator not in ("<", "<<"):
            raise PatternError(f"'{operator}' stands between two named edges", left)
        return f"{one} + 1 = {other}" if operator == "<" else f"{one} < {other}"

    def _shape(self, name: Token) -> str:
        shape = name.removeprefix("is_").removeprefix("not_")
        if not name.startswith("is_") or shape not in ("projective", *_CONSTANT_SHAPES):
            raise PatternError("expected is_projective, is_not_projective or FIELD = VALUE", name)
        holds = _CONSTANT_SHAPES.get(shape) or f"is_projective({self._bindings.heads})"
        return f"NOT {holds}" if name.startswith("is_not_") else holds

    def _always_differ(self, one: str, other: str) -> bool:
        """Whether edges keep two nodes apart. A `without` is much faster with no `<>` in it."""
        if any({edge.head, edge.dependent} == {one, other} for edge in self._all_links):
            return True
        ours, theirs = (
            [labels for e in self._all_links if e.dependent == name and (labels := _labels(e))]
            for name in (one, other)
        )
        return any(a.isdisjoint(b) for a, b in product(ours, theirs))

    def _span(self, name: Token) -> tuple[str, str]:
        if (edge := self._edges.get(name)) and edge.head and edge.dependent:
            ends = f"{self._word(edge.head)}, {self._word(edge.dependent)}"
            return f"least({ends})", f"greatest({ends})"
        return self._word(name), self._word(name)

    def _word(self, name: Token) -> str:
        return self._node(name).column("word")

    def _node(self, name: Token) -> Variable:
        if name not in self.nodes:
            what = (
                "is an edge, not a node" if name in self._edges else "is not a node of the pattern"
            )
            raise PatternError(f"'{name}' {what}", name)
        return self.nodes[name]


def same_sentence(one: str, other: str) -> str:
    return f"{one}.doc_key = {other}.doc_key AND {one}.sentence = {other}.sentence"


def _labels(edge: Edge) -> set[str]:
    """The labels that an arc of the tree allows, where it lists them all; otherwise none."""
    for key, test in () if edge.enhanced else edge.features:
        if key == "label" and test.operator == "=" and all(v.type != "REGEX" for v in test.values):
            return set(map(str, test.values))
    return set()


def _names_root(edge: Edge) -> bool:
    return any(
        test.operator == "=" and "root" in map(str, test.values) for _, test in edge.features
    )


def _names(clause: Clause | Term) -> Iterator[Token]:
    match clause:
        case Node(name):
            yield name
        case Edge(_, head, dependent):
            yield from (end for end in (head, dependent) if end)
        case Placement(left, _, right) | Distance(_, left, right):
            yield from (left, right)
        case Constraint(term):
            yield from _names(term)
        case ValueComparison(one, _, other):
            yield from (*_names(one), *_names(other))
        case Shape():
            pass
        case _ if clause.owner != META:
            yield clause.owner
