"""Right cuts from beyond the training treebank: other treebanks, and lists of multiword tokens."""

from collections.abc import Sequence

from arcmill.errors import ArcmillError
from arcmill.text.learned.edits import Edit
from arcmill.training.segmenter.gold import GoldTokens, read_tokens
from arcmill.trees.files import read_text, split_lines
from arcmill.trees.treebank import Treebank, parse_treebank
from arcmill.trees.writing import conllu_blocks


def read_more_treebanks(paths: Sequence[str]) -> list[str]:
    """Each one's text. Each is read on its own first, so that an error names its file."""
    texts = [read_text(path) for path in paths]
    for path, text in zip(paths, texts, strict=True):
        if not len(parse_treebank(text, path, require_trees=False).sentences):
            raise ArcmillError(f"{path} holds no sentences")
    return texts


def read_multiwords(paths: Sequence[str]) -> list[list[str]]:
    """Each line has a token and then its words."""
    rows = []
    for path in paths:
        for number, line in enumerate(split_lines(read_text(path)), 1):
            if 0 < len(row := line.split()) < 3:
                raise ArcmillError(f"{path}, line {number}: expected a token and two words or more")
            rows += [row] * bool(row)
    return rows


def all_tokens(
    train: Treebank, treebanks: Sequence[str], multiwords: Sequence[Sequence[str]]
) -> tuple[GoldTokens, GoldTokens, list[Edit]]:
    """The running text, the listed tokens, and the edits that the labels of both stand for."""
    if treebanks or multiwords:
        texts = ["".join(conllu_blocks(train.sentences)), *treebanks, *map(_sentence, multiwords)]
        whole = "".join(f"# newdoc\n{text.strip()}\n\n" for text in texts)
        train = parse_treebank(whole, "the segmenter's treebanks", require_trees=False)
    tokens, edits = read_tokens(train.sentences)
    listed = tokens.document > tokens.document[-1] - len(multiwords)
    return tokens.take(~listed), tokens.take(listed), edits


def _sentence(row: Sequence[str]) -> str:
    numbers = [f"1-{len(row) - 1}", *map(str, range(1, len(row)))]
    return "\n".join("\t".join([*each, *"_" * 8]) for each in zip(numbers, row, strict=True))
