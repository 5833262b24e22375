"""Trees and concordance lines as text."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count, groupby

from rich.cells import cell_len

from arcmill.analytics.printable import printable
from arcmill.analytics.words import SentenceRow

# Where a dependent's line leaves its head's trunk, and where a head's own line meets it, by
# whether the trunk goes on above and below.
_BRANCHES = {(False, True): "╭", (True, True): "├", (True, False): "╰"}
_JUNCTIONS = {(False, True): "┬", (True, True): "┼", (True, False): "┴"}
_HIGHLIGHT = "\x1b[1;31m{}\x1b[0m"


def draw_text(sentence: SentenceRow) -> str:
    """A line for each word, the root at the left. An unbroken │ passes over a line it crosses."""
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
    rows = [f"{label(sentence)}  {printable(sentence.text)}".lstrip()]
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


def concordance_line(
    sentence: SentenceRow, nodes: Mapping[str, int], context: int, colour: bool
) -> str:
    """The matched words as `[NODE word]`, with `context` words before and after them."""
    names = node_names(nodes)
    first = max(min(names, default=1) - context, 1)
    last = min(max(names, default=len(sentence)) + context, len(sentence))
    text, end = "", None
    for start, group in groupby(sentence.words[first - 1 : last], lambda word: word.start_char):
        words = list(group)
        text += "" if end in (None, start) else " "
        end = words[0].end_char
        if words[0].token and not any(word.id in names for word in words):
            text += printable(words[0].token)
            continue
        mark = _HIGHLIGHT if colour else "{}"
        text += " ".join(
            mark.format(printable(f"[{names[word.id]} {word.form}]"))
            if word.id in names
            else printable(word.form)
            for word in words
        )
    before, after = "… " if first > 1 else "", " …" if last < len(sentence) else ""
    return f"{label(sentence)}\t{before}{text}{after}\n"
