"""The SDP format of SemEval 2015, and that of 2014, which lacks its header and FRAME.

    #SDP 2015
    #20001001
    ID  FORM  LEMMA  POS  TOP  PRED  FRAME  and the word's relation to each predicate in turn

It is read as CoNLL-U without trees: POS is XPOS, a top has the edge `0:root`, and FRAME is MISC.
Every model predicts trees, so `with_spanning_trees` derives one from each graph for training.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from arcmill.errors import ArcmillError
from arcmill.trees.files import split_lines
from arcmill.trees.graphs import read_deps
from arcmill.trees.sentences import Sentences

_ID, _FORM, _LEMMA, _POS, _TOP, _PRED, _FRAME = range(7)
_FLAGS = {"+", "-"}
_NONE = "_"

# A sentence's cells, by line number.
Rows = dict[int, list[str]]


def is_sdp(text: str) -> bool:
    """Judged by the first word's line: SDP has + or - where CoNLL-U has XPOS and FEATS."""
    lines = map(_stripped, split_lines(text[: 1 << 16]))
    first = next((_cells(line) for line in lines if line and line[0] != "#"), [])
    return _has_flags(first)


def sdp_as_conllu(text: str, source: str) -> str:
    """Convert line for line, so that later errors have the right line numbers."""
    lines = list(map(_stripped, split_lines(text)))
    rows: Rows = {}
    for number, line in enumerate(chain(lines, [""]), 1):
        if line.startswith("#"):
            lines[number - 1] = (
                "#" if line.startswith("#SDP") else f"# sent_id = {line[1:].strip()}"
            )
        elif line:
            rows[number] = _cells(line)
        elif rows:
            for place, converted in zip(rows, _converted(rows, source), strict=True):
                lines[place - 1] = converted
            rows = {}
    return "\n".join(lines)


def _converted(rows: Rows, source: str) -> Iterator[str]:
    def refuse(line: int, fault: str) -> ArcmillError:
        return ArcmillError(f"{source}, line {line}: {fault}")

    for word, (line, row) in enumerate(rows.items(), 1):
        if not _has_flags(row):
            raise refuse(line, "expected ID, FORM, LEMMA, POS, then + or - for TOP and for PRED")
        if row[_ID] != str(word):
            hint = "; is a blank line missing?" if row[_ID] == "1" else ""
            raise refuse(line, f"expected word {word}, found {row[_ID][:20]!r}{hint}")
    predicates = [word for word, row in enumerate(rows.values(), 1) if row[_PRED] == "+"]
    # A sentence's id in the place of the header does not tell the two years apart.
    start = _FRAME + (max(map(len, rows.values())) != _FRAME + len(predicates))
    for word, (line, row) in enumerate(rows.items(), 1):
        if len(row) != start + len(predicates):
            raise refuse(
                line,
                f"expected {start + len(predicates)} tab-separated columns in a sentence of "
                f"{len(predicates)} predicates, found {len(row)}",
            )
        edges = [(0, "root")] if row[_TOP] == "+" else []
        edges += [edge for edge in zip(predicates, row[start:], strict=True) if edge[1] != _NONE]
        for head, relation in edges:
            if head == word:
                raise refuse(line, "the word is its own argument")
            if not relation or "|" in relation:
                raise refuse(line, f"{relation[:20]!r} is no relation: it is empty or holds '|'")
        deps = "|".join(f"{head}:{relation}" for head, relation in edges) or _NONE
        frame = row[_FRAME] if start > _FRAME else _NONE
        misc = _NONE if frame == _NONE else f"Frame={frame}"
        yield "\t".join([*row[:_POS], _NONE, row[_POS], _NONE, _NONE, _NONE, deps, misc])


def _has_flags(row: list[str]) -> bool:
    return len(row) > _PRED and {row[_TOP], row[_PRED]} <= _FLAGS


def _stripped(line: str) -> str:
    return line.lstrip("\ufeff").strip(" \t")


def _cells(line: str) -> list[str]:
    return [cell.strip(" ") for cell in line.split("\t")]


# A head and a relation.
Arc = tuple[int, str]


def with_spanning_trees(graphs: Sentences) -> Sentences:
    """Set `head` and `deprel` by a breadth-first walk from the first top, or else from word 1.

    An edge that is walked backwards has `-of` after its relation. A part that no edge leads to
    hangs by `dep` from the word before it, or at the start of the sentence from the root word.
    """
    edges = read_deps(graphs)
    words = graphs.positions[edges.rows].tolist()
    found = list(zip(edges.heads.tolist(), words, edges.deprels.to_pylist(), strict=True))
    bounds = pairwise(np.searchsorted(edges.rows, graphs.offsets).tolist())
    arcs = [
        arc
        for length, (start, end) in zip(graphs.lengths.tolist(), bounds, strict=True)
        for arc in _tree(length, found[start:end])
    ]
    return graphs.with_words(
        head=pa.array([head for head, _ in arcs], pa.int32()),
        deprel=pa.array([relation for _, relation in arcs], pa.string()),
    )


def _tree(length: int, edges: Sequence[tuple[int, int, str]]) -> list[Arc]:
    neighbours: list[list[Arc]] = [[] for _ in range(length + 1)]
    for head, word, relation in edges:
        neighbours[head].append((word, relation))
        if head:
            neighbours[word].append((head, f"{relation}-of"))
    root = neighbours[0][0][0] if neighbours[0] else 1
    arcs: dict[int, Arc] = {}
    for first in (root, *range(1, length + 1)):
        if first in arcs:
            continue
        arcs[first] = (0, "root") if first == root else (first - 1 or root, "dep")
        waiting = deque([first])
        while waiting:
            head = waiting.popleft()
            for word, relation in neighbours[head]:
                if word not in arcs:
                    arcs[word] = head, relation
                    waiting.append(word)
    return [arcs[word] for word in range(1, length + 1)]
