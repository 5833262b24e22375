"""The concordance with its chart, and a word's collocates."""

import glob
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from arcmill.analytics.database.connection import Connection, Relation
from arcmill.analytics.search.matches import Search, View
from arcmill.analytics.search.pattern import collocate_pattern
from arcmill.corpus.format.shards import short_digest
from arcmill.errors import UsageError
from arcmill.explorer.address import Address, link
from arcmill.explorer.overview import examples
from arcmill.explorer.page import BasePage, Export, Filters, Rows, Statement, records
from arcmill.storage.drafts import appearing_whole

_LINES, _BARS, _BARS_IN_ORDER, _COLLOCATES = 30, 20, 400, 10
_SORTS = ("left", "right", "match")
# These relations are the most frequent and say the least, so they come last.
_FUNCTION_WORDS = ("aux", "case", "cc", "clf", "cop", "det", "expl", "mark")
_OF_THE_MATCH = ("match.form", "match.lemma", "match.upos")
_TOTALS, _KEPT_TOTALS = ("head_counts", "dependent_counts"), 12


class SearchPage(BasePage):
    def form(self) -> str:
        return self.render("search_form")

    def parts(self) -> list[Callable[[], str]]:
        """The first lines come at once. Counting reads the whole corpus, so it follows them."""
        if not self.at["q"].strip():
            return [lambda: self.render("search_help", examples=examples(self))]
        return [self.results, self._chart]

    def download(self) -> Iterable[Relation]:
        if self.at["rows"] == "counts":
            return [self._search(self.at["by"]).counts()]
        return self._search().pages(self._view())

    def _search(self, *by: str) -> Search:
        return Search(self.corpus, self.at["q"], by, self.filters(), self.connect("trees"))

    def _view(self, offset: int = 0, limit: int | None = None) -> View:
        at = self.at
        if at["sort"] not in ("", *_SORTS):
            raise UsageError(f"sort must be one of {', '.join(_SORTS)}")
        sample = at.number("sample", 1) if at["sample"] else None
        sort: Any = at["sort"] or None
        return View(sort, sample, at.number("seed", 0, least=0), offset, limit)

    def results(self) -> str:
        start = (self.at.number("page", 1) - 1) * _LINES
        search = self._search()
        table = search.page(self._view(start, _LINES + 1))
        nodes = [name.removesuffix(".word") for name in table.column_names[3:]]
        self._nodes = nodes = [
            n for n in nodes if f"{n}.word" in table.column_names and n != "meta"
        ]
        self._kind, self._found = search.kind, bool(start or len(table))
        lines = table.slice(0, _LINES).to_pylist()
        for line in lines:
            named = {line[f"{node}.word"]: f":{node}" for node in nodes if line[f"{node}.word"]}
            span = range(line["first_word"] or 1, (line["last_word"] or 0) + 1)
            marks = named if search.kind == "grew" else dict.fromkeys(span[:40], "") | named
            line["tree"] = link(
                "tree",
                key=line["doc_key"],
                sentence=line["sentence"],
                mark=[f"{word}{name}" for word, name in marks.items()],
            )
        given = [name for name in ("sort", "sample", "seed") if self.at[name]]
        options = [part for name in given for part in (f"--{name}", self.at[name].strip())]
        export = self.exported("search", self.at["q"], options, self.filters())
        more = len(table) > _LINES
        return self.render(
            "concordance", lines=lines, start=start, size=_LINES, more=more, export=export
        )

    def _chart(self) -> str:
        if not self._found:
            return ""
        of_match = [f"{node}.{column}" for node in self._nodes for column in ("lemma", "form")]
        of_match += _OF_THE_MATCH if self._kind != "grew" else ()
        varied = [f for f in self.fields if len(f.values) > 1 and (f.period or f.complete)]
        varied.sort(key=lambda field: (not field.period, field.name == "language"))
        by = self.at["by"] or [*(f.period or f.name for f in varied), *of_match, "source"][0]
        keys = [key for field in self.fields for key in field.periods or [field.name]]
        search = self._search(by)
        counts = search.counts()
        [(total, groups)] = counts.aggregate("coalesce(sum(#2), 0), count(*)").fetchall()
        shown = counts.project("#1::VARCHAR AS value, #2 AS count, #4 AS rate")
        bars = records(shown.limit(_BARS_IN_ORDER if search.in_order else _BARS))
        if not search.in_order:
            bars.sort(key=lambda bar: -(bar["rate"] or 0))
        export = self.exported(
            "search", self.at["q"], ["--by", by], self.filters(), rows="counts", by=by
        )
        return self.render(
            "chart",
            total=total,
            words=search.words(),
            by=by,
            keys=list(dict.fromkeys([*keys, *of_match, "source", "doc_id", by])),
            bars=bars,
            left_out=groups - len(bars),
            export=export,
        )


class Side(NamedTuple):
    """A word in a part of the corpus."""

    lemma: str
    filters: Filters
    export: Export
    # By relation and role.
    collocates: dict[tuple[str, str], Rows]

    def sentences(self, row: dict[str, Any]) -> Address:
        query = collocate_pattern(self.lemma, row["relation"], row["role"], row["collocate"])
        return link("search", q=query)


class WordPage(BasePage):
    views = ("collocates",)

    def form(self) -> str:
        return self.render("word_form")

    def statement(self) -> Statement:
        return self._statements()[-1 if self.at["rows"] == "second" else 0]

    def _statements(self) -> list[Statement]:
        """The second side is like the first in all that it does not set."""
        lemma, other, part = self.at["lemma"].strip(), self.at["other"].strip(), self.filters("vs")
        least = {"min_count": self.at.number("min", 1)} if self.at["min"] else {}
        sides = [(lemma, self.filters())]
        if other or part:
            same = [pair for pair in self.filters() if pair[0] not in dict(part)]
            sides.append((other or lemma, same + part))
        return [Statement("collocates", {"lemma": word, **least}, own) for word, own in sides]

    def results(self) -> str:
        if not (lemma := self.at["lemma"].strip()):
            return self.render("word_help", word=next(iter(examples(self).values()), None))
        sides = list(map(self._side, self._statements(), (None, "second")))
        sizes = defaultdict[tuple[str, str], int](int)
        for side in sides:
            for group, rows in side.collocates.items():
                sizes[group] += sum(row["count"] for row in rows)
        groups = sorted(
            sizes, key=lambda g: (g[0].partition(":")[0] in _FUNCTION_WORDS, -sizes[g], g)
        )
        lemmas = [] if groups else self._lemmas_of(lemma)
        return self.render("word", sides=sides, groups=groups, lemmas=lemmas)

    def _side(self, statement: Statement, name: str | None) -> Side:
        top = {**statement.parameters, "top": self.at.number("top", _COLLOCATES, most=1000)}
        groups = defaultdict(list)
        connection = self.with_totals(list(statement.filters))
        for row in records(self.run(statement._replace(parameters=top), connection)):
            groups[row["relation"], row["role"]].append(row)
        self.close()
        export = self.export(statement, rows=name)
        return Side(top["lemma"], list(statement.filters), export, dict(groups))

    def with_totals(self, filters: Filters) -> Connection:
        """Two of the three passes over `arcs` are the same for any word, so workers share them."""
        connection = self.connect(*self.views, filters=filters)
        if not (scratch := self.served.scratch):
            return connection
        state, part = (short_digest(ascii(each)) for each in (self.shown, sorted(filters)))
        folder = scratch / f"totals-{state}-{part}"
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                with appearing_whole(folder) as draft:
                    draft.mkdir()
                    for view in _TOTALS:
                        totals = connection.view(view).aggregate("lemma, deprel, count(*) AS count")
                        totals.to_parquet(str(draft / view))
            os.utime(folder)
        with FileLock(scratch / "lock"):
            kept = sorted(filter(Path.is_dir, scratch.glob("totals-*")), key=os.path.getmtime)
            for old in kept[:-_KEPT_TOTALS]:
                shutil.rmtree(old)
        for view in _TOTALS:
            file = glob.escape(str(folder / view))
            connection.read_parquet(file, hive_partitioning=False).create_view(view)
        return connection

    def _lemmas_of(self, typed: str) -> list[str]:
        query = """
            SELECT lemma FROM arcs WHERE lower($typed) IN (lower(form), lower(lemma))
            AND lemma <> $typed GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 5
        """
        found = self.run(Statement(query, {"typed": typed}, self.filters()))
        return [lemma for (lemma,) in found.fetchall()]
