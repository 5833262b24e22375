"""Long words, sentences and documents: the limits, and work and memory in proportion."""

import random
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from arcmill.caches import cache_of
from arcmill.text.documents.cuts import Cuts
from arcmill.text.documents.segmenting import segment_documents, segment_in_parts
from arcmill.text.learned import cutter
from arcmill.text.learned.segmenter import NetworkSegmenter
from arcmill.trees.sentences import Sentences
from tests.text.support import ONE_PROCESS, check_invariants, load_pipeline, rows, segment

pytestmark = ONE_PROCESS


class Periods:
    """Cuts at blanks and around periods, and notes how much text it is given."""

    def __init__(self, window):
        self.window, self.sizes = window, []

    def cut(self, text, paragraphs):
        self.sizes.append(len(text.codes))
        period = text.codes == ord(".")
        begins = period | np.append(True, (period | text.blank)[:-1])
        starts = np.flatnonzero(begins & ~text.blank)
        none = starts[:0]
        words = pa.array([], pa.list_(pa.string()))
        return Cuts(starts, starts[1:][period[starts[:-1]]], none, none, words)


PIECES = [
    *("x", "Owls hunt. ", "and then ", " ", "\n", "\r\n", "\x00", "\u4e2d", "e\u0301", "\u0301"),
    *("\u200d", "\U0001f1ee", "\U0001f41d ", "."),
]


@pytest.mark.parametrize("newlines", ["auto", "space", "line"])
def test_windows_do_not_show_in_the_result(newlines):
    for seed in range(25):
        choose = random.Random(seed).choice
        text = "".join(choose(PIECES) * choose([1, 1, 1, 2, 3, 300, 2501]) for _ in range(12))
        whole = segment_documents(pa.array([text]), Periods(1 << 20), newlines)
        windowed = segment_documents(pa.array([text]), Periods(choose([1500, 2047])), newlines)
        assert rows(windowed, 0) == rows(whole, 0), seed
    check_invariants([text], windowed)


def test_parts_do_not_show_in_the_result():
    for seed in range(10):
        choose = random.Random(seed).choice
        pieces = [choose(PIECES) * choose([1, 2, 3, 300, 900]) for _ in range(30)]
        texts = pa.array(["".join(pieces[:20]), "", "Owls hunt. " * 400, "".join(pieces[20:])])
        whole = segment_documents(texts, Periods(1500), "space")
        parts = list(segment_in_parts(texts, Periods(1500), "space", part_words=50))
        assert len(parts) > 2
        found = [row for part in parts for row in part.to_arrow().to_pylist()]
        assert found == whole.to_arrow().to_pylist(), seed


@pytest.mark.parametrize("piece", PIECES)
def test_any_long_text_is_read_about_once_in_bounded_windows(piece):
    text, segmenter = "See " + piece * (200000 // len(piece)) + " here", Periods(1 << 13)
    segment_documents(pa.array([text]), segmenter, "space")
    assert max(segmenter.sizes) <= (1 << 13) + 1100
    assert sum(segmenter.sizes) < 1.5 * len(text)


def test_memory_for_a_huge_word_does_not_grow_with_it(text_model):
    def peak(size):
        segmenter, texts = NetworkSegmenter.load(text_model), pa.array(["Qx9z" * size])
        segmenter.window = 1 << 14
        tracemalloc.start()
        try:
            assert segment_documents(texts, segmenter, "space").word_count == 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100000) < 1.2 * peak(10000)


def chunks_of(segmenter):
    with cache_of(segmenter._cutter, list) as known:
        return len(known.spans)


@pytest.mark.parametrize("limit", ["_CACHED_CHUNKS", "_CACHED_CHARACTERS"])
def test_the_cache_is_bounded_and_forgetting_changes_nothing(text_model, monkeypatch, limit):
    batches = [
        pa.array([f"Meet word{batch}x{number}." for number in range(300)]) for batch in range(20)
    ]
    remembering = NetworkSegmenter.load(text_model)
    expected = [segment_documents(texts, remembering, "space").to_arrow() for texts in batches]
    assert chunks_of(remembering) > 6000
    monkeypatch.setattr(cutter, limit, 1000)
    segmenter = NetworkSegmenter.load(text_model)
    for texts, words in zip(batches, expected, strict=True):
        assert segment_documents(texts, segmenter, "space").to_arrow() == words
        assert 300 <= chunks_of(segmenter) <= 1301


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        (5, [["We", "ca", "n't", "stay", "."]]),
        (4, [["We", "ca", "n't", "stay"], ["."]]),
        (2, [["We"], ["ca", "n't"], ["stay", "."]]),
        (1, [["We"], ["ca", "n't"], ["stay"], ["."]]),
    ],
)
def test_the_sentence_limit_keeps_multiword_tokens_whole(text_model, segmenter, limit, expected):
    pipeline = load_pipeline(text_model, segmenter=segmenter, max_sentence_words=limit)
    sentences = segment(pipeline, "Bees", "\u00a0We can't stay.")
    assert sentences.lists("form") == [["Bees"], *expected]
    assert sentences.info["split"].to_pylist() == [False] + [limit < 5] * len(expected)


def test_words_that_are_already_split_are_cleaned_and_limited(text_model):
    given = Sentences.from_lists(form=[["New\u00a0York", "a\x00b", "\u200b"], ["Bees"]])
    adopted = load_pipeline(text_model, max_sentence_words=2).adopt(given)
    assert adopted.lists("form") == [["New York", "a b"], ["\ufffd"], ["Bees"]]
    assert adopted.info["split"].to_pylist() == [True, True, False]


def test_the_tagger_sees_a_capped_word_and_the_table_the_true_one(text_model):
    long = "ferry" + "Qx9z" * 50000
    pipeline = load_pipeline(text_model, tagger="udpipe", max_word_chars=5)
    tagged = pipeline.adopt(Sentences.from_lists(form=[["The", "ferry"], ["The", long]]))
    assert tagged.lists("upos") == [["DET", "NOUN"]] * 2
    assert tagged.lists("form")[1] == ["The", long]
    assert tagged.lists("lemma")[1] == ["the", long]
