"""The SDP format of SemEval 2015, and that of 2014, which lacks its header and FRAME.

    #SDP 2015
    #20001001
    ID  FORM  LEMMA  POS  TOP  PRED  FRAME  and the word's relation to each predicate in turn

It is read as CoNLL-U without trees: POS is XPOS, a top has the edge `0:root`, and FRAME is MISC.
"""

from collections.abc import Iterator
from itertools import chain

from arcmill.errors import ArcmillError
from arcmill.trees.files import split_lines

_ID, _FORM, _LEMMA, _POS, _TOP, _PRED, _FRAME = range(7)
_FLAGS = {"+", "-"}
_NONE = "_"

# A sentence's cells, by line number.
Rows = dict[int, list[str]]


def is_sdp(text: str) -> bool:
    """By the first word's line. Where CoNLL-U has XPOS and FEATS, it has two flags."""
    lines = map(_stripped, split_lines(text[: 1 << 16]))
    first = next((_cells(line) for line in lines if line and line[0] != "#"), [])
    return _has_flags(first)


def sdp_as_conllu(text: str, source: str) -> str:
    """Line for line, so that a later error names the right one."""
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
