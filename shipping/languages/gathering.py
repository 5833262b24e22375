"""Writes all that one language's model learns from, into the working folder."""

import json
from collections.abc import Iterable
from pathlib import Path

from arcmill.storage.drafts import appearing_whole
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import parse_treebank
from shipping.languages import dictionaries, words
from shipping.languages.texts import text_sources
from shipping.languages.treebanks import TREEBANKS, read_split, text_of, write
from shipping.texts import gather_texts

# How many of the commonest words get their lemmas listed. Korean and Chinese have no dictionary.
_LISTED_WORDS = dict.fromkeys(("de", "es", "fr", "id", "it", "nl", "pt", "sv"), 70_000)
_LISTED_WORDS |= dict.fromkeys(("cs", "fi", "ru", "tr"), 90_000)
# So many words are shown to the segmenter whole, beside those that have clitics.
_WHOLE_WORDS = 30_000


def gather(language: str) -> None:
    """Does nothing if the language's folder is there."""
    if Path(language).exists():
        return
    treebanks = TREEBANKS[language]
    held_out = [text_of(s) for split in ("dev", "test") for s in read_split(treebanks[0], split)]
    with appearing_whole(Path(language)) as folder:
        folder.mkdir()
        sizes = gather_texts(text_sources(language), held_out, folder / "texts.jsonl")
        print(f"{language}: " + ", ".join(f"{genre} {count:,}" for genre, count in sizes.items()))
        if language == "ja":
            paragraphs = [p for text in read_texts(folder) for p in text.split("\n\n")]
            write(list(words.japanese_sentences(paragraphs)), folder / "words.conllu")
            _write_rows(words.japanese_inflections(paragraphs), folder / "inflections.tsv")
        elif published := list(words.published_words(language)):
            barred = set(held_out)
            write([s for s in published if text_of(s) not in barred], folder / "words.conllu")
        if language in _LISTED_WORDS:
            conllu = "\n\n".join(s for each in treebanks for s in read_split(each, "train"))
            _write_dictionary(language, parse_treebank(conllu, language).sentences, folder)


def read_texts(folder: Path) -> list[str]:
    with (folder / "texts.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


def _write_dictionary(language: str, trees: Sentences, folder: Path) -> None:
    common = dictionaries.common_words(language, _LISTED_WORDS[language])
    _write_rows(zip(common), folder / "words.txt")
    _write_rows(dictionaries.inflections(language, common, trees), folder / "inflections.tsv")
    if multiwords := dictionaries.multiword_tokens(language, trees):
        _write_rows(zip(multiwords), folder / "multiwords.txt")
        cut = {line.split()[0] for line in multiwords}
        cut |= {token.lower() for token in trees.words["token"].drop_null().to_pylist()}
        _write_rows(zip(w for w in common[:_WHOLE_WORDS] if w not in cut), folder / "whole.txt")


def _write_rows(rows: Iterable[Iterable[str]], path: Path) -> None:
    path.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
