"""Sentence F1 on a treebank's text, with its paragraphs laid out in several ways.

    python -m benchmarks.line_breaks en_ewt-ud-dev.conllu.gz gum-dev.conllu.gz

`blank lines` is the text as the treebank has it, and the figure that the others should reach.
"""

import argparse
import textwrap
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import Treebank, read_treebank


def wrapped(width: int, gap: str = "\n\n", prefix: str = "") -> Callable[[list[str]], str]:
    wrapper = textwrap.TextWrapper(
        width, prefix, prefix, break_long_words=False, break_on_hyphens=False
    )

    def fill(paragraph: str) -> str:
        # A script without spaces breaks anywhere, and its characters take two columns.
        unspaced = paragraph.count(" ") * 20 < len(paragraph) < len(paragraph.encode()) / 2
        return textwrap.fill(paragraph, width // 2) if unspaced else wrapper.fill(paragraph)

    return lambda paragraphs: gap.join(map(fill, paragraphs))


LAYOUTS: dict[str, Callable[[list[str]], str]] = {
    "blank lines": "\n\n".join,
    "single line breaks": "\n".join,
    "wrapped at 72": wrapped(72),
    "wrapped at 72, no blank lines": wrapped(72, "\n"),
    "wrapped at 40": wrapped(40),
    "wrapped at 120": wrapped(120),
    "wrapped at 72, quoted": wrapped(72, prefix="> "),
}


def spans(sentences: Sentences) -> set[tuple[int, int]]:
    """Counted in the characters that no layout changes."""
    texts = sentences.info["text"].to_pylist()
    ends = np.cumsum([len("".join(text.replace(">", "").split())) for text in texts]).tolist()
    return {span for span in zip([0, *ends], ends, strict=False) if span[0] < span[1]}


def sentence_f1(model: LoadedModel, treebank: Treebank, layout: str) -> float:
    texts = [LAYOUTS[layout](document.split("\n\n")) for document in treebank.documents]
    gold, found = spans(treebank.sentences), spans(model.segment(pa.array(texts)))
    return 200 * len(gold & found) / (len(gold) + len(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebanks", nargs="+")
    parser.add_argument("--model", default="en")
    parser.add_argument("--newlines", nargs="+", default=["auto", "space", "break"])
    given = parser.parse_args()
    models = [LoadedModel(ParserOptions(model=given.model, newlines=n)) for n in given.newlines]
    for path in given.treebanks:
        treebank = read_treebank(path)
        print(f"{path.rpartition('/')[2]:32}", *(f"{name:>6}" for name in given.newlines))
        for layout in LAYOUTS:
            print(f"{layout:32}", *(f"{sentence_f1(m, treebank, layout):6.2f}" for m in models))


if __name__ == "__main__":
    main()
