"""Plain words and CQL, as a table of the spans that they match.

One word is a filter on `arcs`. For more, each sentence that could match becomes a string with a
record `<NUMBER:BITS>` for each word, where a bit says whether the word passes one of the query's
tests. The query becomes a regular expression over such records, and is tried at each word.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from lark import Token, Tree

from arcmill.analytics.database.connection import quote_text
from arcmill.analytics.search.bindings import Bindings, Value, all_of, any_of, passes
from arcmill.analytics.search.pattern import Distance, PatternError, Term, Test, parse

# The owner of the fields of a whole match, as in `match.lemma`.
MATCH = "match"
_ATTRIBUTES = {"word": "form", "lc": "form", "lemma_lc": "lemma", "pos": "upos", "tag": "xpos"}
_MOST_REPEATS = 1000
_SPECIAL = re.compile(r"[\\.^$*+?()\[\]{}|]")
# Scripts that put no space between words: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f]")


@dataclass(frozen=True)
class _Part:
    """Some of a query. The sets hold conditions on a row of `arcs`."""

    regex: str
    # Its first word meets one of these.
    opening: frozenset[str]
    # Each of these is met by some word of it.
    needed: frozenset[str]
    may_be_empty: bool = False

    def then(self, other: "_Part") -> "_Part":
        opening = self.opening | other.opening if self.may_be_empty else self.opening
        empty = self.may_be_empty and other.may_be_empty
        return _Part(self.regex + other.regex, opening, self.needed | other.needed, empty)

    def otherwise(self, other: "_Part") -> "_Part":
        either = frozenset([any_of(sorted(self.opening | other.opening))])
        return _Part(
            f"(?:{self.regex}|{other.regex})",
            self.opening | other.opening,
            self.needed & other.needed or (either if self.needed and other.needed else frozenset()),
            self.may_be_empty or other.may_be_empty,
        )


@dataclass
class WordSequence:
    """A query's matches as the table `hit`: doc_key, sentence, first_word and last_word."""

    bindings: Bindings
    labels: list[str] = field(default_factory=list)
    # Whether it only filters rows, so that its memory does not follow the size of the corpus.
    is_one_word: bool = False

    def __post_init__(self) -> None:
        self._word = self.bindings.new_variable("w")
        self._tests: dict[str, int] = {}
        # The words of a plain query that the tokenizer may have cut up.
        self._compounds: list[str] = []
        self._values: dict[str, str] = {}
        # The query for the spans alone.
        self.rows = ""

    @property
    def table(self) -> str:
        if not self._values:
            return f"({self.rows}) hit"
        values = ", ".join(f"{sql} AS {name}" for sql, name in self._values.items())
        word = self._word.alias
        return f"""(
    SELECT span.*, {values}
    FROM ({self.rows}) span JOIN {self._word.table} USING (doc_key, sentence)
    WHERE {word}.word BETWEEN first_word AND last_word GROUP BY ALL
) hit"""

    def value(self, term: Term) -> Value:
        """A field of a labelled word, or those of all the words of a match."""
        owner = term.measure if isinstance(term, Distance) else term.owner
        if isinstance(term, Distance) or owner not in (MATCH, *self.labels):
            known = " or ".join([MATCH, *self.labels])
            raise PatternError(f"'{owner}' is not a label of the query: use {known}", owner)
        own, word = self.bindings.word_value(self._word, term.key), self._word.column("word")
        if owner in self.labels:
            sql = f"min({own.sql}) FILTER ({word} = label_{self.labels.index(owner)})"
        else:
            own = Value(own.as_text)
            sql = f"string_agg(coalesce({own.sql}, '_'), ' ' ORDER BY {word})"
        return Value(f"hit.{self._values.setdefault(sql, f'value_{len(self._values)}')}", own.kind)

    def read_words(self, text: str) -> None:
        if not (words := pc.utf8_lower(pa.array(text.split(), pa.string())).to_pylist()):
            raise PatternError("the query is empty", 0)
        if len(words) == 1 and not _may_be_cut(words[0]):
            self._one_word(*self._spelled(words[0]))
        else:
            self._search(reduce(_Part.then, map(self._plain_word, words)))

    def read_cql(self, text: str) -> None:
        (choice,) = parse("cql.lark", text, "query").children
        part = self._part(choice)
        if part.may_be_empty:
            raise PatternError("every word of this query is optional", 0)
        items = list(choice.find_data("item"))
        if len(items) == 1 and items[0].children[1] is None:
            self._one_word(*part.opening)
        else:
            self._search(part)

    def _spelled(self, word: str) -> tuple[str, str]:
        """The conditions that a row is this word, and that it is part of a token spelled so."""
        forms = {unicodedata.normalize(kind, word) for kind in ("NFC", "NFD")}
        forms = {re.sub("['’]", mark, form) for form in forms for mark in "'’"}

        # Asking for the length first saves a third of the time. İ and ẞ shrink in lower case.
        sizes = [len(form.encode()) for form in forms]
        lengths = f"{min(sizes)} AND {max(sizes) + word.count('i') + word.count('ß')}"

        def holds(column: str) -> str:
            value = self._word.column(column)
            if not _has_wildcard(word):
                same = f"lower({value}) IN ({', '.join(map(quote_text, sorted(forms)))})"
                return f"if(strlen({value}) BETWEEN {lengths}, {same}, false)"
            wild = (".*".join(map(re.escape, form.split("*"))) for form in sorted(forms))
            return f"regexp_full_match(lower({value}), {quote_text('|'.join(wild))})"

        token = "false" if _has_wildcard(word) else holds("token")
        return f"({holds('form')} OR {holds('lemma')})", token

    def _plain_word(self, word: str) -> _Part:
        alone, in_token = self._spelled(word)
        choices, opening = [f"(?:{self._record(in_token)}){{2,}}", self._record(alone)], []
        if _may_be_cut(word):
            word = word.replace("’", "'")
            self._compounds.append(word)
            letters = (letter.encode().hex().upper() for letter in word)
            choices.append(r"<\d+:[01]*=" + r"(?:><\d+:[01]*=)?".join(letters) + ">")
            opening.append(f"starts_with({quote_text(word)}, {self._spelling})")
        first = frozenset([any_of([alone, in_token, *opening])])
        return _Part(f"(?:{'|'.join(choices)})", first, first)

    @property
    def _spelling(self) -> str:
        return f"replace(lower({self._word.column('form')}), '’', '''')"

    def _record(self, test: str, number: str = r"\d+") -> str:
        bit = self._tests.setdefault(test, len(self._tests))
        return f"<{number}:{'.' * bit}1[^>]*>"

    def _part(self, tree: Tree[Any]) -> _Part:
        children: list[Any] = tree.children
        if tree.data in ("choice", "series"):
            join = _Part.otherwise if tree.data == "choice" else _Part.then
            return reduce(join, map(self._part, children))
        if tree.data == "item":
            atom, repeat = children
            is_gap = atom.data == "token" and atom.children[1] is None
            return _repeated(self._part(atom), repeat, is_gap) if repeat else self._part(atom)
        label, inside, *flag = children
        if tree.data == "bare":
            test = self._compared(inside.update(value="word"), "=", inside, *flag)
        else:
            test = self._condition(inside) if inside else "true"
        if label and label[:-1] in (*self.labels, MATCH, "meta"):
            raise PatternError(f"the name '{label[:-1]}' is taken", label)
        self.labels += [label[:-1]] if label else []
        regex = self._record(test, r"(\d+)" if label else r"\d+")
        return _Part(regex, frozenset([test]), frozenset([test] if inside else []))

    def _condition(self, tree: Tree[Any]) -> str:
        children: list[Any] = tree.children
        if tree.data == "compared":
            return self._compared(*children)
        parts = [self._condition(child) for child in children]
        if tree.data == "negated":
            return f"(({parts[0]}) IS NOT true)"
        return any_of(parts) if tree.data == "either" else f"({all_of(parts)})"

    def _compared(self, key: Token, operator: str, quoted: Token, caseless: Token | None) -> str:
        name = key.update(value=_ATTRIBUTES.get(key, key))
        value = Value(self.bindings.word_value(self._word, name).as_text)
        value = Value(f"lower({value.sql})") if key in ("lc", "lemma_lc") else value
        body = re.sub(r"\\(.)", lambda m: m[1] if m[1] in "\"'" else m[0], quoted[1:-1])
        body = re.escape(body) if operator.endswith("==") else body
        if caseless or _SPECIAL.search(body):
            quoted = quoted.update("REGEX", f"(?i){body}" if caseless else body)
        else:
            quoted = quoted.update(value=body)
        holds = passes(value, Test("=", (quoted,)))
        return f"(({holds}) IS NOT true)" if operator.startswith("!") else holds

    def _one_word(self, test: str, in_token: str = "false") -> None:
        self.is_one_word, rows = True, self._word.table
        label = ", word AS label_0" if self.labels else ""
        self.rows = (
            f"SELECT doc_key, sentence, word AS first_word, word AS last_word{label} "
            f"FROM {rows} WHERE {test}"
        )
        if in_token != "false":
            self.rows += f""" AND ({in_token}) IS NOT true
    UNION ALL SELECT doc_key, sentence, min(word), max(word) FROM {rows} WHERE {in_token}
    GROUP BY doc_key, sentence, start_char"""

    def _search(self, part: _Part) -> None:
        regex, rows = f"^({part.regex})", self._word.table
        try:
            pc.match_substring_regex(pa.nulls(1, pa.string()), regex)
        except pa.ArrowInvalid:
            raise PatternError("this query is too long, with all its repeats", 0) from None
        record = ["'<'", "word", "':'", *(f"if({test}, '1', '0')" for test in self._tests)]
        if self._compounds:
            piece = f"contains({quote_text(' '.join(self._compounds))}, {self._spelling})"
            record.append(f"if({piece}, '=' || hex({self._spelling}), '')")
        candidates = ""
        if needed := sorted(part.needed):
            candidates = f"""SEMI JOIN (
                SELECT doc_key, sentence FROM {rows} WHERE {any_of(needed)}
                GROUP BY ALL HAVING {all_of(f"bool_or({test})" for test in needed)}
            ) USING (doc_key, sentence)"""
        labels = [f"label_{n}" for n in range(len(self.labels))]
        numbers = "".join(f", nullif(found.{name}, '')::INTEGER AS {name}" for name in labels)
        self.rows = f"""
    SELECT doc_key, sentence, first_word,
        (first_word + length(found.whole) - length(replace(found.whole, '>', '')) - 1)::INTEGER
        AS last_word{numbers}
    FROM (
        SELECT doc_key, sentence, first_word, regexp_extract(
            substr(records, instr(records, '<' || first_word || ':')),
            {quote_text(regex)}, {["whole", *labels]}
        ) AS found
        FROM (
            SELECT doc_key, sentence, string_agg(record, '' ORDER BY word) AS records,
                unnest(list(word) FILTER (opens)) AS first_word
            FROM (
                SELECT doc_key, sentence, word, concat({", ".join(record)}, '>') AS record,
                    {any_of(sorted(part.opening))} AS opens
                FROM {rows} {candidates}
            )
            GROUP BY doc_key, sentence
        )
    )
    WHERE found.whole <> ''
    QUALIFY last_word > coalesce(max(last_word) OVER (
        PARTITION BY doc_key, sentence ORDER BY first_word
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), 0)"""


def _repeated(part: _Part, repeat: Token, is_gap: bool) -> _Part:
    bounds = {"?": "0,1", "*": "0,", "+": "1,"}.get(repeat) or repeat[1:-1].replace(" ", "")
    low, comma, high = bounds.partition(",")
    least, most = int(low or 0), int(high or _MOST_REPEATS) if comma else int(low)
    if not least <= most <= _MOST_REPEATS:
        raise PatternError(
            f"expected the least number, then the most, up to {_MOST_REPEATS}", repeat
        )
    regex = f"(?:{part.regex}){{{least}{comma}{high and most}}}{'?' if is_gap else ''}"
    needed = part.needed if least else frozenset()
    return _Part(regex, part.opening, needed, part.may_be_empty or not least)


def _has_wildcard(word: str) -> bool:
    return "*" in word and bool(word.strip("*"))


def _may_be_cut(word: str) -> bool:
    """Whether the corpus may have it as several words, as with `well-known` or `東京大学`."""
    letters = all(unicodedata.category(letter)[0] in "LM" for letter in word) or word.isdigit()
    return (
        len(word) > 1 and not _has_wildcard(word) and not (letters and not _UNSPACED.search(word))
    )
