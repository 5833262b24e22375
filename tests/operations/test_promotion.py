import numpy as np
import pyarrow as pa
import pytest

from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.operations.candidates.promotion import (
    Gain,
    Measurement,
    by_relation,
    decide,
    las_gain,
    sentence_counts,
)
from arcmill.operations.retraining import Retraining
from arcmill.trees.scoring import score
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import read_treebank
from tests.support import SAMPLE_TREEBANK

CHAMPION = Measurement(dev_las=80.0, words_per_second=1000)


def rules(**keys):
    return Retraining(train="train", work="work", **keys)


def against_the_champion(las, least_gain, speed, **keys):
    gain = Gain(las=las - CHAMPION.dev_las, lower_bound=least_gain, confidence=0.95)
    return decide(Measurement(las, speed), CHAMPION, gain, rules(**keys))


@pytest.mark.parametrize(
    ("las", "least_gain", "speed", "keys", "promoted"),
    [
        (81, 0.4, 900, {}, True),
        (81, -0.1, 2000, {}, False),
        (80, 0, 2000, {}, False),
        (90, 9, 899, {}, False),
        (79.9, -0.3, 2000, {"min_gain": -0.5}, True),
        (81, 0.4, 900, {"min_las": 85}, False),
        (81, 0.4, 900, {"min_words_per_second": 901}, False),
    ],
)
def test_a_candidate_must_be_surely_better_and_nearly_as_fast(
    las, least_gain, speed, keys, promoted
):
    assert against_the_champion(las, least_gain, speed, **keys).promote is promoted


def test_the_reason_gives_every_comparison_as_the_manual_shows_it():
    assert against_the_champion(81.5, -0.2, 850).summary == (
        "Not promoted: dev LAS 81.50 is at least the champion's 80.00, and with 95% confidence the "
        "gain is at least -0.20, which is not above 0; "
        "850 words/s is below 90% of the champion's 1,000."
    )


def test_a_first_candidate_must_clear_the_floors():
    assert decide(Measurement(62, 34), None, None, rules()).summary == (
        "Promoted: there was no champion; dev LAS 62.00, 34 words/s."
    )
    assert decide(Measurement(39, 34), None, None, rules()).summary == (
        "Not promoted: dev LAS 39.00 is below the floor of 50."
    )


def pairs(right):
    """Sentences of two words, whose first has the right relation or not."""
    return Sentences.from_lists(
        form=[["Bees", "hum"]] * len(right),
        head=[[2, 0]] * len(right),
        deprel=[["nsubj" if flag else "obj", "root"] for flag in right],
    )


@pytest.mark.parametrize(("wins", "losses", "sure"), [(30, 25, False), (8, 0, True), (0, 0, False)])
def test_the_bound_is_that_of_a_paired_test(wins, losses, sure):
    ties = [True, False] * 200
    ours = np.array([True] * wins + [False] * losses + ties)
    theirs = np.array([False] * wins + [True] * losses + ties)
    gain = las_gain(pairs([True] * len(ours)), pairs(ours), pairs(theirs), 0.95)
    differences = 50 * (ours.astype(int) - theirs)
    normal_bound = differences.mean() - 1.645 * differences.std() / np.sqrt(len(ours))
    assert gain.las == pytest.approx(differences.mean())
    assert gain.lower_bound == pytest.approx(normal_bound, abs=0.12)
    assert (gain.lower_bound > 0) is sure


def test_each_relation_has_both_scores():
    parses = {"candidate": pairs([True] * 4), "champion": pairs([True, False, False, False])}
    assert by_relation(pairs([True] * 4), parses) == [
        {"relation": "nsubj", "words": 4, "candidate": 100, "champion": 40, "gain": 60},
        {"relation": "root", "words": 4, "candidate": 100, "champion": 100, "gain": 0},
    ]


def test_counts_by_sentence_add_up_to_the_score_of_a_parse_that_is_cut_otherwise():
    treebank = read_treebank(str(SAMPLE_TREEBANK))
    text = " ".join(treebank.documents)
    # Without the spaces after full stops, the parser finds other tokens and sentences.
    parsed = LoadedModel(ParserOptions()).parse(
        pa.array([text.replace(". ", ".")], pa.large_string())
    )
    assert len(parsed) != len(treebank.sentences)
    right, words = sentence_counts(treebank.sentences, parsed).sum(axis=1)
    assert 200 * right / words == pytest.approx(score(treebank.sentences, parsed)["las"].f1)
