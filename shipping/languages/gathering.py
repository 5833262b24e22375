"""Writes one language's raw text and its dictionaries, into the working folder."""

import json
from collections.abc import Iterable
from pathlib import Path

from arcmill.storage.drafts import appearing_whole
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import parse_treebank
from shipping import conllu
from shipping.languages import dictionaries, japanese, korean, polish
from shipping.languages.names import held_out
from shipping.languages.texts import text_sources
from shipping.languages.treebanks import TREEBANKS
from shipping.texts import gather_texts

# The raw text as rules or a dictionary cut it, and the teacher's trees in the place of a treebank.
WORDS, SILVER = "words.conllu", "silver.conllu"
_UPDATED = "updated.conllu"
# The raw text as the teacher cuts it.
RECUT = "recut.conllu"
# How many of the commonest words get their lemmas listed. Korean and Chinese have no dictionary.
LISTED_WORDS = dict.fromkeys(("da", "de", "es", "fr", "id", "it", "nl", "no", "pt", "sv"), 70_000)
LISTED_WORDS |= dict.fromkeys(("cs", "fi", "pl", "ru", "tr", "uk"), 90_000)
# So many words are shown to the segmenter whole, beside those that have clitics.
_WHOLE_WORDS = 30_000


def training_files(language: str) -> list[Path]:
    """The language's treebanks, or the teacher's trees for one that may only be scored on."""
    if language == "ko":
        return [Path(language, _UPDATED)]
    own = TREEBANKS[language]
    return [Path(language, SILVER) if each.only_scored else each.file("train") for each in own]


def training_trees(language: str) -> Sentences:
    blocks = (block for path in training_files(language) for block in conllu.read_blocks(path))
    return parse_treebank("\n\n".join(blocks), language).sentences


def gather(language: str) -> None:
    """Does nothing if the language's folder is there."""
    if Path(language).exists():
        return
    barred = map(conllu.text_of, held_out(language))
    with appearing_whole(Path(language)) as folder:
        folder.mkdir()
        sizes = gather_texts(text_sources(language), barred, folder / "texts.jsonl")
        print(f"{language}: " + ", ".join(f"{genre} {count:,}" for genre, count in sizes.items()))
        paragraphs = [p for text in read_texts(folder) for p in text.split("\n\n")]
        if language == "ja":
            conllu.write_blocks(japanese.sentences(paragraphs), folder / WORDS)
            _write_rows(japanese.inflections(paragraphs), folder / "inflections.tsv")
        if language == "ko":
            trees = conllu.read_blocks(TREEBANKS[language][0].file("train"))
            conllu.write_blocks(korean.updated(trees), folder / _UPDATED)
        if language == "pl":
            conllu.write_blocks(polish.sentences(paragraphs), folder / WORDS)


def read_texts(folder: Path) -> list[str]:
    with (folder / "texts.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


def write_dictionary(language: str) -> None:
    folder = Path(language)
    if language not in LISTED_WORDS or (folder / "inflections.tsv").exists():
        return
    trees = training_trees(language)
    common = dictionaries.common_words(language, LISTED_WORDS[language])
    _write_rows(zip(common), folder / "words.txt")
    multiwords = dictionaries.multiword_tokens(language, trees)
    multiwords += polish.multiword_tokens(common) if language == "pl" else []
    if multiwords:
        _write_rows(zip(multiwords), folder / "multiwords.txt")
        cut = {line.split()[0] for line in multiwords}
        cut |= {token.lower() for token in trees.words["token"].drop_null().to_pylist()}
        _write_rows(zip(w for w in common[:_WHOLE_WORDS] if w not in cut), folder / "whole.txt")
    _write_rows(dictionaries.inflections(language, common, trees), folder / "inflections.tsv")


def _write_rows(rows: Iterable[Iterable[str]], path: Path) -> None:
    with appearing_whole(path) as draft:
        draft.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
