"""The name that each word stands for, within its document.

A mention is an entity without its title and possessive, or a run of proper nouns that was not
tagged as one. Mentions with the same words are one spelling. Each spelling lists the ways in which
it can be shortened, and a mention that is short for exactly one name takes that name.

Links depend on labels, and labels are settled by links. The two are repeated until nothing changes,
so sentences that are read back with their settled labels give the same names.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, offsets_of, ranges
from arcmill.facts import name_cues as cue
from arcmill.facts.name_cues import Cues, cues_of
from arcmill.facts.pronouns import resolve_pronouns
from arcmill.trees.entities import VALUE_LABELS, entity_runs, entity_spans
from arcmill.trees.sentences import Sentences

_UNTAGGED, _PERSON, _GROUP, _PLACE, _OTHER = range(5)
_KINDS = {"PER": _PERSON, "PERSON": _PERSON, "ORG": _GROUP, "LOC": _PLACE, "GPE": _PLACE}
_KIND_BITS = np.array([0, cue.NAMED_PERSON, cue.NAMED_GROUP, cue.NAMED_THING, cue.NAMED_THING])
_GENDERS = cue.MALE | cue.FEMALE
_GIVEN = cue.MALE_NAME | cue.FEMALE_NAME
# How a name is shortened: to a surname, to a given name, by its words for a company, by other
# words, to its initials, or to what follows it in brackets.
_SURNAME, _FIRST_NAME, _CORE, _CLIPPED, _INITIALS, _GLOSS = range(6)
# A short form that could stand for more names than this is not worth comparing with each.
_MOST_CANDIDATES = 32
_MOST_ROUNDS = 6


class Names(NamedTuple):
    """`name`, `label` and `resolved` have a row for each word.

    A name is set on the words of its mentions, and on the pronouns that were `resolved` to it.
    `entities` is `entity_spans` with each `label` settled, and the column `name`. The words of a
    date or an amount have a label and no name, and its own `name` is its text.
    """

    name: pa.DictionaryArray
    label: pa.DictionaryArray
    resolved: Flags
    entities: pa.RecordBatch


class _Mentions(NamedTuple):
    """The entities in their order, and then the runs of proper nouns."""

    firsts: Offsets
    lasts: Offsets
    # The word that has the mention's relation. It may be a title, and so lie before `firsts`.
    heads: Offsets
    # The bits of its titles.
    titles: Offsets


class _Words(NamedTuple):
    """The words by which mentions are compared: no punctuation, articles or possessives."""

    rows: Offsets
    mention: Offsets
    counts: Offsets
    # The place of each word in `vocabulary`.
    ids: Offsets
    vocabulary: pa.Array

    def key(self, chosen: Flags) -> Offsets:
        """For each mention, a 64-bit hash of the chosen words in their order."""
        starts, seen = offsets_of(self.counts)[:-1], np.cumsum(chosen)
        place: Offsets = seen - (seen - chosen)[starts][self.mention]
        keys: Offsets = np.add.reduceat(_mixed(self.ids + (place << 32)) * chosen, starts)
        return keys

    def acronym(self, letters: pa.Array, chosen: Flags) -> Offsets:
        """The key of the one word that the first letters of the chosen words spell."""
        counts = np.bincount(self.mention[chosen], minlength=len(self.counts))
        return _mixed(self.find(_joined(letters.filter(chosen), counts)) + (1 << 32))

    def find(self, words: pa.Array) -> Offsets:
        """Their ids. A word that no mention has gets one that matches nothing."""
        found = pc.index_in(words, self.vocabulary).fill_null(len(self.vocabulary))
        return np.array(found, np.int64)

    def take(self, mentions: Offsets) -> "_Words":
        counts = self.counts[mentions]
        own = ranges(offsets_of(self.counts)[mentions], counts)
        numbers = np.repeat(np.arange(len(counts)), counts)
        return _Words(self.rows[own], numbers, counts, self.ids[own], self.vocabulary)

    def any(self, flags: Flags) -> Flags:
        return np.bincount(self.mention[flags], minlength=len(self.counts)) > 0


def find_names(trees: Sentences, language: str | None) -> Names:
    """The result for a document does not depend on the others in the batch."""
    spans = entity_spans(trees)
    is_value = np.array(pc.is_in(spans["label"], pa.array(VALUE_LABELS)), np.bool_)
    values = spans.filter(is_value)
    lengths = values["last_word"].to_numpy() - values["first_word"].to_numpy() + 1
    firsts = (
        trees.offsets[values["sentence_index"].to_numpy()] + values["first_word"].to_numpy() - 1
    )
    rows = ranges(firsts, lengths)
    names = _linked(trees, spans.filter(~is_value), rows, language)
    if not len(values):
        return names
    # A date or an amount leads to no name: "May" is not short for "Theresa May".
    known = names.label.dictionary
    ids = np.array(names.label.indices.fill_null(-1), np.int64)
    own = pc.index_in(values["label"], pa.array(VALUE_LABELS)).to_numpy()
    ids[rows] = np.repeat(len(known) + own, lengths)
    labels = pa.concat_arrays([known, pa.array(VALUE_LABELS)])
    values = values.append_column("name", values["text"]).select(names.entities.schema.names)
    order = np.argsort(np.argsort(is_value, kind="stable"))
    return names._replace(
        label=_encoded(np.arange(len(labels)), labels, ids),
        entities=pa.concat_batches([names.entities, values]).take(order),
    )


def _linked(
    trees: Sentences, spans: pa.RecordBatch, value_rows: Offsets, language: str | None
) -> Names:
    if not len(spans):
        nothing = pa.nulls(trees.word_count, pa.dictionary(pa.int32(), pa.string()))
        entities = spans.append_column("name", spans["text"])
        return Names(nothing, nothing, np.zeros(trees.word_count, np.bool_), entities)
    cues = cues_of(trees, language)
    labels = spans["label"].unique().sort()
    kinds = np.array([*(_KINDS.get(label, _OTHER) for label in labels.to_pylist()), _UNTAGGED])
    tags = pc.index_in(spans["label"], labels).to_numpy().astype(np.int64)
    whole = _untrimmed(trees, spans, value_rows, cues)
    tags = np.append(tags, np.full(len(whole.firsts) - len(tags), -1))
    spellings = None
    for _ in range(_MOST_ROUNDS):
        mentions = _trimmed(whole, kinds[tags], cues)
        if spellings is None or not all(map(np.array_equal, mentions, spellings.mentions)):
            spellings = _Spellings(mentions, cues)
        votes = spellings.votes(kinds[tags])
        name = spellings.link(kinds[tags], kinds[_elected(spellings.ids, tags, votes)])
        label = _elected(name, tags, votes)
        tags, before = np.where(tags >= 0, label[name], -1), tags
        if np.array_equal(tags, before):
            break
    assert spellings is not None

    genders = np.where(spellings.genders, spellings.genders, _union(name, spellings.genders)[name])
    bits = _KIND_BITS[kinds[label[name]]] | genders
    pronouns, referents = resolve_pronouns(cues, mentions.heads, name, bits)
    lengths = mentions.lasts - mentions.firsts + 1
    of_word = np.full(trees.word_count, -1)
    # Proper nouns that lead to no entity have no label, and so no name.
    named = np.where(label[name] >= 0, name, -1)
    of_word[ranges(mentions.firsts, lengths)] = np.repeat(named, lengths)
    of_word[mentions.heads] = named
    known = label[referents] >= 0
    of_word[pronouns[known]] = referents[known]
    resolved = np.zeros(trees.word_count, np.bool_)
    resolved[pronouns[known]] = True

    texts = _fullest(trees, mentions, spellings.ids, cues).dictionary_encode()
    text, own = texts.indices.to_numpy(), name[: len(spans)]
    entities = spans.drop_columns("label")
    entities = entities.append_column("label", labels.take(label[own]))
    entities = entities.append_column("name", texts.dictionary.take(text[own]))
    by_word = _encoded(text, texts.dictionary, of_word), _encoded(label, labels, of_word)
    return Names(*by_word, resolved, entities)


def with_names(trees: Sentences, names: Names) -> Sentences:
    """As a corpus gives them back: with settled labels as tags, and the word column `name`."""
    if not trees.has_values("entity"):
        return trees
    entities, (firsts, lasts, _) = names.entities, entity_runs(trees)
    lengths, entity = lasts - firsts + 1, np.full(trees.word_count, -1)
    entity[ranges(firsts, lengths)] = np.repeat(np.arange(len(firsts)), lengths)
    own, tags = pa.array(entity, mask=entity < 0), trees.strings("entity")
    begins = np.zeros(trees.word_count, np.bool_)
    begins[firsts] = True
    settled = pc.binary_join_element_wise(
        pc.if_else(begins, "B-", "I-"), entities["label"].take(own), ""
    )
    return trees.with_words(entity=pc.coalesce(settled, tags), name=entities["name"].take(own))


def _encoded(ids: Offsets, values: pa.Array, names: Offsets) -> pa.DictionaryArray:
    """`values[ids[name]]` for each name, or null for -1."""
    indices = pa.array(np.append(ids, 0).astype(np.int32).take(names), mask=names < 0)
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def _untrimmed(
    trees: Sentences, spans: pa.RecordBatch, value_rows: Offsets, cues: Cues
) -> _Mentions:
    before = trees.offsets[spans["sentence_index"].to_numpy()] - 1
    firsts, lasts, heads = (
        before + spans[f"{n}_word"].to_numpy() for n in ("first", "last", "head")
    )
    # `Council of` and `Europe` are often tagged apart.
    dangling = _is_function_word(cues, lasts[:-1]) & (firsts[1:] == lasts[:-1] + 1)
    dangling &= cues.sentence[firsts[1:]] == cues.sentence[lasts[:-1]]
    closed = np.flatnonzero(np.append(~dangling, True))
    lasts = lasts[closed[np.searchsorted(closed, np.arange(len(lasts)))]]
    # `WHO` is often taken for the pronoun.
    free, rows = np.zeros(len(cues.bits), np.bool_), cues.having(cue.PROPN | cue.WHO)
    free[rows] = cues.has(cue.PROPN | cue.UPPER, rows)
    free[ranges(firsts, lasts - firsts + 1)] = free[value_rows] = False
    # A title just before an entity belongs to it.
    free[np.maximum(firsts - 1, 0)] &= ~cues.has(cue.TITLE, np.maximum(firsts - 1, 0))
    rows = np.flatnonzero(free)
    opens = np.ones(len(rows) + 1, np.bool_)
    opens[1:-1] = (np.diff(rows) > 1) | (np.diff(cues.sentence[rows]) > 0)
    run = np.cumsum(opens[:-1]) - 1
    run_firsts, run_lasts = rows[opens[:-1]], rows[opens[1:]]
    leaving = (cues.heads[rows] < run_firsts[run]) | (cues.heads[rows] > run_lasts[run])
    run_heads = run_lasts.copy()
    run_heads[run[leaving]] = rows[leaving]
    firsts, lasts = np.append(firsts, run_firsts), np.append(lasts, run_lasts)
    heads = np.append(heads, run_heads)
    above = cues.heads[heads]
    heads = np.where(cues.has(cue.FLAT, heads) & cues.has(cue.TITLE, above), above, heads)
    return _Mentions(firsts, lasts, heads, np.zeros(len(firsts), np.int64))


def _trimmed(whole: _Mentions, kinds: Offsets, cues: Cues) -> _Mentions:
    firsts, lasts, heads, titles = whole
    # `General Motors` has no title.
    personal = kinds <= _PERSON
    while True:
        bits = cues.bits[firsts]
        title = (bits & cue.TITLE != 0) & personal
        article = bits & (cue.DET | cue.CAPITALIZED) == cue.DET
        trimmed = (title | article | (bits & cue.PUNCT != 0)) & (firsts < lasts)
        if not trimmed.any():
            break
        titles = titles | np.where(trimmed & title, bits, 0)
        firsts = firsts + trimmed
    previous = np.maximum(firsts - 1, 0)
    attached = (cues.heads[previous] == heads) | (previous == heads) | cues.has(cue.TITLE, previous)
    attached &= (cues.sentence[previous] == cues.sentence[firsts]) & (previous < firsts)
    titles = titles | np.where(attached & cues.has(cue.PERSON, previous), cues.bits[previous], 0)
    while True:
        # The ending stays in `Moody's said`.
        owns = personal | cues.has(cue.POSSESSOR, heads)
        closing = cues.has(cue.PUNCT, lasts) & ~cues.has(cue.BRACKET, lasts)
        closing |= _is_function_word(cues, lasts)
        trimmed = (_is_ending(cues, lasts) & owns | closing) & (firsts < lasts)
        if not trimmed.any():
            return _Mentions(firsts, lasts, heads, titles & (cue.PERSON | _GENDERS))
        lasts = lasts - trimmed


def _is_function_word(cues: Cues, rows: Offsets) -> Flags:
    return cues.has(cue.ADP | cue.DET, rows) & ~cues.has(cue.CAPITALIZED, rows)


def _is_ending(cues: Cues, rows: Offsets) -> Flags:
    return cues.has(cue.PART, rows) & cues.has(cue.CASE, rows)


def _compared_words(mentions: _Mentions, cues: Cues) -> _Words:
    lengths = mentions.lasts - mentions.firsts + 1
    rows, mention = ranges(mentions.firsts, lengths), np.repeat(np.arange(len(lengths)), lengths)
    first = rows == mentions.firsts[mention]
    kept = ~(cues.has(cue.PUNCT, rows) | _is_ending(cues, rows) | first & cues.has(cue.DET, rows))
    kept |= (np.bincount(mention[kept], minlength=len(lengths)) == 0)[mention]
    rows, mention, first = rows[kept], mention[kept], first[kept]
    # `Acme Corp.` is `Acme Corporation`.
    legal = cues.has(cue.LEGAL, rows) & ~first
    plain = pc.if_else(legal, "inc", cues.plain.take(rows).cast(pa.string())).dictionary_encode()
    return _Words(
        rows, mention, np.bincount(mention), np.array(plain.indices, np.int64), plain.dictionary
    )


def _genders(mentions: _Mentions, words: _Words, cues: Cues) -> Offsets:
    """By title, or else by given name, or else by the features of the first word."""
    first = cues.bits[words.rows[offsets_of(words.counts)[:-1]]]
    # After a title, a single word is a surname.
    given = np.where((words.counts > 1) | (mentions.titles == 0), first, 0)
    genders = mentions.titles & _GENDERS
    for bits, male, female in ((given, cue.MALE_NAME, cue.FEMALE_NAME), (first, cue.MASC, cue.FEM)):
        found = (bits & male != 0) * cue.MALE | (bits & female != 0) * cue.FEMALE
        genders = np.where(genders, genders, found)
    return genders


def _shortenings(words: _Words, cues: Cues) -> Iterator[tuple[int, Flags, Offsets]]:
    """Each way to shorten a name, the names whose words allow it, and the keys of what is left."""
    rows, mention, counts = words.rows, words.mention, words.counts
    starts = offsets_of(counts)
    place = np.arange(len(rows)) - starts[mention]
    last_rows = rows[starts[1:] - 1]

    # `King` is short for `Martin Luther King Jr.`, but a father is not short for his son.
    length = counts - cues.has(cue.SUFFIX, last_rows)
    from_end = length[mention] - 1 - place
    for kept in (1, 2, 3):
        yield _SURNAME, length > kept, words.key((from_end >= 0) & (from_end < kept))
    yield _SURNAME, length > 2, words.key((place == 0) | (from_end <= 0))
    letters = pc.utf8_slice_codeunits(words.vocabulary, 0, 1).take(words.ids)
    initialed = words._replace(ids=words.ids.copy())
    initialed.ids[starts[:-1]] = words.find(letters.take(starts[:-1]))
    yield _SURNAME, length > 1, initialed.key((place == 0) | (from_end <= 0))
    # A long name often begins with an employer that was tagged with it.
    given = cues.has(_GIVEN, rows[starts[:-1]])
    cased = cues.has(cue.CAPITALIZED, last_rows) | ~cues.has(cue.CAPITALIZED, rows[starts[:-1]])
    yield _FIRST_NAME, cased & ((length == 2) | (length > 2) & given), words.key(place == 0)

    from_end = counts[mention] - 1 - place
    company = cues.has(cue.COMPANY, rows) & (place > 0)
    legal = cues.has(cue.LEGAL, rows) & (place > 0)
    # `America` is not short for `Bank of America`, nor `Acme` for `Acme Research`.
    simple = ~words.any(cues.has(cue.ADP, rows))
    whole = simple & ~words.any(cues.has(cue.BRANCH, rows) & (place > 0))
    yield _CORE, words.any(legal), words.key(~legal)
    yield _CORE, simple & cues.has(cue.COMPANY, last_rows), words.key(~company)
    core = np.bincount(mention[~company], minlength=len(counts))
    for kept in (1, 2):
        some = (core > kept) & (core <= 2 * kept)
        yield _CLIPPED, whole & some, words.key(place < kept)
        yield _CLIPPED, simple & some, words.key(from_end < kept)

    capital = cues.has(cue.CAPITALIZED, rows)
    capitals = np.bincount(mention[capital], minlength=len(counts))
    # Two letters are too likely by chance, as `US` is for `University of Sheffield`.
    yield _INITIALS, (capitals == counts) | (capitals > 2), words.acronym(letters, capital)
    # `DOJ` takes in the small words, and `IBM` leaves out the legal form.
    yield _INITIALS, words.any(~capital | legal), words.acronym(letters, ~legal)


class _Spellings:
    """Mentions grouped by their words, and the longer ones that each could be short for."""

    def __init__(self, mentions: _Mentions, cues: Cues) -> None:
        self.mentions = mentions
        words = _compared_words(mentions, cues)
        document = _mixed(~cues.document[mentions.firsts])
        keys = pa.array(
            document + words.key(np.ones(len(words.rows), np.bool_))
        ).dictionary_encode()
        self.ids = np.array(keys.indices, np.int64)
        self.genders = _genders(mentions, words, cues)
        starts = offsets_of(words.counts)[:-1]
        first_rows = words.rows[starts]
        self._counts, self._titled = words.counts, mentions.titles != 0
        # An initial counts for half a word.
        letters = pc.utf8_length(words.vocabulary).to_numpy()[words.ids[starts]]
        self._sizes = 2 * words.counts - (letters == 1)
        self._upper = (words.counts == 1) & cues.has(cue.UPPER, first_rows)
        self._legal = words.any(cues.has(cue.LEGAL, words.rows)) & (words.counts > 1)
        self._looks_personal = cues.has(_GIVEN, first_rows) & (words.counts == 2) | self._titled
        located = np.zeros(len(cues.bits) + 1, np.bool_)
        prepositions = cues.having(cue.LOCATIVE)
        located[cues.heads[prepositions[cues.has(cue.CASE, prepositions)]]] = True
        self._located = located[mentions.heads]

        earliest = _first_of(self.ids, mentions.firsts)
        longs = earliest[words.counts[earliest] > 1]
        ways, allowed, shortened = zip(*_shortenings(words.take(longs), cues), strict=True)
        way, long = np.nonzero(allowed)
        shorts = pa.array(np.stack(shortened)[way, long] + document[longs[long]])
        used = pc.index_in(shorts, keys.dictionary).fill_null(-1).to_numpy()
        offers = np.stack([used, longs[long], np.array(ways)[way]])[:, used >= 0]
        short, long = self._glosses(cues)
        glosses = np.stack([self.ids[short], earliest[self.ids[long]], np.full(len(long), _GLOSS)])
        short, long, way = _matches(self.ids, np.concatenate([offers, glosses], axis=1))

        # `Mrs Lee` is not `John Lee`, and neither she nor `Mr Lee` need be `Alex Lee`.
        titles, gender = mentions.titles & _GENDERS, self._union(self.genders)[long]
        both = self._union(titles)[short] == _GENDERS
        agrees = np.where(gender, titles[short] & ~gender == 0, ~both) | (way > _FIRST_NAME)
        kept = agrees & (self._sizes[short] < self._sizes[long])
        self._short, self._long, self._way = short, long, _ = short[kept], long[kept], way[kept]
        # A name is given in full first, but for a headline.
        first_use = mentions.firsts[earliest[self.ids[short]]]
        opening = np.searchsorted(cues.document, cues.document[first_use])
        headline = cues.sentence[first_use] == cues.sentence[opening]
        self._introduced = headline | (first_use > mentions.firsts[long])

    def votes(self, tagged: Offsets) -> Offsets:
        """A longer name, a title and a legal form each make a tag more likely to be right."""
        backed = (tagged == _PERSON) & self._titled | (tagged == _GROUP) & self._legal
        votes: Offsets = 2 + (self._counts > 1) + 6 * backed
        return votes

    def link(self, tagged: Offsets, usual: Offsets) -> Offsets:
        """For each mention, the spelling that is its fullest name.

        `tagged` is each mention's kind, and `usual` the commonest kind of each spelling.
        """
        short, long, titled = self._short, self._long, self._titled
        kinds = usual[self.ids]
        kinds = np.where((kinds == _UNTAGGED) & self._looks_personal, _PERSON, kinds)
        # `George Washington never lived in Washington`: the last is a place.
        place = self._union(self._located & (tagged > _PERSON)) & (tagged != _PERSON) & ~titled
        personal = self._union((tagged == _PERSON) | titled) | (kinds == _UNTAGGED)
        own, full, introduced = kinds[short], kinds[long], self._introduced
        person = (full == _PERSON) & ~place[short]
        group = (full == _GROUP) & ~titled[short]
        a_group = (own == _GROUP) | (self._legal[long] & (own != _PLACE))
        initials = self._upper[short] & (full != _OTHER)
        initials &= (own != _PLACE) | (full == _PLACE) | introduced
        by_way = {
            _SURNAME: person & (personal[short] | introduced),
            _FIRST_NAME: person & personal[short],
            _CORE: group & ((own != _PLACE) | introduced & ~place[short]),
            _CLIPPED: group & introduced & a_group & ~self._upper[short],
            _INITIALS: initials & np.where(full == _PERSON, self._counts[long] > 2, own != _PERSON),
            _GLOSS: group & (own != _PLACE),
        }
        allowed = np.choose(self._way, list(by_way.values())) & (own != _OTHER)
        short, long = short[allowed], long[allowed]
        # Between `Henry Ford` and `Ford Motor`, the mention's own tag chooses.
        same = np.where(titled, _PERSON, np.where(tagged, tagged, kinds))[short] == kinds[long]
        best = same | (np.bincount(short[same], minlength=len(kinds)) == 0)[short]
        short, long = short[best], long[best]

        name, lengths = self.ids.copy(), self._sizes[short]
        for length in np.flatnonzero(np.bincount(lengths))[::-1]:
            shorts, names = short[lengths == length], name[long[lengths == length]]
            name[shorts] = names
            unsure = shorts[name[shorts] != names]
            name[unsure] = self.ids[unsure]
        return name

    def _glosses(self, cues: Cues) -> tuple[Offsets, Offsets]:
        """Capitals in brackets, and the names before them. They may be another language's."""
        firsts, lasts = self.mentions.firsts, self.mentions.lasts
        after = np.minimum(lasts + 1, len(cues.bits) - 1)
        inside = self._upper & cues.has(cue.BRACKET, firsts - 1) & cues.has(cue.BRACKET, after)
        ending_at = np.full(len(cues.bits) + 2, -1)
        ending_at[lasts + 2] = np.arange(len(firsts))
        long = ending_at[firsts]
        inside &= (long >= 0) & (cues.sentence[firsts[long]] == cues.sentence[after])
        return np.flatnonzero(inside), long[inside]

    def _union(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each mention, the bits or flags of all that are spelled as it is."""
        return _union(self.ids, values)[self.ids]


def _matches(spellings: Offsets, offers: Offsets) -> tuple[Offsets, Offsets, Offsets]:
    """Join the mentions with columns of (short spelling, longer mention, way of shortening)."""
    offered, longs, ways = offers[:, np.argsort(offers[0], kind="stable")]
    counts = np.bincount(offered, minlength=len(spellings))
    starts, counts = offsets_of(counts)[spellings], counts[spellings]
    counts[counts > _MOST_CANDIDATES] = 0
    found = ranges(starts, counts)
    return np.repeat(np.arange(len(spellings)), counts), longs[found], ways[found]


def _fullest(trees: Sentences, mentions: _Mentions, spelling: Offsets, cues: Cues) -> pa.Array:
    """The text of each spelling, from its best-written mention, with single spaces."""
    lengths = mentions.lasts - mentions.firsts + 1
    rows, starts = ranges(mentions.firsts, lengths), offsets_of(lengths)[:-1]
    # A headline's capitals, a lower-case name and a leading article all count against a mention.
    odd = (cues.bits[rows] & (cue.CAPITALIZED | cue.UPPER) != cue.CAPITALIZED) & ~_is_ending(
        cues, rows
    )
    faults = np.add.reduceat(odd.astype(np.int64), starts) + cues.has(cue.DET, mentions.firsts)
    chosen = _first_of(spelling, faults << 32 | mentions.firsts)
    lengths = lengths[chosen]
    rows, inside = (
        ranges(mentions.firsts[chosen], lengths),
        ranges(np.zeros_like(lengths), lengths) > 0,
    )
    pieces = trees.words["form"].take(rows).cast(pa.string())
    if trees.has_values("token"):
        # The words of a token such as `del` are written as that token.
        starts = trees.words["start_char"].to_numpy()[rows]
        shares = inside & np.append(False, starts[1:] == starts[:-1])
        tokens = trees.words["token"].take(rows).cast(pa.string())
        pieces = pc.if_else(np.append(shares[1:], False), pc.coalesce(tokens, pieces), pieces)
        pieces = pc.if_else(shares, "", pieces)
    gaps = pc.if_else(inside & cues.spaced[rows], " ", "")
    return _joined(pc.binary_join_element_wise(gaps, pieces, ""), lengths)


def _joined(strings: pa.Array, counts: Offsets) -> pa.Array:
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets_of(counts), strings), "")


def _mixed(numbers: Offsets) -> Offsets:
    """Spread over 64 bits, so that their sums differ."""
    for factor in (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D):
        numbers = numbers * factor
        numbers ^= numbers >> 29 & (1 << 35) - 1
    return numbers


def _first_of(groups: Offsets, keys: Offsets) -> Offsets:
    """The member of each group that has the least key."""
    least = np.full(groups.max() + 1, keys.max())
    np.minimum.at(least, groups, keys)
    rows = np.flatnonzero(keys == least[groups])
    least[groups[rows]] = rows
    return least


def _union(groups: Offsets, bits: NDArray[Any]) -> NDArray[Any]:
    found, some = np.zeros_like(bits), bits != 0
    np.bitwise_or.at(found, groups[some], bits[some])
    return found


def _elected(groups: Offsets, tags: Offsets, votes: Offsets) -> Offsets:
    """The tag with most votes in each group, or -1. There are no more groups than members."""
    elected, most = np.full(len(groups), -1), np.zeros(len(groups))
    for tag in range(tags.max() + 1):
        tally = np.bincount(groups, votes * (tags == tag), len(groups))
        elected[tally > most], most = tag, np.maximum(most, tally)
    return elected
