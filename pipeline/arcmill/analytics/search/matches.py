"""Run a tree pattern over a corpus."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from arcmill.analytics.database.connection import Relation, connect, explained, restarting
from arcmill.analytics.database.formats import first_rows
from arcmill.analytics.database.reading import WINDOW_WORDS, read_sentences
from arcmill.analytics.database.windows import visit_windows
from arcmill.analytics.search.bindings import feature_value
from arcmill.analytics.search.compiler import compile_pattern
from arcmill.analytics.sentence import Sentence, Word, unpack
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.trees.sentences import Sentences
from arcmill.trees.writing import conllu_blocks

# A count reads few columns, so it can afford larger windows than a listing.
_COUNTING_WORDS = 4_000_000


@dataclass(frozen=True)
class Match:
    sentence: Sentence
    # The number of the word that each node of the pattern stands for; 0 is above the root.
    nodes: dict[str, int]

    def __getitem__(self, node: str) -> Word:
        if not self.nodes[node]:
            raise KeyError(f"{node} stands for position 0, which is no word")
        return self.sentence.words[self.nodes[node] - 1]

    def _repr_svg_(self) -> str:
        from arcmill.analytics.draw.diagram import draw_svg

        return draw_svg(self.sentence, self.nodes)


class Search:
    """One pattern. It has one connection, so finish reading one result before the next."""

    def __init__(self, corpus: CorpusFolder, pattern: str, by: Sequence[str] = ()) -> None:
        self.pattern, self._corpus = pattern, corpus
        self.compiled = compile_pattern(pattern, corpus.schema("documents"), by)
        restarting(corpus, self._connect)

    def _connect(self) -> None:
        self._connection = connect(self._corpus, "trees")
        for key, error in self.compiled.doubts.items():
            probe = f"FROM arcs WHERE {feature_value('feats', key).sql} IS NOT NULL LIMIT 1"
            if not self._connection.execute(probe).fetchall():
                raise error

    def counts(self) -> Relation:
        """A row for each group, the largest first; one row when there is nothing to group by."""
        connection, query = self._connection, self.compiled.counts_sql

        def tally() -> None:
            for window, _ in enumerate(visit_windows(connection, self._corpus, _COUNTING_WORDS)):
                into = "INSERT INTO tallies" if window else "CREATE OR REPLACE TABLE tallies AS"
                connection.execute(f"{into} {query}")

        restarting(self._corpus, tally)
        with explained():
            # By position, since a group may be named `count` too.
            *groups, total = (f"#{n + 1}" for n in range(len(connection.table("tallies").columns)))
            columns = ", ".join([*groups, f"sum({total})::BIGINT AS count"])
            order = ", ".join([f"{len(groups) + 1} DESC", *(group[1:] for group in groups)])
            return connection.sql(f"SELECT {columns} FROM tallies GROUP BY ALL ORDER BY {order}")

    def first_counts(self, most: int) -> tuple[Relation, int]:
        """The largest groups, and how many others there are."""
        return first_rows(self._connection, self.counts(), most)

    def count(self) -> int:
        return sum(row[-1] for row in self.counts().fetchall())

    def pages(self, limit: int | None) -> Iterator[Relation]:
        """The rows of the first `limit` matches, in one relation or more."""
        return map(self._connection.from_arrow, self._rows(limit))

    def matches(self, limit: int | None) -> Iterator[Match]:
        for batch, found in self._sentences(limit):
            for sentence, matches in zip(unpack(batch), found, strict=True):
                yield from (Match(sentence, nodes) for nodes in matches)

    def conllu(self, limit: int | None) -> Iterator[str]:
        """Each sentence that holds a match, once, with comments that say where."""
        for batch, found in self._sentences(limit):
            for block, matches in zip(conllu_blocks(batch), found, strict=True):
                places = "; ".join(" ".join(f"{k}={v}" for k, v in m.items()) for m in matches)
                yield f"# matches = {places}\n{block}" if self.compiled.nodes else block

    def _rows(self, limit: int | None) -> Iterator[pa.Table]:
        with explained(self._corpus):
            for _ in visit_windows(self._connection, self._corpus, WINDOW_WORDS):
                cut = "" if limit is None else f" LIMIT {limit:d}"
                rows = self._connection.sql(self.compiled.matches_sql + cut).to_arrow_table()
                yield rows
                if limit is not None and (limit := limit - len(rows)) == 0:
                    return

    def _sentences(
        self, limit: int | None
    ) -> Iterator[tuple[Sentences, list[list[dict[str, int]]]]]:
        """Batches of the sentences that hold a match, each sentence with its matches."""
        nodes = self.compiled.nodes
        with explained(self._corpus):
            for rows in filter(len, self._rows(limit)):
                found = defaultdict(list)
                columns = (rows.column(i).to_pylist() for i in (0, *range(2, 3 + len(nodes))))
                for doc_key, sentence, *words in zip(*columns, strict=True):
                    found[doc_key, sentence].append(dict(zip(nodes, words, strict=True)))
                yield read_sentences(self._connection, rows), list(found.values())
