"""What a segmenter learns from other treebanks, from listed tokens, and of ambiguous ones."""

import random

import pytest

from arcmill.errors import ArcmillError
from arcmill.training.segmenter.recipe import SegmenterRecipe
from arcmill.training.segmenter.train import train_segmenter
from arcmill.trees.treebank import parse_treebank
from tests.text.support import forms, load_pipeline

NOUNS = ["quais", "ports", "navires", "filets", "marins", "phares"]


def conllu(tokens):
    """A token with several words is a tuple that starts with its own spelling."""
    rows, number = [], 1
    for token in tokens:
        words = [token] if isinstance(token, str) else token[1:]
        if len(words) > 1:
            rows.append([f"{number}-{number + len(words) - 1}", token[0], *"_" * 8])
        for word in words:
            rows.append([str(number), word, *"____", str(number - 1), "dep", "_", "_"])
            number += 1
    return "".join("\t".join(row) + "\n" for row in rows) + "\n"


def trained(folder, **settings):
    chance, des = random.Random(0), ("des", "de", "les")
    sentences = (
        [*chance.choice([["Il", "voit", "des"], ["Il", "vient", des]]), chance.choice(NOUNS), "."]
        for _ in range(150)
    )
    treebank = parse_treebank("".join(map(conllu, sentences)), "invented")
    quick = {"cutter": {"epochs": 12}, "sentences": {"epochs": 12}}
    recipe = SegmenterRecipe.model_validate({"patterns": [], **quick, **settings})
    train_segmenter(treebank, treebank.take([]), recipe, folder, folder / "work", seed=1)
    return load_pipeline(folder, segmenter="network")


def test_an_ambiguous_token_is_cut_by_its_context(tmp_path):
    pipeline = trained(tmp_path, ambiguous=["des"])
    assert forms(pipeline, "Il voit des ports. Il vient des ports.") == [
        ["Il", "voit", "des", "ports", "."],
        ["Il", "vient", "de", "les", "ports", "."],
    ]


def test_other_treebanks_and_listed_tokens_teach_new_cuts(tmp_path):
    (more := tmp_path / "more.conllu").write_text(
        conllu(["Il", "va", ("au", "à", "le"), "port", "."]).replace("\t1\tdep", "\t_\t_") * 20
    )
    (listed := tmp_path / "listed").write_text("duquel de lequel\n\n" * 20)
    pipeline = trained(tmp_path, treebanks=[str(more)], multiwords=[str(listed)])
    assert forms(pipeline, "Il va au port duquel.") == [
        ["Il", "va", "à", "le", "port", "de", "lequel", "."]
    ]


@pytest.mark.parametrize(
    ("key", "text", "said"),
    [
        ("multiwords", "au à le\naux\n", "bad, line 2: expected a token and two words"),
        ("treebanks", "1\tau\n", "bad, line 1: expected 10"),
        ("treebanks", "\n", "bad holds no sentences"),
    ],
)
def test_a_bad_file_is_named(tmp_path, key, text, said):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(ArcmillError, match=said):
        trained(tmp_path, **{key: [str(tmp_path / "bad")]})
