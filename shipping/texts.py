"""Gathers the raw text that a teacher labels, without what is held out for dev and test."""

import json
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import regex

from arcmill.storage.drafts import appearing_whole
from shipping import prose
from shipping.repositories import Repository

# Paragraphs are joined into records of about this many words.
_RECORD_WORDS = 200
# A paragraph that shares so many words in a row with a dev or test set is left out.
_SHARED_RUN = 8
# In a script without spaces, a character stands in for a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_WORD = regex.compile(rf"{_UNSPACED}|[\w--{_UNSPACED}]+", regex.V1)
_WORDS_A_CHARACTER = 0.65


@dataclass(frozen=True)
class TextSource:
    genre: str
    repository: Repository
    files: str
    paragraphs: Callable[[bytes], Iterable[str]]
    most_words: int
    credit: str


def gather_texts(
    sources: Iterable[TextSource], held_out: Iterable[str], out: Path
) -> dict[str, int]:
    """Write JSON lines of `genre` and `text`, and give each genre's space-separated words.

    The records are shuffled, so that any first part of the file is as varied as all of it.
    """
    barred = {run for text in held_out for run in _runs(text)}
    chance, seen, words = random.Random(1), set[str](), Counter[str]()
    chosen = []
    for source in sources:
        records, room = list(_records(source)), source.most_words
        chance.shuffle(records)
        for record in records:
            kept = [
                p for p in dict.fromkeys(record) if p not in seen and barred.isdisjoint(_runs(p))
            ]
            size = sum(map(_size, kept))
            if (room := room - size) < 0:
                break
            if kept:
                seen.update(kept)
                words[source.genre] += size
                chosen.append({"genre": source.genre, "text": "\n\n".join(kept)})
    chance.shuffle(chosen)
    with appearing_whole(out) as draft:
        draft.write_text("".join(json.dumps(record) + "\n" for record in chosen), encoding="utf-8")
    return dict(words)


def _records(source: TextSource) -> Iterator[list[str]]:
    for path in filter(source.repository.has, source.repository.paths(source.files)):
        record, size = [], 0
        for paragraph in source.paragraphs(source.repository.read(path)):
            if prose.is_prose(text := " ".join(paragraph.split())):
                record.append(text)
                size += _size(text)
            if size >= _RECORD_WORDS:
                yield record
                record, size = [], 0
        yield record


def _size(paragraph: str) -> int:
    unspaced = len(regex.findall(_UNSPACED, paragraph))
    return paragraph.count(" ") + 1 + round(_WORDS_A_CHARACTER * unspaced)


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    words = _WORD.findall(text.lower())
    return zip(*(words[shift:] for shift in range(_SHARED_RUN)), strict=False)
