"""Run a query over a corpus: its counts, its concordance and its sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import pyarrow as pa

from arcmill.analytics.database.connection import (
    Connection,
    Relation,
    Subset,
    connect,
    explained,
    quote_name,
    restarting,
    show_tables,
)
from arcmill.analytics.database.reading import WINDOW_WORDS, read_sentences
from arcmill.analytics.database.windows import visit_windows
from arcmill.analytics.search.bindings import all_of, feature_value
from arcmill.analytics.search.compiler import compile_query
from arcmill.analytics.search.concordance import Concordance, View
from arcmill.analytics.search.fields import (
    Filters,
    check_bins,
    grouped,
    kept_fields,
    order_of,
    part_of_corpus,
    passing_documents,
)
from arcmill.analytics.sentence import Sentence, Word, unpack
from arcmill.corpus.format.folder import CorpusFolder, CorpusSnapshot
from arcmill.trees.sentences import Sentences
from arcmill.trees.writing import conllu_blocks

__all__ = ["Match", "Search", "View"]

# Counting and choosing read few columns, so they can afford larger windows than a listing.
_COUNTING_WORDS = 4_000_000
_BATCH_ROWS = 20_000
_Nodes = dict[str, int]


@dataclass(frozen=True)
class Match:
    sentence: Sentence
    # The number of the word that each node or label stands for; 0 is above the root. The other
    # words of a sequence are named by their place in it, from "1".
    nodes: dict[str, int]

    def __getitem__(self, node: str) -> Word:
        if not self.nodes[node]:
            raise KeyError(f"{node} stands for position 0, which is no word")
        return self.sentence.words[self.nodes[node] - 1]

    def _repr_svg_(self) -> str:
        from arcmill.analytics.draw.diagram import draw_svg

        return draw_svg(self.sentence, self.nodes)


class Search:
    """One query. It has one connection, so finish reading one result before the next.

    A caller that sets limits, or interrupts, gives a `connection` that has the view `trees`.
    """

    def __init__(
        self,
        corpus: CorpusFolder,
        query: str,
        by: Sequence[str] = (),
        filters: Filters = (),
        connection: Connection | None = None,
    ) -> None:
        documents = corpus.schema("documents")
        self.query, self._corpus, self._kept = query, corpus, kept_fields(documents)
        self.compiled = compile_query(query, documents, by, filters)
        self.kind = self.compiled.kind
        # Whether the last counts are in the order of years or dates, and not the largest first.
        self.in_order = False
        self._has_spans = False
        # The number of matches, if a page has run out of them.
        self._total: int | None = None
        # The latest state of the corpus, what the filters leave of it, and whether that is in view.
        self._state: CorpusSnapshot | None = None
        self._in_view = False

        def opened() -> Connection:
            return connect(corpus, "trees", choose=self._choose)

        self._connection = connection or restarting(corpus, opened)
        self._in_view = not connection
        restarting(corpus, self._check)

    def _choose(self, connection: Connection, snapshot: CorpusSnapshot) -> Subset:
        """The query has the filters too, so this only spares it the parts that cannot match."""
        own = [each for each in self.compiled.filters if each.key.tables == {"documents"}]
        self._subset = Subset(snapshot)
        if own:
            self._subset = passing_documents(connection, self._corpus, snapshot, own, exactly=False)
        self._state = snapshot
        return self._subset

    def _check(self) -> None:
        compiled = self.compiled
        keys = [*compiled.keys, *(condition.key for condition in compiled.filters)]
        if compiled.doubts or any(key.binned for key in keys):
            # A query is right or wrong for the whole corpus, whatever the filters leave.
            show_tables(self._connection, self._corpus, Subset(self._corpus.snapshot()))
            self._in_view = False
        for key, error in compiled.doubts.items():
            probe = f"FROM arcs WHERE {feature_value('feats', key).sql} IS NOT NULL LIMIT 1"
            if not self._connection.execute(probe).fetchall():
                raise error
        check_bins(self._connection, keys)

    def count(self) -> int:
        def total() -> int:
            self._keep_spans()
            self._gather("tallies", self.compiled.counts_sql)
            return self._number("SELECT sum(count) FROM tallies")

        return restarting(self._corpus, total) if self._total is None else self._total

    def words(self) -> int:
        """The size of the part of the corpus that the filters leave."""
        part, words = part_of_corpus([], self.compiled.filters)

        def total() -> int:
            self._widen()
            return self._number(f"SELECT sum({words}) {part}")

        return restarting(self._corpus, total)

    def counts(self) -> Relation:
        """A row for each group: its keys, count, words and per_million. With no keys, the count."""

        def tally() -> Relation:
            self._keep_spans()
            self._gather("tallies", self.compiled.counts_sql)
            return self._connection.sql(self._rates_sql("FROM tallies", stored=True))

        return restarting(self._corpus, tally)

    def counts_sql(self) -> str:
        """Ask before any result, or it may read this search's own temporary tables."""
        return self._rates_sql(self.compiled.counts_sql)

    def rows_sql(self, view: View) -> str:
        return Concordance(self.compiled, view, self._kept).whole_sql

    def page(self, view: View) -> pa.Table:
        """The concordance."""
        return restarting(self._corpus, lambda: pa.concat_tables(self.batches(view)))

    def pages(self, view: View) -> Iterator[Relation]:
        """The concordance in one relation or more."""
        return map(self._connection.from_arrow, self.batches(view))

    def batches(self, view: View) -> Iterator[pa.Table]:
        """The concordance in one table or more."""
        connection = self._connection
        in_input_order = not view.sort and view.sample is None
        with explained(self._corpus):
            if in_input_order and view.limit is None:
                skipped, query = view.offset, self.rows_sql(replace(view, offset=0))
                words = _COUNTING_WORDS // 4 if self.compiled.is_one_word else WINDOW_WORDS
                for _ in self._windows([words]):
                    rows = connection.sql(query).to_arrow_table()
                    yield rows.slice(skipped)
                    skipped = max(skipped - len(rows), 0)
                return
            concordance = Concordance(self.compiled, view, self._kept)

            def choose() -> None:
                if (enough := view.end if in_input_order else None) is None:
                    self._keep_spans()
                found = self._gather("chosen", concordance.candidates, enough, bool(view.sort))
                if enough is not None and found < enough:
                    self._total = found
                rows = concordance.rows("FROM chosen")
                connection.execute(f"CREATE OR REPLACE TEMP TABLE lines AS {rows}")

            restarting(self._corpus, choose)
            for start in range(0, self._number("SELECT count(*) FROM lines") or 1, _BATCH_ROWS):
                yield connection.table("lines").limit(_BATCH_ROWS, start).to_arrow_table()

    def matches(self, view: View) -> Iterator[Match]:
        for batch, found in self._sentences(view):
            sentences = list(unpack(batch))
            yield from (Match(sentences[index], nodes) for index, nodes in found)

    def conllu(self, view: View) -> Iterator[str]:
        """The sentences, with comments that say where. Neighbouring matches share a sentence."""
        for batch, found in self._sentences(view):
            blocks = list(conllu_blocks(batch))
            for index, own in groupby(found, lambda match: match[0]):
                places = "; ".join(" ".join(f"{k}={v}" for k, v in m.items()) for _, m in own)
                yield f"# matches = {places}\n{blocks[index]}" if places else blocks[index]

    def _number(self, query: str) -> int:
        return int(self._connection.execute(query).fetchall()[0][0] or 0)

    def _keep_spans(self) -> None:
        """So that a page and its count take one pass over the corpus."""
        if (spans := self.compiled.spans) and not self._has_spans:
            self._gather("spans", spans.rows)
            # The join narrows them to a window.
            spans.rows, self._has_spans = "FROM spans SEMI JOIN documents USING (doc_key)", True

    def _widen(self) -> None:
        """Show all that the filters leave of the corpus as it is now."""
        if (now := self._corpus.snapshot()) != self._state:
            self._in_view = False
            self._choose(self._connection, now)
        if not self._in_view:
            show_tables(self._connection, self._corpus, self._subset)
            self._in_view = True

    def _windows(self, sizes: list[int]) -> Iterator[None]:
        """Runs of so many words in turn, with the last size repeated. With none, all at once."""
        self._widen()
        if not sizes or self._number("SELECT sum(words) FROM documents") <= sizes[0]:
            return iter([None])
        self._in_view = False
        return visit_windows(self._connection, self._corpus, sizes, self._subset)

    def _gather(
        self, table: str, query: str, enough: int | None = None, sorts: bool = False
    ) -> int:
        """Put the rows of each window in a table, and leave the whole corpus in view."""
        at_once = (self.compiled.is_one_word or self._has_spans) and not sorts
        sizes = [] if at_once else [_COUNTING_WORDS]
        if enough is not None and not self._has_spans:
            # Most pages are full after a small window, and a rare word should not pay for many.
            sizes = [_COUNTING_WORDS * 4**n // 4 for n in range(12 if at_once else 2)]
        rows = 0
        for window, _ in enumerate(self._windows(sizes)):
            into = f"INSERT INTO {table}" if window else f"CREATE OR REPLACE TEMP TABLE {table} AS"
            rows += self._number(f"{into} FROM ({query})")
            if enough is not None and rows >= enough:
                break
        self._widen()
        return rows

    def _rates_sql(self, tallies: str, stored: bool = False) -> str:
        """With `stored`, the SQL no longer reads the corpus, which a writer may change."""
        keys = {f"key_{n}": key for n, key in enumerate(self.compiled.keys)}
        if not keys:
            return f"SELECT sum(count)::BIGINT AS count FROM ({tallies})"
        # A field of a word does not divide the corpus.
        parts = {name: key for name, key in keys.items() if key.tables}
        part, words = part_of_corpus(parts.values(), self.compiled.filters)
        groups = "".join(f"{grouped(key)} AS {name}, " for name, key in parts.items())
        sizes = f"SELECT {groups}sum({words})::BIGINT AS words {part} GROUP BY ALL"
        if stored:
            self._connection.execute(f"CREATE OR REPLACE TEMP TABLE sizes AS {sizes}")
            sizes = "FROM sizes"
        columns = {name: f"{'sizes' if name in parts else 'found'}.{name}" for name in keys}
        orders = {columns[n]: order_of(self._connection, key, part) for n, key in keys.items()}
        order = [how.format(column) for column, (how, _) in orders.items() if how]
        self.in_order = bool(order)
        # A period without a match is a point of the series too.
        zeros = parts == keys and any(periods for _, periods in orders.values())
        same = all_of(f"sizes.{name} IS NOT DISTINCT FROM found.{name}" for name in parts)
        named = ", ".join(f"{columns[n]} AS {quote_name(key.name)}" for n, key in keys.items())
        size = "all_words" if any(key.name.lower() == "words" for key in keys.values()) else "words"
        return f"""SELECT {named}, coalesce(found.count, 0) AS count, sizes.words AS {size},
    round(1e6 * coalesce(found.count, 0) / sizes.words, 2) AS per_million
FROM ({sizes}) sizes {"LEFT " if zeros else ""}JOIN (
    SELECT {", ".join(keys)}, sum(count)::BIGINT AS count FROM ({tallies}) GROUP BY ALL
) found ON {same}
WHERE sizes.words > 0
ORDER BY {", ".join([*order, "found.count DESC", *columns.values()])}"""

    def _sentences(self, view: View) -> Iterator[tuple[Sentences, list[tuple[int, _Nodes]]]]:
        """Batches of sentences, and for each match in turn its sentence's index and its nodes."""
        nodes = self.compiled.nodes
        with explained(self._corpus):
            for rows in filter(len, self.batches(view)):
                batch = read_sentences(self._connection, rows)
                keys = (batch.info[name].to_pylist() for name in ("document", "sentence"))
                index = {key: n for n, key in enumerate(zip(*keys, strict=True))}
                columns = [
                    rows[name] for name in ("doc_key", "sentence", "first_word", "last_word")
                ]
                columns += rows.columns[3 : 3 + len(nodes)]
                found = []
                for key, number, first, last, *words in zip(
                    *(column.to_pylist() for column in columns), strict=True
                ):
                    named = {n: w for n, w in zip(nodes, words, strict=True) if w is not None}
                    if self.kind != "grew":
                        others = (w for w in range(first, last + 1) if w not in words)
                        named = {str(w - first + 1): w for w in others} | named
                    # A document may have been deleted since its match was found.
                    if (key, number) in index:
                        found.append((index[key, number], named))
                yield batch, found
