"""Where the words and arcs of a diagram go, from left to right, in pixels."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate

from rich.cells import get_character_cell_size

from arcmill.analytics.draw.terminal import NO_WORDS
from arcmill.analytics.printable import printable
from arcmill.analytics.words import SentenceRow, Word, WordEdge

FORM_SIZE, TAG_SIZE = 16, 11
MARGIN, GAP = 16, 18
# Between the arcs that meet at one word.
_PORT_SPACING = 7
# A longer form is cut short in a picture.
_LONGEST_FORM = 40


@dataclass(frozen=True)
class Arc:
    word: Word
    # From 1, the nearest to the words.
    level: int
    head_x: float
    dependent_x: float
    crosses: bool


@dataclass(frozen=True)
class DiagramLayout:
    # The middle of each word, by its number.
    centres: dict[int, float]
    arcs: list[Arc]
    width: float

    @property
    def levels(self) -> int:
        return max((arc.level for arc in self.arcs), default=0)


def shown_form(word: Word) -> str:
    form = printable(word.form)
    return form if len(form) <= _LONGEST_FORM else form[: _LONGEST_FORM - 1] + "…"


def text_width(text: str, size: int) -> float:
    """A generous guess, since the reader's font is not known."""
    return size * sum(map(_ems, text))


def _ems(character: str) -> float:
    if character in "ijlrtf.,:;!'|() ":
        return 0.38
    if character in "mwMW%@" or get_character_cell_size(character) == 2:
        return 1.0
    if unicodedata.category(character) in ("Mn", "Cf"):
        return 0.0
    # The letters of the scripts of India and South-East Asia are wide.
    if "\u0900" <= character <= "\u1dff":
        return 0.95
    return 0.72 if character.isupper() else 0.62


def is_right_to_left(sentence: SentenceRow) -> bool:
    """Whether most words with a direction run that way, whichever of them comes first."""
    balance = 0
    for word in sentence:
        directions = set(map(unicodedata.bidirectional, shown_form(word)))
        balance += bool(directions & {"R", "AL"}) - ("L" in directions)
    return balance > 0


def lay_out(sentence: SentenceRow) -> DiagramLayout:
    if not sentence.words:
        return DiagramLayout({}, [], text_width(NO_WORDS, TAG_SIZE) + 2 * MARGIN)
    spans = {w.id: (min(w.id, w.head), max(w.id, w.head)) for w in sentence if w.head}
    spans = dict(sorted(spans.items(), key=lambda item: item[1][1] - item[1][0]))
    levels = _levels(spans, len(sentence))
    ports = _ports(sentence, levels)
    meeting = defaultdict(list)
    for (word, _), offset in ports.items():
        meeting[word].append(abs(offset))
    widths = [
        max(
            text_width(shown_form(word), FORM_SIZE),
            text_width(word.upos or "", TAG_SIZE),
            2 * max(meeting[word.id]),
            0 if word.head else text_width(word.deprel, TAG_SIZE),
        )
        for word in sentence
    ]
    # steps[i] leads to the middle of word i + 1 from that of the word before, or from the edge.
    steps = [(a + b) / 2 + GAP for a, b in zip([0, *widths], [*widths, 0], strict=True)]
    steps[0] += MARGIN - GAP
    steps[-1] += MARGIN - GAP
    for word, (first, last) in spans.items():
        room = sum(steps[first:last]) + ports[last, word] - ports[first, word]
        lacking = text_width(sentence[word - 1].deprel, TAG_SIZE) + GAP - room
        for step in range(first, last):
            steps[step] += max(lacking, 0) / (last - first)
    centres = dict(enumerate(accumulate(steps[:-1]), 1))
    crossing = _crossing(sentence)
    arcs = [
        Arc(
            word,
            levels.get(word.id, max(levels.values(), default=0) + 1),
            centres[word.head or word.id] + ports[word.head or word.id, word.id],
            centres[word.id] + ports[word.id, word.id],
            word.id in crossing,
        )
        for word in sentence
    ]
    return DiagramLayout(centres, arcs, sum(steps))


def edge_levels(sentence: SentenceRow) -> dict[WordEdge, int]:
    """How far under the words each added edge runs. Two that meet at a word run apart."""
    edges = sorted(sentence.added_edges, key=lambda edge: abs(edge.word - edge.head))
    spans = {n: (min(edge[:2]), max(edge[:2]) + 1) for n, edge in enumerate(edges)}
    return {edges[n]: level for n, level in _levels(spans, len(sentence) + 1).items()}


def _levels(spans: dict[int, tuple[int, int]], length: int) -> dict[int, int]:
    """Each arc lies above every shorter one that it shares a gap between words with."""
    levels, highest = {}, [0] * length
    for word, (first, last) in spans.items():
        levels[word] = level = max(highest[first:last]) + 1
        highest[first:last] = [level] * (last - first)
    return levels


def _ports(sentence: SentenceRow, levels: dict[int, int]) -> dict[tuple[int, int], float]:
    """For a word and an arc that meets it, how far right of the word's middle it does so.

    Higher arcs lie nearer the middle, so that the arcs of one word never cross.
    """
    meeting: defaultdict[int, list[tuple[float, int]]] = defaultdict(list)
    for word in sentence:
        if not word.head:
            meeting[word.id].append((0, word.id))
            continue
        side = (1 if word.head > word.id else -1) / levels[word.id]
        meeting[word.id].append((side, word.id))
        meeting[word.head].append((-side, word.id))
    return {
        (word, arc): (place - (len(arcs) - 1) / 2) * _PORT_SPACING
        for word, arcs in meeting.items()
        for place, (_, arc) in enumerate(sorted(arcs))
    }


def _crossing(sentence: SentenceRow) -> set[int]:
    """The words whose arcs cross another in the picture, the root's included."""
    crossing = set()
    for word in sentence:
        first, last = sorted((word.id, word.head))
        for inner in sentence.words[first : last - 1]:
            if not first <= inner.head <= last:
                crossing |= {word.id, inner.id}
    return {word for word in crossing if sentence[word - 1].head}
