"""What stands in quotation marks, and what each verb of saying reports."""

from typing import NamedTuple

import numpy as np

from arcmill.arrays import Flags, Offsets, kernel
from arcmill.facts.clauses import Clauses, Phrases
from arcmill.facts.words import Words

# A mark closes only one of its own family.
_FAMILIES = ("[«»]", "[‹›]", "^['‘’‚`]$", "[「」]", "[『』]")
# A mark that is still open after so many words was never closed.
_LONGEST = 400


def document_of_words(w: Words) -> Offsets:
    info = w.trees.info
    keys = info["doc_key" if "doc_key" in info else "document"].to_numpy()
    found: Offsets = np.append(keys, -1)[w.sentence]
    return found


class Marks:
    """The outermost pairs of quotation marks. One that is never closed ends with its sentence."""

    def __init__(self, c: Clauses) -> None:
        w = c.words
        opening, closing = w.listed("opening_marks"), w.listed("closing_marks")
        self.marks = (opening | closing) & ~w.related("case")
        rows = np.flatnonzero(self.marks)
        starts, ends = w.spans
        self.documents = documents = document_of_words(w)
        joined_left = (starts[rows] == ends[rows - 1]) & (documents[rows] == documents[rows - 1])
        joined_right = (ends[rows] == starts[rows + 1]) & w.after(~w.punctuation)[rows]
        leads = joined_right & ~joined_left
        trails = joined_left & ~joined_right
        family = np.zeros(len(rows), np.int64)
        for number, pattern in enumerate(_FAMILIES, 1):
            family[w.spelled(pattern, self.marks)[rows]] = number
        # Spacing decides for a mark that may do both, and tells an apostrophe from a mark.
        single = family == 3
        opens = opening[rows] & ~(closing[rows] & trails) & (leads | ~single)
        closes = closing[rows] & ~(opening[rows] & leads) & ~(single & joined_right)
        sentence = w.sentence[rows]
        begins, last = w.trees.offsets[sentence] == rows, w.trees.offsets[sentence + 1] - 1
        partner = np.full(len(rows), -1)
        _pair(rows, documents[rows], family, opens, closes, begins, partner)
        kept = (partner >= 0) | (partner == -2) & ~single
        self.closed = (partner >= 0)[kept]
        self.opens, self.closes = (
            rows[kept],
            np.where(partner >= 0, rows[partner.clip(0)], last)[kept],
        )
        # The pair that each word stands in.
        pair = np.searchsorted(self.opens, w.rows, "right") - 1
        self.pair = np.where(w.rows <= np.append(self.closes, -1)[pair], pair, -1)
        self.inside = self.pair >= 0
        # "He was "fired"" is still the writer's sentence.
        subject = np.where(c.own_subject < 0, w.rows, c.own_subject)
        whole = self.inside[subject] & ~(w.before(w.punctuation) & w.after(self.marks))
        self.quoted: Flags = self.inside & (whole | c.has_subject & self.inside[subject])
        # A closing mark whose opening one is lost still ends a quotation.
        stray = rows[trails & closes & ~single & ~self.inside[rows] & w.before(w.punctuation)[rows]]
        ends_at = np.full(len(w.trees) + 1, -1)
        ends_at[w.sentence[stray]] = stray
        self.quoted |= (w.rows < ends_at[w.sentence]) & ~c.saying


@kernel
def _pair(
    rows: Offsets,
    documents: Offsets,
    family: Offsets,
    opens: Flags,
    closes: Flags,
    begins: Flags,
    partner: Offsets,
) -> None:
    """Give each outermost opening mark its closing one, or -2."""
    mark = 0
    while mark < len(rows):
        if opens[mark]:
            partner[mark], depth, since = -2, 1, rows[mark]
            for other in range(mark + 1, len(rows)):
                if documents[other] != documents[mark] or rows[other] - since > _LONGEST:
                    break
                if family[other] != family[mark]:
                    continue
                if closes[other]:
                    depth -= 1
                    if depth == 0:
                        partner[mark], mark = other, other
                        break
                elif opens[other] and begins[other]:
                    # Each paragraph of a long quotation opens it again.
                    since = rows[other]
                elif opens[other]:
                    depth += 1
        mark += 1


class Parts(NamedTuple):
    """The parts of all quotations, by verb and then in the order of the text."""

    verbs: Offsets
    low: Offsets
    high: Offsets
    direct: Flags


def quotation_parts(c: Clauses, phrases: Phrases, marks: Marks) -> Parts:
    w = c.words
    verbs = c.saying & c.verbal
    clauses = c.complement & verbs[w.head] & (c.first == w.rows) & ~w.related("acl|nmod")
    clauses &= (
        c.finite
        | c.has_subject
        | w.related("ccomp")
        | (
            w.related("xcomp")
            & c.verbal
            & (~c.has_target & ~c.passive & (c.governs == 0) & ~w.listed("implicatives"))[w.head]
        )
    )
    marked = _in_marks(c, marks, verbs, clauses)
    done = np.zeros(w.count + 1, np.bool_)
    done[marked.verbs] = True
    # "that" is no part of what was said.
    edge = c.markers & w.listed("complementizers") & clauses[c.served]
    low, high = w.extents(~edge & ~c.tag)
    tops = np.flatnonzero(clauses & ~done[w.head] & (w.child(clauses)[w.head] == w.rows))
    tags = np.flatnonzero(c.tag & verbs & ~done)
    hosts = w.climb(~c.predicate | w.related("conj|xcomp"))[w.head[tags]]
    speaking = np.concatenate([w.head[tops], tags])
    tops = np.concatenate([tops, hosts])
    # The verb and its speaker may interrupt the clause.
    subjects = c.own_subject[speaking]
    subjects = np.where(subjects < 0, speaking, subjects)
    is_tag = c.tag[speaking]
    tag_low = np.where(is_tag, phrases.low[speaking], np.minimum(speaking, phrases.low[subjects]))
    tag_high = np.where(
        is_tag, phrases.high[speaking], np.maximum(speaking, phrases.high[subjects])
    )
    within = (low[tops] < speaking) & (speaking < high[tops])
    tag_low, tag_high = np.where(within, tag_low, 0), np.where(within, tag_high, -1)
    lows = np.concatenate([low[tops], np.maximum(low[tops], tag_high + 1)])
    highs = np.concatenate([np.minimum(high[tops], tag_low - 1), high[tops]])
    dashed = w.spelled("^[–—―-]+$", w.punctuation & w.first)
    direct = np.tile(w.in_sentence(dashed)[speaking] & (tops < speaking), 2)
    found = Parts(np.tile(speaking, 2), lows, highs, direct)
    found = Parts(*(np.concatenate(pair) for pair in zip(marked, found, strict=True)))
    low, high = _trimmed(w, marks, found.low, found.high)
    kept = np.flatnonzero(low <= high)
    kept = kept[np.lexsort((low[kept], found.verbs[kept]))]
    return Parts(found.verbs[kept], low[kept], high[kept], found.direct[kept])


def _in_marks(c: Clauses, marks: Marks, verbs: Flags, clauses: Flags) -> Parts:
    """Each pair of marks goes to the nearest verb that reports nothing outside such marks."""
    w, opens, closes = c.words, marks.opens, marks.closes
    outside = ~marks.inside
    # In `He said the deal was "dead"`, the marks hold only a part.
    partial = outside | outside[np.where(c.own_subject < 0, w.rows, c.own_subject)]
    busy = w.has(clauses & partial) | c.tag & (c.predicate & partial & ~verbs)[w.head]
    busy |= w.has(c.controlled & outside)
    speech_verbs = np.concatenate([[-1], np.flatnonzero(verbs & outside), [-1]])
    place = np.searchsorted(speech_verbs[1:-1], opens)
    earlier, later = speech_verbs[place], speech_verbs[place + 1]
    sentence, offsets = w.sentence, w.trees.offsets
    colon = w.spelled("^[:：]$", w.punctuation)
    stop = w.spelled("^[,.!?…、。—–-]+$", w.punctuation)
    documents = marks.documents
    introduced = colon[opens - 1] & (documents[opens - 1] == documents[opens])
    # The segmenter may cut after the colon, or after the closing mark.
    leads = (sentence[earlier] == sentence[opens]) | introduced & (
        sentence[earlier] == sentence[opens - 1]
    )
    short = (np.diff(offsets)[sentence[later]] <= 12) & ~w.in_sentence(marks.marks)[later]
    short &= ~w.has(w.related("obj|obl") & ~w.tagged("PROPN|PRON"))[later]
    cut = (sentence[later] == sentence[closes + 1]) & (later - closes <= 5) & short
    trails = (sentence[later] == sentence[closes]) | cut
    leads &= (earlier >= 0) & (documents[earlier] == documents[opens])
    trails &= (later >= 0) & (documents[later] == documents[closes])
    # No other verb comes between a verb and its quotation, unless a colon points there.
    others = np.cumsum(c.verbal & outside)
    leads &= ~busy[earlier] & (introduced | (others[opens] == others[earlier]))
    trails &= ~busy[later]
    trails &= ~leads | (later - closes < opens - earlier) & ~introduced
    verb = np.where(trails, later, np.where(leads, earlier, -1))
    # Marks around a name or a term hold no speech.
    states = np.cumsum(c.predicate & marks.quoted & ~c.participial)
    beside = np.where(trails, verb - closes, opens - verb) <= 6
    set_off = (
        introduced
        | stop[closes - 1]
        | trails & stop[closes + 1] & ((sentence[opens] != sentence[opens - 1]) | (opens == 0))
    )
    taken = w.has(clauses & marks.inside)[verb] | c.tag[verb] & marks.inside[w.head[verb]]
    speech = (states[closes] > states[opens]) & (taken | beside | set_off) | set_off & beside
    speech |= (marks.pair[w.head[verb]] == np.arange(len(opens))) & c.tag[verb]
    speech |= marks.pair[w.child(clauses)[verb]] == np.arange(len(opens))
    speech |= taken & trails & beside
    kept = (verb >= 0) & speech
    ends = closes - marks.closed
    return Parts(verb[kept], opens[kept] + 1, ends[kept], np.ones(kept.sum(), np.bool_))


def _trimmed(w: Words, marks: Marks, low: Offsets, high: Offsets) -> tuple[Offsets, Offsets]:
    """Without the punctuation at either end, but for ? and !, and with both marks of a pair."""
    loose = w.punctuation & ~w.spelled(r"[?!¿¡？！()\[\]%]", w.punctuation)
    solid = np.concatenate([[-1], np.flatnonzero(~loose[:-1]), [w.count]])
    low, high = solid[np.searchsorted(solid, low)], solid[np.searchsorted(solid, high, "right") - 1]
    low, high = np.minimum(low, w.count), np.maximum(high, -1)
    crosses = (low <= high) & (marks.pair[low] != marks.pair[high])
    return (
        low - (crosses & w.before(marks.marks)[low] & marks.inside[low]),
        high + (crosses & w.after(marks.marks)[high] & marks.inside[high]),
    )
