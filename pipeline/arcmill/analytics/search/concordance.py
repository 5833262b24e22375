"""The steps from a query's hits to the rows of a concordance. Each takes SQL and gives SQL."""

from dataclasses import dataclass
from typing import Literal, get_args

from arcmill.analytics.database.connection import quote_name
from arcmill.analytics.search.compiler import CompiledQuery
from arcmill.errors import UsageError

Sort = Literal["left", "right", "match"]
_SORTED_WORDS = 5
# More than any corpus or sentence has, and safe to add to in SQL.
_MOST_ROWS, _MOST_WORDS = 2**60, 2**30


@dataclass(frozen=True)
class View:
    """Which matches to show. A sample is drawn first, then sorted, then cut."""

    sort: Sort | None = None
    sample: int | None = None
    seed: int = 0
    offset: int = 0
    limit: int | None = None
    # Words on each side.
    context: int = 12

    def __post_init__(self) -> None:
        if self.sort not in (None, *get_args(Sort)):
            raise UsageError(f"sort is left, right or match, not {self.sort!r}")
        for name in ("sample", "offset", "limit", "context"):
            if not 0 <= (getattr(self, name) or 0) <= _MOST_ROWS:
                raise UsageError(f"{name} cannot be {getattr(self, name)}")

    @property
    def end(self) -> int | None:
        return None if self.limit is None else self.offset + self.limit

    def shown(self, total: int) -> int:
        """How many of `total` matches it holds."""
        ends = (end for end in (total, self.sample, self.end) if end is not None)
        return max(min(ends) - self.offset, 0)


@dataclass(frozen=True)
class Concordance:
    query: CompiledQuery
    view: View
    kept: list[str]

    @property
    def whole_sql(self) -> str:
        return self.rows(self.candidates)

    @property
    def candidates(self) -> str:
        """The hits that can reach the view. Those of several windows may be put together."""
        hits = self.query.hits_sql
        if self.view.sample is not None:
            return self._sampled(hits)
        return self._cut(self._keyed(hits), 0, self.view.end)

    def rows(self, candidates: str) -> str:
        view, nodes = self.view, self.query.nodes
        if view.sample is not None:
            candidates = self._keyed(self._sampled(candidates))
        columns = {"doc_key": "hits.doc_key", "doc_id": "s.doc_id", "sentence": "hits.sentence"}
        for part in ("word", "form"):
            columns |= {f"{name}.{part}": f"hits.{part}_{n}" for n, name in enumerate(nodes)}
        for name, start, end in (("left", "a", "b"), ("match", "b", "c"), ("right", "c", "d")):
            text = f"s.text[ends.{start} - s.start_char + 1:ends.{end} - s.start_char]"
            columns[name] = rf"trim(regexp_replace({text}, '\s+', ' ', 'g'))"
        columns |= {name: f"hits.{name}" for name in ("first_word", "last_word")}
        for name in self.kept:
            columns[f"meta.{name}" if name.lower() in columns else name] = f"d.{quote_name(name)}"
        context = min(view.context, _MOST_WORDS)
        return f"""WITH hits AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY {self._order}) AS place
    FROM ({self._cut(candidates, view.offset, view.limit)})
),
ends AS (
    SELECT place, min(start_char) AS a, min(start_char) FILTER (word = first_word) AS b,
        max(end_char) FILTER (word = last_word) AS c, max(end_char) AS d
    FROM arcs JOIN hits USING (doc_key, sentence)
    WHERE word BETWEEN first_word - {context:d} AND last_word + {context:d} GROUP BY place
)
SELECT {", ".join(f"{sql} AS {quote_name(name)}" for name, sql in columns.items())}
FROM hits JOIN ends USING (place) JOIN sentences s USING (doc_key, sentence)
{"JOIN documents d ON d.doc_key = hits.doc_key" if self.kept else ""}
ORDER BY hits.place"""

    @property
    def _order(self) -> str:
        return ", ".join(["sort_key"] * bool(self.view.sort) + self.query.order)

    def _cut(self, hits: str, offset: int, limit: int | None) -> str:
        if limit is None and not offset:
            return hits
        most = "" if limit is None else f"LIMIT {limit:d} "
        return f"FROM ({hits}) ORDER BY {self._order} {most}OFFSET {offset:d}"

    def _sampled(self, hits: str) -> str:
        # DuckDB's own hash may change with its version, and a seed must keep its sample.
        lot = f"md5(concat_ws(' ', '{self.view.seed:d}', {', '.join(self.query.order)}))"
        return f"FROM ({hits}) ORDER BY {lot} LIMIT {self.view.sample:d}"

    def _keyed(self, hits: str) -> str:
        """With `sort_key`: the nearest words, from the match outwards, without case or accents."""
        if not self.view.sort:
            return hits
        near = {"left": "first_word - 1 - ", "right": "last_word + 1 + ", "match": "first_word + "}
        steps = _SORTED_WORDS if self.view.sort != "match" else "last_word - first_word + 1"
        words = "string_agg(strip_accents(lower(form)), ' ' ORDER BY step)"
        own = ", ".join(self.query.order)
        return f"""WITH unsorted AS MATERIALIZED ({hits})
SELECT unsorted.*, coalesce(sort_key, '') AS sort_key FROM unsorted LEFT JOIN (
    SELECT {own}, {words} AS sort_key
    FROM arcs JOIN (
        SELECT {own}, step, ({near[self.view.sort]}step)::INTEGER AS word
        FROM (SELECT *, unnest(range({steps})) AS step FROM unsorted)
    ) USING (doc_key, sentence, word)
    GROUP BY ALL
) USING ({own})"""
