import random
from collections import Counter

import pytest

from arcmill.encodings.lemmas import Lemmatizer, apply_script, build_lexicon, script_for

TREEBANK = [
    ("used", "use"),
    ("boats", "boat"),
    ("drank", "drink"),
    ("rose", "rise"),
    ("rose", "rose"),
    ("best", "good"),
    ("1,000", "1000"),
    ("'s", "be"),
    ("'s", "be"),
    ("'s", "have"),
    ("crew", None),
]


def lexicon_of(pairs):
    return build_lexicon(Counter((form, script_for(form, lemma)) for form, lemma in pairs))


def test_any_lemma_comes_back_from_its_script_with_or_without_the_lexicon():
    rng = random.Random(1)
    words = ["".join(rng.choices("abAB=ßİ-", k=rng.randint(1, 5))) for _ in range(2000)]
    pairs = list(zip(words[::2], words[1::2], strict=True))
    lemmatizer = Lemmatizer(lexicon_of(pairs), strict=True)
    for form, lemma in pairs:
        script = script_for(form, lemma)
        assert apply_script(form, script) == lemmatizer(form, script) == lemma


@pytest.mark.parametrize(
    ("form", "predicted_like", "lemma"),
    [
        ("Nets", ("boats", "boat"), "net"),
        ("Netherlands", ("Boats", "Boat"), "Netherlands"),
        ("moved", ("used", "use"), "move"),
        ("mend", ("used", "use"), "mend"),
        ("closest", ("best", "good"), "closest"),
        ("5,000", ("1,000", "1000"), "5000"),
        ("12,345,678.90", ("1,000", "1000"), "12345678.90"),
        ("3,40", ("1,000", "1000"), "3,40"),
        ("O’Clock", ("’s", "'s"), "o'clock"),
        ("Rose", ("drank", "drink"), "rise"),
        ("rose", ("rose", "rose"), "rose"),
        ("'s", ("'s", "have"), "have"),
        ("'s", ("best", "good"), "be"),
        ("crew", ("crew", None), None),
    ],
)
def test_a_script_edits_only_such_letters_as_it_was_learned_on(form, predicted_like, lemma):
    lemmatizer = Lemmatizer(lexicon_of(TREEBANK), strict=True)
    assert lemmatizer(form, script_for(*predicted_like)) == lemma


def test_unless_strict_only_known_forms_are_checked():
    lemmatizer = Lemmatizer(lexicon_of(TREEBANK), strict=False)
    assert lemmatizer("rose", script_for("drank", "drink")) == "rise"
    assert lemmatizer("boxes", script_for("wishes", "wish")) == "box"
