"""Entity tags: reading them as they are published, and choosing well-formed ones."""

from itertools import product

import numpy as np
import pytest

from arcmill.encodings.viterbi import search_entities
from arcmill.errors import ArcmillError
from arcmill.trees.entities import well_formed
from arcmill.trees.files import read_text
from arcmill.trees.iob import as_conllu
from arcmill.trees.scoring import score_entities
from arcmill.trees.treebank import parse_treebank

IOB2 = "Ana B-PER\nRuiz I-PER\nsaw O\n#oslo B-LOC\n\nBo B-PER\n"
FILES = {
    "IOB2": IOB2,
    "IOB1": IOB2.replace("B-", "I-"),
    "BIOES": "Ana B-PER\nRuiz E-PER\nsaw O\n#oslo S-LOC\n\nBo S-PER\n",
    "Windows": "\ufeff" + IOB2.replace(" ", "\t").replace("\n", "\r\n") + "\r\n\r\n",
    "CoNLL 2003": "-DOCSTART- -X- -X- O\n\n" + IOB2.replace(" ", " NN B-NP "),
    "Universal NER": (
        "# text = Ana Ruiz saw #oslo\n1\tAna\tB-PER\t-\tx\n2\tRuiz\tI-PER\t-\tx\n3\tsaw\tO\t-\t-\n"
        "4\t#oslo\tB-LOC\t-\tx\n\n1\tBo\tB-PER\t-\tx\n"
    ),
}


def read_iob(path):
    return parse_treebank(as_conllu([(path, read_text(path))]), path, require_trees=False)


@pytest.mark.parametrize("kind", FILES)
def test_each_kind_of_file_gives_the_same_tags(tmp_path, kind):
    (tmp_path / "file").write_bytes(FILES[kind].encode())
    sentences = read_iob(str(tmp_path / "file")).sentences
    assert sentences.lists("form") == [["Ana", "Ruiz", "saw", "#oslo"], ["Bo"]]
    assert sentences.lists("entity") == [["B-PER", "I-PER", "O", "B-LOC"], ["B-PER"]]


def test_a_line_without_a_tag_is_named(tmp_path):
    (tmp_path / "file").write_text(IOB2.replace("saw O", "saw PERSON"))
    with pytest.raises(ArcmillError, match=r"line 3: expected a word and a tag.*saw PERSON"):
        read_iob(str(tmp_path / "file"))


def test_the_search_finds_the_best_of_all_well_formed_tags():
    tags, random = ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"], np.random.default_rng(0)
    sound = [
        list(ids)
        for ids in product(range(5), repeat=4)
        if well_formed(names := [tags[number] for number in ids]) == names
    ]
    scores = random.normal(size=(60, 4, 5)).astype(np.float32)
    found = search_entities(np.arange(0, 241, 4), scores.reshape(-1, 5), tags).reshape(-1, 4)
    assert found.tolist() == [
        max(sound, key=lambda ids: own[range(4), ids].sum()) for own in scores
    ]


def test_a_label_that_the_gold_never_uses_is_not_scored():
    def tagged(*tags):
        lines = "".join(
            f"{w} {tag}\n" for w, tag in zip(["Ana", "left", "Oslo", "today"], tags, strict=True)
        )
        return parse_treebank(as_conllu([("file", lines)]), "file", require_trees=False).sentences

    gold = tagged("B-PER", "O", "B-LOC", "O")
    overall, by_label = score_entities(gold, tagged("B-PER", "O", "B-PER", "B-DATE"))
    assert overall.f1 == 50
    assert list(by_label) == ["LOC", "PER"]
