"""Files of words with entity tags: a word a line, and a blank line after each sentence."""

import re
from collections.abc import Sequence

from arcmill.errors import ArcmillError
from arcmill.trees.entities import MISC_KEY, TAG, well_formed
from arcmill.trees.files import split_lines
from arcmill.trees.treebank import parse_treebank

_NEW_DOCUMENT = "-DOCSTART-"
_SPACES = re.compile(" +")
_CONLL_COLUMNS = 8


def as_conllu(texts: Sequence[tuple[str, str]]) -> str:
    """Join IOB files, given as (name, text), into CoNLL-U with `NER=` in MISC and no trees."""
    return "".join(f"# newdoc\n{_converted(text, source)}\n\n" for source, text in texts)


def is_iob(text: str) -> bool:
    """Judged by the first word's line."""
    rows = (_fields(line) for line in split_lines(text[: 1 << 16]) if not _is_comment(line))
    first = next(filter(None, rows), [])
    return len(first) < _CONLL_COLUMNS and any(map(TAG.fullmatch, first[1:]))


def _converted(text: str, source: str) -> str:
    lines = [line.lstrip("\ufeff") for line in split_lines(text)]
    rows = {n: _fields(line) for n, line in enumerate(lines, 1) if not _is_comment(line)}
    words = {n: row for n, row in rows.items() if row and row[0] != _NEW_DOCUMENT}
    if not words:
        raise ArcmillError(f"{source} holds no words")
    if not is_iob(text) and len(next(iter(words.values()))) >= _CONLL_COLUMNS:
        if not parse_treebank(text, source, require_trees=False).sentences.has_values("entity"):
            raise ArcmillError(f"{source} has no entity tags, such as {MISC_KEY}=B-PER in MISC")
        return text
    form, tag = _columns(words, source)
    converted, sentence = [], []
    for number, line in enumerate([*lines, ""], 1):
        if number in words:
            sentence.append(words[number])
            continue
        if _is_comment(line):
            converted.append(line)
            continue
        tags = well_formed(row[tag] for row in sentence)
        for place, (row, entity) in enumerate(zip(sentence, tags, strict=True), 1):
            converted.append("\t".join([str(place), row[form], *"_" * 7, f"{MISC_KEY}={entity}"]))
        converted += ["", "# newdoc"] if rows.get(number) else [""]
        sentence = []
    return "\n".join(converted)


def _columns(words: dict[int, list[str]], source: str) -> tuple[int, int]:
    """The columns of the word and the tag. In numbered rows, more columns may follow the tag."""
    numbered = all(len(row) > 2 and row[0].isdigit() for row in words.values())
    first = next(iter(words.values()))
    tagged = [place for place in range(1 + numbered, len(first)) if TAG.fullmatch(first[place])]
    tag = tagged[0] if numbered and tagged else -1
    for number, row in words.items():
        if len(row) <= max(tag, 1) or not row[numbered] or not TAG.fullmatch(row[tag]):
            raise ArcmillError(
                f"{source}, line {number}: expected a word and a tag such as O, B-PER or I-PER, "
                f"found {' '.join(row)[:60]!r}"
            )
    return int(numbered), tag


def _fields(line: str) -> list[str]:
    if line.isspace() or not line:
        return []
    line = line.rstrip(" \t")
    return (
        [cell.strip(" ") for cell in line.split("\t")]
        if "\t" in line
        else _SPACES.split(line.lstrip(" "))
    )


def _is_comment(line: str) -> bool:
    """`#` and hashtags are words too, and then a tag follows them."""
    if not line.startswith("#"):
        return False
    keyed = re.match(r"# *\w[\w :]* = ", line)
    return bool(keyed) or not any(map(TAG.fullmatch, _fields(line)[1:]))
