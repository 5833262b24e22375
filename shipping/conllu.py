"""Sentences as blocks of CoNLL-U, and files of them."""

import gzip
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.errors import ArcmillError
from arcmill.storage.drafts import appearing_whole
from arcmill.trees.files import read_text
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import parse_treebank

_FIELDS = ("form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps")


def blocks(text: str) -> list[str]:
    return [block.strip("\n") for block in re.split(r"\n\s*\n", text) if "\t" in block]


def read_blocks(path: Path) -> list[str]:
    return blocks(read_text(str(path)))


def write_blocks(sentences: Iterable[str], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    data = "".join(f"{sentence}\n\n" for sentence in sentences).encode()
    with appearing_whole(path) as draft:
        draft.write_bytes(gzip.compress(data, 1, mtime=0) if path.suffix == ".gz" else data)


def text_of(block: str) -> str:
    """Its `# text`, or else its words."""
    found = re.search(r"(?m)^# text = (.*)", block)
    return found[1] if found else " ".join(re.findall(r"(?m)^\d+\t([^\t]+)", block))


def is_tree(block: str) -> bool:
    try:
        parse_treebank(block, "")
    except ArcmillError:
        return False
    return True


def letters_of(text: str) -> str:
    """What stays of a sentence however it is cut into words."""
    return re.sub(r"\W+", "", text.lower()) or text


def without_tree(text: str, words: Sequence[str], tags: Sequence[str] = ()) -> str:
    """A `text` says where words touch. After one that has no space, none follows."""
    misc = [[f"NER={tag}"] for tag in tags] or [[] for _ in words]
    misc[-1] += ["SpaceAfter=No"] * bool(re.search(r"[。？！」”]$", text) and " " not in text)
    rows = enumerate(zip(words, misc, strict=True), 1)
    lines = ["\t".join([str(n), word, *"_" * 7, "|".join(own) or "_"]) for n, (word, own) in rows]
    return "\n".join([f"# text = {text}"] * bool(text) + lines)


def tree_blocks(trees: Sentences) -> list[str]:
    """With `NER=O` too, so that a sentence with no tags counts as unlabelled."""
    fields = [pc.replace_substring_regex(trees.strings(n), r"\s+", " ") for n in _FIELDS]
    misc = pc.binary_join_element_wise("NER=", trees.strings("entity"), "")
    return _blocks_of([pa.array(trees.positions).cast(pa.string()), *fields, misc], trees)


def write_trees(trees: Sentences, path: Path) -> None:
    write_blocks(tree_blocks(trees), path)


def write_entities(trees: Sentences, path: Path) -> None:
    write_blocks(_blocks_of([trees.strings("form"), trees.strings("entity")], trees), path)


def _blocks_of(columns: list[pa.Array], trees: Sentences) -> list[str]:
    lines = pc.binary_join_element_wise(*(column.fill_null("_") for column in columns), "\t")
    by_sentence = pa.LargeListArray.from_arrays(pa.array(trees.offsets), lines)
    found: list[str] = pc.binary_join(by_sentence, "\n").to_pylist()
    return found
