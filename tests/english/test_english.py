"""The shipped English model, on text that it has not seen."""

from pathlib import Path
from random import Random

import pytest

import arcmill
from arcmill.trees.treebank import parse_treebank
from benchmarks.slips import read_cases, slip
from shipping.english.speech import speech_trees
from tests.support import SAMPLE_TREEBANK

pytestmark = pytest.mark.xdist_group("english")
CASES = list(read_cases(Path(__file__).with_name("slips.toml")))


@pytest.fixture(scope="module")
def parser():
    return arcmill.load("en")


@pytest.mark.parametrize("kind", dict.fromkeys(kind for _, kind, _ in CASES))
def test_a_kind_of_slip_is_not_made(parser, kind):
    found = {case: slip(parser, check, case) for check, own, case in CASES if own == kind}
    assert found == dict.fromkeys(found)


@pytest.mark.parametrize(
    ("check", "case"),
    [
        ("lemma", "Two {geese=geese} flew."),
        ("sentences", "It rained. We left."),
        ("tokens", "She plays {gol|f} daily."),
        ("deprel", "Owls hunt {mice=nsubj}."),
        ("entity", "She flew to {Lisbon=PER}."),
        ("leaves", "?!"),
    ],
)
def test_each_check_can_fail(parser, check, case):
    assert slip(parser, check, case) is not None


def test_people_organisations_and_places_are_found(parser):
    document = parser("Maria Lopez left Microsoft and moved to New Zealand.")
    assert [(entity.text, entity.label) for entity in document.entities] == [
        ("Maria Lopez", "PER"),
        ("Microsoft", "ORG"),
        ("New Zealand", "LOC"),
    ]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Contact Us", []),
        ("Home | About Us | Contact Us | Privacy Policy", []),
        ("Troops from the US left.", ["US"]),
        ("Us Weekly reported it.", ["Us Weekly"]),
    ],
)
def test_the_pronoun_of_a_menu_is_no_place(parser, text, names):
    assert [entity.text for entity in parser(text).entities] == names


def test_made_up_speech_has_sound_trees_with_one_speaker():
    made = speech_trees(SAMPLE_TREEBANK.read_text("utf-8"), 12, Random(0))
    trees = parse_treebank(made, "speech").sentences
    assert len(trees) == 12
    for heads, deprels in zip(trees.lists("head"), trees.lists("deprel"), strict=True):
        root = heads.index(0) + 1
        own = [deprel for head, deprel in zip(heads, deprels, strict=True) if head == root]
        assert (own.count("nsubj"), own.count("ccomp"), own.count("obj")) == (1, 1, 0)
