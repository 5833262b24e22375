"""The rows of `facts`, `arguments` and `quotations`, and noun phrases.

Each table is a mapping of columns, in which `sentence_index` stands for the keys.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, offsets_of, ranges
from arcmill.facts.clauses import ASSERTED, CONDITIONAL, POSSIBLE, UNKNOWN, Clauses, Phrases
from arcmill.facts.names import Names, find_names
from arcmill.facts.quotes import Marks, quotation_parts
from arcmill.facts.truth import WEAK, WEAK_CONJUNCT, WEAK_LONE_OBJECT, Truth
from arcmill.facts.words import MODALITIES, Words, lexicon_of, nullable, spell, take, utf8
from arcmill.languages.codes import UNDETERMINED
from arcmill.languages.detection import detect_language
from arcmill.trees.columns import strings_of
from arcmill.trees.entities import OUTSIDE
from arcmill.trees.graphs import Edges, has_deps, read_deps, without_unreadable_deps
from arcmill.trees.sentences import Sentences

Columns = dict[str, pa.Array]
ROLES = ("other", "clause", "time", "amount", "recipient", "place")
_VOICES = ("active", "passive", "copular")


class Extracted(NamedTuple):
    facts: Columns
    arguments: Columns
    quotations: Columns


def extract(trees: Sentences, language: str | None, names: Names | None = None) -> Extracted:
    """With no `language`, as for an imported treebank, each document's own is detected."""
    if not trees.word_count or trees.words["head"].null_count:
        return Extracted({}, {}, {})
    if language:
        return _Batch(trees, language, names or find_names(trees, language)).tables()
    found = []
    for code, sentences in _by_language(trees).items():
        own = trees.take(sentences)
        code = "en" if code == UNDETERMINED else code
        if own.word_count:
            tables = _Batch(own, code, find_names(own, None)).tables()
            for table in tables:
                table["sentence_index"] = pa.array(sentences).take(table["sentence_index"])
            found.append(tables)
    return Extracted(*map(_in_order, zip(*found, strict=True)))


def _by_language(trees: Sentences) -> dict[str, Offsets]:
    keys = trees.info["doc_key" if "doc_key" in trees.info else "document"].to_numpy()
    edges = np.concatenate([[0], np.flatnonzero(np.diff(keys)) + 1, [len(keys)]])
    sentences = pa.LargeListArray.from_arrays(edges, trees.info["text"].cast(pa.string()))
    codes = np.array([detect_language(text.as_py()) for text in pc.binary_join(sentences, " ")])
    return {
        str(code): np.flatnonzero(np.repeat(codes == code, np.diff(edges))) for code in set(codes)
    }


def _in_order(parts: tuple[Columns, ...]) -> Columns:
    joined = {name: pa.concat_arrays([part[name] for part in parts]) for name in parts[0]}
    order = pc.sort_indices(joined["sentence_index"])
    return {name: column.take(order) for name, column in joined.items()}


def _given_subjects(trees: Sentences, language: str) -> Offsets:
    """Each word's subject in an annotated graph. The edges that rules would add say nothing new."""
    found = np.full(trees.word_count + 1, -1)
    if not has_deps(trees):
        return found
    from arcmill.trees.enhancing.rules import enhance

    def keys(edges: Edges) -> Offsets:
        subjects = pc.match_substring_regex(
            edges.deprels.cast(pa.string()), "^nsubj(:pass|:xsubj)*$"
        )
        edges = edges.filter(np.array(subjects) & (edges.heads > 0))
        return edges.head_rows(trees.offsets) * len(found) + edges.rows

    given = keys(read_deps(without_unreadable_deps(trees)[0]))
    verbs, subjects = np.divmod(np.setdiff1d(given, keys(enhance(trees, language))), len(found))
    verbs, first = np.unique(verbs, return_index=True)
    found[verbs] = subjects[first]
    return found


class _Groups:
    """Items by their owner, which is a word."""

    def __init__(self, owners: Offsets, count: int) -> None:
        self._order = np.argsort(owners, kind="stable")
        self.sizes = np.bincount(owners, minlength=count + 1)
        self._starts = offsets_of(self.sizes)[:-1]

    def of(self, owners: Offsets) -> tuple[Offsets, Offsets]:
        """Each item of each of these owners: the owner's place here, and the item's."""
        sizes = self.sizes[owners]
        items = self._order[ranges(self._starts[owners], sizes)]
        return np.repeat(np.arange(len(owners)), sizes), items


def _named(values: tuple[str, ...], numbers: NDArray[Any]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(numbers.astype(np.int32), pa.array(values))


class _Batch:
    def __init__(self, trees: Sentences, language: str, names: Names) -> None:
        self.words = w = Words(trees, lexicon_of(language))
        self.clauses = c = Clauses(w, _given_subjects(trees, language))
        self.phrases, self.marks = Phrases(c), Marks(c)
        self.truth, self.names = Truth(c, self.marks.quoted), names
        self.resolved = np.append(names.resolved, False)
        self._has_name = np.append(names.name.is_valid(), False)
        self.numbers = np.append(trees.positions, 0).astype(np.int32)

    def tables(self) -> Extracted:
        c, w = self.clauses, self.words
        # "wants" in "wants to sell" states nothing of its own.
        self.controls = w.has(c.controlled & w.related("xcomp|advcl") & (c.verbal | c.copular))
        idle = (
            self.controls
            & ((c.object < 0) | c.copular)
            & ~(c.passive & w.has(c.controlled & w.related("advcl")))
        )
        stating = (c.verbal | c.copular) & ~idle
        stating &= (c.subject >= 0) | (c.object >= 0) | (c.agent >= 0)
        # Nor does "it is false", without what is.
        stating &= ~(c.copular & (c.subject < 0) & w.has(c.complement))
        self.parts = quotation_parts(c, self.phrases, self.marks)
        self.idle, verbs = idle, np.flatnonzero(stating)
        self._find_arguments()
        return Extracted(self._facts(verbs), self._arguments(verbs), self._quotations())

    def _find_arguments(self) -> None:
        c, w, p, head = self.clauses, self.words, self.phrases, self.words.head
        self.helpers = c.auxiliaries | w.particles | c.clitics | w.related("expl")
        self.helpers |= w.related("advmod") & (self.truth.words | w.listed("weak_negation"))
        self.helpers |= w.related("mark") & c.predicate[head] & (w.rows > head)
        kinds = w.related("obl|iobj|obj|advmod|advcl|ccomp|xcomp|csubj|nmod")
        further = kinds & c.predicate[head] & ~(p.parts & ~c.verbal[head]) & ~self.helpers
        further &= ~c.markers & ~c.tag & ~(c.pronouns & w.related("advmod"))
        for own in (c.own_subject, c.own_object, c.own_agent):
            further &= own[head] != w.rows
        self.further = further

    def _with_conjuncts(self, verbs: Offsets, heads: Offsets) -> tuple[Offsets, Offsets]:
        """Each of `heads`, then its conjuncts: the place of each among `heads`, and its word."""
        places, items = self._conjuncts[0].of(heads)
        words, firsts, verb = self._conjuncts[1][items], heads[places], verbs[places]
        kept = ((words < verb) == (firsts < verb)) | (firsts == verb)
        # With a preposition of its own, it continues some other phrase.
        marked = self.words.has(self.words.related("case") & (self.words.rows < self.words.head))
        kept &= ~marked[words] | marked[firsts]
        places = np.concatenate([np.arange(len(heads)), places[kept]])
        order = np.argsort(places, kind="stable")
        return places[order], np.concatenate([heads, words[kept]])[order]

    @cached_property
    def _conjuncts(self) -> tuple[_Groups, Offsets]:
        w = self.words
        later = w.related("conj") & ~self.clauses.predicate & (w.head >= 0)
        rows = np.flatnonzero(later)
        return _Groups(w.climb(later)[rows], w.count), rows

    def _facts(self, verbs: Offsets) -> Columns:
        c, w, truth = self.clauses, self.words, self.truth
        places, subjects = self._with_conjuncts(verbs, c.subject[verbs])
        verbs = verbs[places]
        others = np.where(c.passive, c.agent, c.object)[verbs]
        places, others = self._with_conjuncts(verbs, others)
        verbs, subjects = verbs[places], subjects[places]
        passive, copular = c.passive[verbs], c.copular[verbs]
        heads = np.where(copular, c.copula[verbs], verbs)
        sides = [(own, *self.phrases.beside(own, heads)) for own in (subjects, others)]
        relative = [c.by_pronoun[verbs], c.stands_for[c.own_object[verbs]] != c.own_object[verbs]]
        modality = truth.modality[verbs]
        either = truth.disjoined[subjects] | truth.disjoined[others]
        negated = (
            truth.negated[verbs] | truth.denied[subjects] | truth.denied[others] & (others != verbs)
        )
        modality = np.where(either & ~negated & (modality == ASSERTED), POSSIBLE, modality)
        # The preposition of a complement is part of what is said: "Ana is in Paris".
        case = w.child(w.related("case") & (w.rows < w.head))
        preposition = np.where(copular, np.where(case[others] < 0, case[verbs], case[others]), -1)
        added = w.forms.take(np.where(copular, preposition, w.particle[verbs]))
        lemma = _joined(w.lemmas.take(heads), w.lemmas.take(preposition))
        confidence = np.fmin.reduce([w.confidence[rows] for rows in (verbs, subjects, others)])
        lone = (subjects < 0) & (others > verbs) & ~passive & ~copular
        weak = w.confidence[verbs] < np.where(c.continues[verbs], WEAK_CONJUNCT, WEAK)
        weak |= w.confidence[subjects] < WEAK
        # An object's confidence mostly tells of the phrases after it.
        least = np.where(lone, WEAK_LONE_OBJECT, WEAK * w.related("conj")[others])
        weak |= w.confidence[others] < least
        # A noun that continues an adjective belongs to some other list.
        weak |= (
            copular
            & (w.tagged("ADJ")[verbs] != w.tagged("ADJ")[others])
            & ~w.tagged("VERB")[others]
        )
        modality = np.where(weak & (modality == ASSERTED), UNKNOWN, modality)
        # "se dirigió" is not "dirigió".
        clitic = np.where(passive | copular, -1, w.child(c.clitics)[verbs])
        written = _joined(w.forms.take(heads), added)
        columns = {
            "sentence_index": pa.array(w.sentence[verbs]),
            "predicate": pc.coalesce(
                pc.binary_join_element_wise(w.forms.take(clitic), written, " "), written
            ),
            "predicate_lemma": lemma,
            "predicate_word": pa.array(self.numbers[heads]),
            "predicate_start": pa.array(w.spans[0][heads]),
            "predicate_end": pa.array(w.spans[1][heads]),
            "negated": pa.array(negated),
            "modality": _named(MODALITIES, modality),
            "voice": _named(_VOICES, passive + 2 * copular),
            "confidence": pa.array(confidence, from_pandas=True),
            "statement": self._statements(verbs, sides),
        }
        for side, own in (("subject", ~passive), ("object", passive)):
            rows, low, high = (np.where(own, one, two) for one, two in zip(*sides, strict=True))
            name = self._name(rows)
            by_pronoun = np.where(own, *relative) & w.tagged("PROPN")[rows]
            columns |= {
                side: w.cut(low, high),
                f"{side}_lemma": w.lemmas.take(rows),
                f"{side}_name": name,
                f"{side}_entity": take(self.names.label, rows),
                f"{side}_resolved": pa.array(self.resolved[rows] | by_pronoun),
                f"{side}_start": nullable(w.spans[0][low], rows),
                f"{side}_end": nullable(w.spans[1][high], rows),
                f"{side}_word": nullable(self.numbers[rows], rows),
            }
        return columns

    def _statements(
        self, verbs: Offsets, sides: list[tuple[Offsets, Offsets, Offsets]]
    ) -> pa.Array:
        """Each clause in the text's own words, with the verbs that control it and its subject."""
        c, w, p = self.clauses, self.words, self.phrases
        aside = c.adverbial & p.set_off & (c.marker != CONDITIONAL)
        lead = c.markers & c.controlled[c.served] & (c.served == w.head)
        wanted = (self.further & ~aside | self.helpers | lead) & (c.stands_for == w.rows)
        parts = np.flatnonzero(wanted & (w.head >= 0))
        groups, facts = _Groups(w.head[parts], w.count), np.arange(len(verbs))
        # Each piece has its fact, its first and last word, and a key to sort by.
        pieces: list[tuple[Offsets, Offsets, Offsets, Offsets]] = []

        def add(owners: Offsets, low: Offsets, high: Offsets, keys: Offsets | None = None) -> None:
            kept = low >= 0
            pieces.append(
                (owners[kept], low[kept], high[kept], (2 * low if keys is None else keys)[kept])
            )

        def add_parts(owners: Offsets, of: Offsets, only: Flags | None = None) -> None:
            places, items = groups.of(of)
            owners, rows = owners[places], parts[items]
            low, high = p.low[rows], p.high[rows]
            kept = (verbs[owners] < low) | (high < verbs[owners])
            add(owners, np.where(kept if only is None else kept & only[rows], low, -1), high)

        (subjects, low, high), (others, other_low, other_high) = sides
        # What the clause borrows goes where it would stand: "Ana mends nets".
        late = (w.head[subjects] != verbs) & (low > verbs) & (c.own_subject[verbs] < 0)
        antecedent = c.relative[verbs] | c.participial[verbs]
        add(
            facts,
            low,
            high,
            np.where(late | antecedent & (subjects == c.governor[verbs]), -1, 2 * low),
        )
        case = w.child(w.related("case") & (w.rows > w.head))[subjects]
        add(facts, np.where((case == high + 1) & ~antecedent, case, -1), case)
        gap = (others == c.governor[verbs]) & antecedent
        cases = w.child(w.related("case") & ~w.related("nmod:poss")[w.head])
        marked = np.where(
            cases[others] < 0, cases[np.where(c.passive, c.agent, c.object)[verbs]], cases[others]
        )
        marked = np.where(gap, cases[c.own_agent[verbs]], marked)
        add(facts, marked, marked, 2 * np.where(gap, verbs, np.minimum(marked, other_high)) + gap)
        # A restrictive such as French "que" belongs to no phrase.
        only = w.child(w.listed("restrictives") & w.related("advmod"))[others]
        add(facts, only, only)
        add(facts, other_low, other_high, np.where(gap, 2 * verbs + 1, 2 * other_low))
        add(facts, np.where(c.copular[verbs], -1, verbs), verbs)
        add_parts(facts, verbs)
        oblique = w.child(self.further & (c.stands_for != w.rows))[verbs]
        # "the port in which it lies" gives "it lies in the port".
        case, last = cases[oblique], 2 * p.high[verbs] + 1
        add(facts, case, case, last)
        add(facts, *p.beside(np.where(oblique < 0, -1, c.governor[verbs]), verbs), last)
        places, items = _Groups(self.parts.verbs, w.count).of(verbs)
        add(places, self.parts.low[items], self.parts.high[items])
        at = verbs
        while len(facts):
            shares = c.continues[at] & (c.shares_auxiliary[at] | c.controlled[at])
            add_parts(facts[shares], c.first[at[shares]], c.function | self.truth.words)
            facts, at = facts[c.controlled[at]], c.governor[at[c.controlled[at]]]
            add(facts, at, at)
            add_parts(facts, at)
            for rows in (c.subject[at], c.own_object[at]):
                rows = np.where(rows == c.subject[verbs[facts]], -1, rows)
                add(facts, *p.beside(rows, at))
        owners, low, high, keys = map(np.concatenate, zip(*pieces, strict=True))
        order = np.argsort(owners * (2 * w.count + 4) + keys, kind="stable")
        low, high = low[order], high[order]
        data, starts, ends = w.text
        starts, ends = starts[low], ends[high]
        # A resolved pronoun gives way to its name.
        named = np.flatnonzero(
            self.resolved[low] & (low == high) & w.related("nsubj|obj|iobj")[low]
        )
        if len(named):
            extra, edges = utf8(self.names.name.take(low[named]).cast(pa.string()))
            starts[named], ends[named] = edges[:-1] + len(data), edges[1:] + len(data)
            data = np.concatenate([data, extra])
        sizes = np.bincount(owners, minlength=len(verbs))
        return spell(data, starts, ends, offsets_of(sizes), sizes > 0)

    def _arguments(self, verbs: Offsets) -> Columns:
        c, w, p = self.clauses, self.words, self.phrases
        rows = np.flatnonzero(
            self.further & ~(c.controlled & self.idle[w.head] & w.related("xcomp|advcl"))
        )
        groups = _Groups(w.head[rows], w.count)
        found, at = list[tuple[Offsets, Offsets]](), verbs
        # "In May it managed to sell": a verb that has no row hands its arguments down.
        while len(at) or not found:
            places, items = groups.of(at)
            found.append((verbs[places], rows[items]))
            goes_on = c.controlled[at] & self.idle[c.governor[at]]
            verbs, at = verbs[goes_on], c.governor[at[goes_on]]
        verbs, own = map(np.concatenate, zip(*found, strict=True))
        kept = np.flatnonzero((own != c.subject[verbs]) & (own != verbs))
        kept = kept[np.lexsort((own[kept], verbs[kept]))]
        verbs, own = verbs[kept], own[kept]
        marker_low, marker_high = w.child(c.markers)[own], w.child(c.markers, last=True)[own]
        # The marker is the run of such words at one end of the phrase.
        runs = np.flatnonzero(~c.markers)
        leading = (marker_low >= 0) & (marker_low < own)
        marker_low = np.where(leading | (marker_low < 0), marker_low, np.maximum(marker_low, 0))
        marker_high = np.where(marker_low < 0, -1, runs[np.searchsorted(runs, marker_low)] - 1)
        marker_high = np.where(leading, np.minimum(marker_high, own - 1), marker_high)
        low, high = p.low[own], p.high[own]
        low = np.where(leading & (marker_low == low), marker_high + 1, low)
        high = np.where(~leading & (marker_low > own) & (marker_high >= high), marker_low - 1, high)
        # The article of German "im" goes with its preposition.
        low += leading & (low < own) & (w.spans[0][low] < w.spans[1][marker_high])
        word = c.stands_for[own]
        antecedent = p.beside(word, verbs)
        low, high = (
            np.where(word == own, one, two)
            for one, two in zip((low, high), antecedent, strict=True)
        )
        heads = np.where(c.copular[verbs], c.copula[verbs], verbs)
        return {
            "sentence_index": pa.array(w.sentence[verbs]),
            "predicate_word": pa.array(self.numbers[heads]),
            "role": _named(ROLES, self._roles(own, word)),
            "marker": pc.utf8_lower(w.cut(marker_low, marker_high)),
            "text": w.cut(low, high),
            "lemma": w.lemmas.take(word),
            "entity": take(self.names.label, word),
            "name": self._name(word),
            "word": pa.array(self.numbers[word]),
            "start_char": pa.array(w.spans[0][low]),
            "end_char": pa.array(w.spans[1][high]),
        }

    def _roles(self, own: Offsets, word: Offsets) -> Offsets:
        c, w = self.clauses, self.words
        labels = take(self.names.label, word)
        known, numbers = strings_of(labels.dictionary), labels.indices.fill_null(-1).to_numpy()

        def labelled(*names: str) -> Flags:
            found: Flags = np.array([label in names for label in (*known, None)]).take(numbers)
            return found

        number = w.tagged("NUM|SYM")
        counted = w.has(w.related("nummod"))
        dated = w.spelled(r"^(1[0-9]|20)\d\ds?$|^\d\d?:\d\d$", number & ~counted)
        dated |= w.related("obl:tmod") | w.listed("times")
        dated |= (number | w.tagged("ADJ")) & w.has(w.listed("times") & ~w.related("case"))
        proper, animate = w.tagged("PROPN")[word], labelled("PER") | w.tagged("PRON")[word]
        located = c.marked("place_markers")[own]
        place = labelled("LOC", "GPE", "FAC") | w.listed("places")[word]
        giving = (
            c.marked("recipient_markers")[own] & (c.has_target | c.passive | c.saying)[w.head[own]]
        )
        giving &= animate | labelled("ORG") | w.listed("giving")[w.head[own]]
        tests = [
            (c.predicate & w.related("advcl|ccomp|xcomp|csubj") | c.verbal)[own],
            dated[word] | c.marked("time_markers")[own] | labelled("DATE", "TIME"),
            (number | counted & w.listed("units") | w.listed("units") & w.has(number))[word]
            | labelled("MONEY", "QUANTITY", "PERCENT"),
            c.recipients[own] & ~place | giving & ~place,
            place & (located | ~w.has(c.markers)[own])
            | located & proper & ~animate & ~labelled("ORG"),
        ]
        return np.select(tests, list(range(1, len(ROLES))))

    def _quotations(self) -> Columns:
        c, w = self.clauses, self.words
        parts = self.parts
        verbs, firsts = np.unique(parts.verbs, return_index=True)
        groups = np.append(firsts, len(parts.verbs))
        speakers = np.where(c.passive, c.agent, c.subject)[verbs]
        direct = np.diff(offsets_of(parts.direct)[groups]) > 0
        data, starts, ends = w.text
        every = np.ones(len(verbs), np.bool_)
        denied = self.truth.denied[speakers]
        columns = {
            "sentence_index": pa.array(w.sentence[verbs]),
            "speaker": w.cut(*self.phrases.beside(speakers, verbs)),
            "verb": w.lemmas.take(verbs),
            "quotation": spell(data, starts[parts.low], ends[parts.high], groups, every, " … "),
            "direct": pa.array(direct),
            "speaker_name": self._name(speakers),
            "speaker_entity": take(self.names.label, speakers),
            "start_char": pa.array(w.spans[0][parts.low[firsts]]),
            "end_char": pa.array(w.spans[1][parts.high[groups[1:] - 1]]),
            "speaker_word": nullable(self.numbers[speakers], speakers),
            "verb_word": pa.array(self.numbers[verbs]),
            "negated": pa.array(self.truth.negated[verbs] | denied),
            "modality": _named(MODALITIES, self.truth.modality[verbs]),
            "speaker_resolved": pa.array(
                self.resolved[speakers] | c.by_pronoun[verbs] & w.tagged("PROPN")[speakers]
            ),
        }
        # Where a language leaves its subject out, a finite verb still has a speaker.
        tensed = (c.finite | ~w.featured("VerbForm")) & ~c.passive
        kept = pa.array((speakers >= 0) | direct | tensed[verbs])
        return {name: column.filter(kept) for name, column in columns.items()}

    def _name(self, rows: Offsets) -> pa.Array:
        """The fullest name that the document has, or the name as it stands, or the lemma."""
        w = self.words
        carrier, low, high = self._proper_names
        own = carrier[rows]
        known = take(self.names.name, np.where(self._has_name[rows], rows, own)).cast(pa.string())
        proper = np.where(w.tagged("PROPN")[own], own, -1)
        written = w.cut(low[proper], high[proper])
        # A lemma undoes the case ending of a name, but some treebanks write it in lower case.
        lemmas = w.lemmas.take(own)
        plain = (low[own] == high[own]) & ~np.array(pc.utf8_is_lower(lemmas).fill_null(True))
        return pc.coalesce(known, pc.if_else(plain, lemmas, written), lemmas)

    @cached_property
    def _proper_names(self) -> tuple[Offsets, Offsets, Offsets]:
        """The word that carries each word's name, and the extent of the name that each heads."""
        w, head = self.words, self.words.head
        proper = w.tagged("PROPN")
        parts = w.related("flat|compound|nummod") & w.tagged("PROPN|NUM|X")
        capital = w.spelled(r"^\p{Lu}", w.related("amod|compound") & proper[head])
        parts |= capital & (self.numbers > 1)
        parts |= (
            w.related("nmod") & proper & (w.rows == head + 2) & w.before(w.listed("name_links"))
        )
        # "Präsident Macron"
        titled = w.related("flat|appos") & proper & w.tagged("NOUN")[head] & (w.rows > head)
        titled = w.child(titled & ~self.phrases.set_off)
        return np.where(titled < 0, w.rows, titled), *w.extents(parts & proper[head])


def _joined(first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.coalesce(pc.binary_join_element_wise(first, second, " "), first)


def noun_phrases(trees: Sentences, names: Names) -> Columns:
    """Those of the view `noun_phrases`: nouns with their modifiers, but with no clause."""
    if not trees.word_count:
        return {}
    w = Words(trees, lexicon_of(UNDETERMINED))
    head = w.head
    modifies = w.related("det|amod|compound|flat|nummod|nmod|fixed|goeswith|clf")
    degree = w.related("advmod") & w.tagged("ADJ|ADV|NUM")[head] & (w.rows == head - 1)
    degree &= ~w.featured("^Polarity=Neg$") & ~w.spelled("(?i)^(not|n't|never)$", degree)
    nominal = ~w.tagged("VERB|AUX")[head] | w.related("compound$|obl:npmod")
    modifies = (modifies | degree) & nominal & (head >= 0)
    listed = w.related("conj") & nominal & ~w.has(w.related("cop|nsubj$|nsubj:pass"))
    counted = modifies | w.related("case|conj|cc|advmod") & nominal
    low, high = w.rows.copy(), w.rows.copy()
    words = at = np.flatnonzero(counted & (head >= 0))
    while len(words):
        own = modifies[at]
        np.minimum.at(low, head[at[own]], words[own])
        np.maximum.at(high, head[at[own]], words[own])
        climbs = (modifies | listed)[head[at]]
        words, at = words[climbs], head[at[climbs]]
    parts = w.related("compound|flat|fixed|goeswith|det|amod|expl|nmod:desc")
    rows = np.flatnonzero(w.tagged("NOUN|PROPN|PRON") & ~parts)
    named = pc.not_equal(trees.strings("entity"), OUTSIDE).fill_null(False)
    low, high, numbers = low[rows], high[rows], trees.positions
    return {
        "sentence_index": pa.array(w.sentence[rows]),
        "head_word": pa.array(numbers[rows]),
        "first_word": pa.array(numbers[low]),
        "last_word": pa.array(numbers[high]),
        "start_char": pa.array(w.spans[0][low]),
        "end_char": pa.array(w.spans[1][high]),
        "text": w.cut(low, high),
        "lemma": w.lemmas.take(rows),
        **{name: trees.strings(name).take(rows) for name in ("upos", "deprel")},
        "entity": take(names.label, np.where(np.array(named)[rows], rows, -1)),
    }
