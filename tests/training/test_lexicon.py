"""A list of real words chooses among the network's likeliest edits."""

import numpy as np
import pyarrow as pa
import pytest

from arcmill.encodings.lemma_column import LemmaColumn
from arcmill.encodings.lemmas import Lemmatizer, script_for
from arcmill.encodings.word_list import WordList
from arcmill.errors import ArcmillError
from arcmill.training.lexicon import build_word_list, read_sources, with_corrections
from arcmill.training.recipe import LexiconRecipe
from arcmill.trees.sentences import Sentences

PAST = "Tense=Past"
SEEN = [
    *((f"{stem}ed", stem, "VERB", PAST) for stem in ["walk", "talk", "sail", "moor", "land"]),
    *((f"{stem}d", stem, "VERB", PAST) for stem in ["bake", "like", "move", "save", "love"]),
    ("me", "I", "PRON", "Case=Acc"),
    ("Jan", "January", "PROPN", "Abbr=Yes"),
]


def treebank(rows):
    names = ("form", "lemma", "upos", "feats")
    return Sentences.from_lists(
        **dict(zip(names, ([c] for c in zip(*rows, strict=True)), strict=True))
    )


@pytest.fixture
def listed(tmp_path):
    (tmp_path / "words").write_text("skate\nskated\nfreeze\nfroze\nlay\nlie\n")
    (tmp_path / "forms").write_text("froze\tfreeze\tVERB\nlay\tlie\tVERB\nlay\tlay\tVERB\n")
    recipe = LexiconRecipe(words=str(tmp_path / "words"), inflections=str(tmp_path / "forms"))
    build_word_list(read_sources(recipe), treebank(SEEN), recipe.upos).save(tmp_path)
    return WordList.load(tmp_path)


def lemma(listed, form, guesses, upos="VERB", feats=PAST):
    """If the network's likeliest edits lead to `guesses`."""
    scripts = [script_for(form, guess) for guess in guesses]
    column = LemmaColumn(scripts, Lemmatizer({}, strict=False), listed)
    forms, likeliest = pa.array([form]).dictionary_encode(), np.arange(len(scripts))[None]
    return column(forms, likeliest, pa.array([upos]), pa.array([feats]))[0].as_py()


@pytest.mark.parametrize(
    ("form", "guesses", "right"),
    [
        ("skated", ["skat", "skated"], "skate"),
        ("Froze", ["froze", "froz"], "freeze"),
        ("lay", ["la", "lay"], "lay"),
        ("lay", ["la", "lie"], "lie"),
        ("zorbed", ["zorb", "zorbe"], "zorb"),
    ],
)
def test_a_listed_form_gets_a_real_lemma_and_any_other_the_networks(listed, form, guesses, right):
    assert lemma(listed, form, guesses) == right


def test_a_listed_lemma_keeps_the_capital_that_the_network_gives(listed):
    assert lemma(listed, "Lay", ["La", "lie"]) == "Lie"
    assert lemma(listed, "Me", ["Mee", "me"], "PRON", "Case=Acc") == "I"
    assert lemma(listed, "Lay", ["la", "Lie"]) == "lie"


def test_the_treebank_speaks_for_other_parts_of_speech(listed):
    assert lemma(listed, "me", ["I", "me"], "PRON", "Case=Acc") == "I"
    assert lemma(listed, "Jan", ["Jan", "jan"], "PROPN", "Abbr=Yes") == "January"
    assert lemma(listed, "Jan", ["Jan", "jan"], "PROPN", "Number=Sing") == "Jan"


def test_a_correction_goes_before_the_list(listed):
    corrected = with_corrections(listed, treebank([("froze", "frieze", "VERB", PAST)]))
    assert lemma(corrected, "froze", ["froze", "froz"]) == "frieze"


def test_a_line_that_is_no_inflection_is_named(tmp_path):
    (tmp_path / "forms").write_text("froze\tfreeze\nstung sting\n")
    with pytest.raises(ArcmillError, match="line 2: expected a form, a lemma"):
        read_sources(LexiconRecipe(inflections=str(tmp_path / "forms")))
