"""Trees and concordance lines as text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, groupby, islice
from typing import NamedTuple

from rich.cells import cell_len

from arcmill.analytics.printable import printable
from arcmill.analytics.words import SentenceRow

# Where a dependent's line leaves its head's trunk, and where a head's own line meets it, by
# whether the trunk goes on above and below.
_BRANCHES = {(False, True): "╭", (True, True): "├", (True, False): "╰"}
_JUNCTIONS = {(False, True): "┬", (True, True): "┼", (True, False): "┴"}
NO_WORDS = "not parsed: there is no model for its language"
_HIGHLIGHT = "\x1b[1;31m{}\x1b[0m"
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LETTER = re.compile(r"[^\W\d]")
# So many lines share the widths of their columns. A longer match pushes its right context along.
_ALIGNED_LINES, _WIDEST_MATCH, _LEAST_CONTEXT = 10_000, 40, 15


def draw_text(sentence: SentenceRow) -> str:
    """A line for each word, the root at the left. An unbroken │ passes over a line it crosses."""
    title = f"{label(sentence)}  {printable(sentence.text)}".lstrip()
    if not sentence.words:
        return f"{title}\n{NO_WORDS}\n"
    lines = _tree_lines(sentence)
    columns = [
        [printable(word.deprel) for word in sentence],
        [printable(word.upos or "_") for word in sentence],
    ]
    if sentence.entities:
        labels = {word: entity.label for entity in sentence.entities for word in entity.words}
        columns.append([printable(labels.get(word.id, "")) for word in sentence])
    if added := sentence.added_edges:
        heads = ([f"{e.head}:{e.deprel}" for e in added if e.word == word.id] for word in sentence)
        columns.append([printable(" ".join(own)) for own in heads])
    widths = [max(map(cell_len, column)) for column in columns]
    number_width = len(str(len(sentence)))
    rows = [title]
    for word, line, *own in zip(sentence, lines, *columns, strict=True):
        tags = "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(own, widths, strict=True))
        # The form comes last, so that a right-to-left one cannot reorder the columns.
        rows.append(f"{word.id:>{number_width}} {line} {tags}  {printable(word.form)}")
    return "\n".join(rows) + "\n"


def _tree_lines(sentence: SentenceRow) -> list[str]:
    dependents = defaultdict(list)
    for word in sentence:
        dependents[word.head].append(word.id)
    # Each head has one vertical trunk, in the first free column to the right of its own head's.
    column, reach = {0: -2}, {}
    taken: defaultdict[int, set[int]] = defaultdict(set)
    waiting = list(dependents[0])
    for head in waiting:
        if below := dependents[head]:
            reach[head] = rows = range(min(head, below[0]), max(head, below[-1]) + 1)
            columns = count(max(column[sentence[head - 1].head], 0) + 2, 2)
            column[head] = next(c for c in columns if taken[c].isdisjoint(rows))
            taken[column[head]].update(rows)
            waiting += below
    width = max(max(column.values()), 0) + 2
    grid = {
        word.id: list(("─" * (width - max(column[word.head], 0))).rjust(width)) for word in sentence
    }
    for head, rows in reach.items():
        for row in rows:
            goes_on = (row > rows[0], row < rows[-1])
            if row == head:
                grid[row][column[head]] = _JUNCTIONS[goes_on]
            else:
                grid[row][column[head]] = (
                    _BRANCHES[goes_on] if sentence[row - 1].head == head else "│"
                )
    return ["".join(row) for row in grid.values()]


def label(sentence: SentenceRow) -> str:
    """Where a sentence of a corpus is."""
    return "" if sentence.doc_id is None else printable(f"{sentence.doc_id}:{sentence.number}")


def node_names(nodes: Mapping[str, int]) -> dict[int, str]:
    """The names of the nodes that stand for each matched word."""
    names = defaultdict(list)
    for name, word in nodes.items():
        if word:
            names[word].append(name)
    return {word: ",".join(found) for word, found in names.items()}


class ConcordanceLine(NamedTuple):
    """A line of a concordance."""

    label: str
    before: str
    match: str
    after: str


def marked_line(sentence: SentenceRow, nodes: Mapping[str, int], context: int) -> ConcordanceLine:
    """The matched words as `[NODE word]`, with `context` words before and after them."""
    names = node_names(nodes)
    first, last = min(names, default=1), max(names, default=len(sentence))
    shown = sentence.words[max(first - context - 1, 0) : last + context]
    texts, end = ["", "", ""], None
    for start, group in groupby(shown, lambda word: word.start_char):
        words = list(group)
        text = " ".join(f"[{names[w.id]} {w.form}]" if w.id in names else w.form for w in words)
        if words[0].token and not any(word.id in names for word in words):
            text = words[0].token
        side = 0 if words[-1].id < first else 2 if words[0].id > last else 1
        texts[side] += text if end == start else f" {text}"
        end = words[0].end_char
    return ConcordanceLine(label(sentence), *(text.strip() for text in texts))


def concordance(lines: Iterable[ConcordanceLine], width: int | None, colour: bool) -> Iterator[str]:
    """The lines with their matches in one column. With a `width`, contexts are cut to fit it."""
    remaining = (_by_side(ConcordanceLine(*map(printable, line))) for line in lines)
    while block := list(islice(remaining, _ALIGNED_LINES)):
        labels, left, middle, right = (
            max(map(cell_len, column)) for column in zip(*(own for own, _ in block), strict=True)
        )
        middle = min(middle, _WIDEST_MATCH)
        room = max(width - labels - middle - 6, 2 * _LEAST_CONTEXT) if width else left + right
        left = min(left, max(room // 2, room - right))
        for (name, on_left, match, on_right), backwards in block:
            overhang = max(cell_len(match) - middle, 0) if width else 0
            on_left = _cropped(on_left, left, keep_start=backwards)
            on_right = _cropped(on_right, max(room - left - overhang, 1), keep_start=not backwards)
            gap = " " * (labels - cell_len(name) + 2 + left - cell_len(on_left))
            marked = (_HIGHLIGHT if colour else "{}").format(_isolated(match, backwards))
            yield (
                f"{_isolated(name, False)}{gap}{_isolated(on_left, backwards)}  {marked}"
                f"{' ' * (middle - cell_len(match))}  {_isolated(on_right, backwards)}"
            ).rstrip() + "\n"


def _by_side(line: ConcordanceLine) -> tuple[ConcordanceLine, bool]:
    """Its parts from left to right, and whether it is read from the right."""
    text = "".join(line[1:])
    backwards = len(_RIGHT_TO_LEFT.findall(text))
    if backwards and 2 * backwards > len(_LETTER.findall(text)):
        return line._replace(before=line.after, after=line.before), True
    return line, False


def _cropped(text: str, width: int, keep_start: bool) -> str:
    if cell_len(text) <= width:
        return text
    while text and cell_len(text) >= width:
        excess = max((cell_len(text) - width) // 2, 1)
        text = text[:-excess] if keep_start else text[excess:]
    return f"{text}…" if keep_start else f"…{text}"


def _isolated(text: str, backwards: bool) -> str:
    """Right-to-left text would otherwise change places with the column beside it."""
    if text and backwards:
        return f"\u2067{text}\u2069"
    return f"\u2066{text}\u2069" if _RIGHT_TO_LEFT.search(text) else text
