"""Invariants over arbitrary Unicode."""

from functools import cache

import pyarrow as pa
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from tests.text.support import (
    ONE_PROCESS,
    check_invariants,
    load_pipeline,
    rows,
    sample_treebank,
    segment,
    visible,
)

pytestmark = ONE_PROCESS

AWKWARD = [
    *" \n\r\t\x00\x85\u00a0\u00ad\u200b\u200c\u200d\u2028\u2029\u202e\u2060\ufe0f\ufeff\u3164",
    *".,!?'\"#_|\\-\u0301\u0600\u094d\u0915\u1112\u1161\u11ab\u4e2d\u3002\u0130\u00df",
    *"\U0001f1ee\U0001f1f8\U0001f469\U0001f3fd\U000e0067\U0010ffff",
    *("can't", "Don't", "im", "IM", "Bees hum. ", "\r\n", "\n\n", "http://a.b/", "TokenRange=0:1"),
    *("> ", "\n> ", "- ", "The old ferry left\nat noon.", "\u96e8\u304c" * 5 + "\n", "x\u00ad"),
]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=40).map("".join)
BATCHES = st.lists(TEXTS, min_size=1, max_size=6)
cached_pipeline = cache(load_pipeline)


@given(texts=BATCHES, newlines=st.sampled_from(["auto", "space", "break", "line"]))
def test_offsets_are_true_and_nothing_visible_is_lost(text_model, segmenter, texts, newlines):
    options = {"tagger": "udpipe", "newlines": newlines, "max_sentence_words": 5}
    sentences = segment(cached_pipeline(text_model, segmenter=segmenter, **options), *texts)
    assert len(sentences.words["upos"].drop_null()) == sentences.word_count
    assert sentences.lengths.max(initial=0) <= 5


@given(texts=BATCHES)
def test_no_token_starts_inside_a_grapheme_cluster(pipeline, texts):
    sentences = segment(pipeline, *texts)
    for document, text in enumerate(texts):
        starts = {w["start_char"] for row in rows(sentences, document) for w in row["words"]}
        for cluster in regex.finditer(r"\X", text):
            if all(map(visible, cluster[0])):
                assert starts.isdisjoint(range(cluster.start() + 1, cluster.end()))


@settings(max_examples=30)
@given(texts=BATCHES)
def test_neighbours_in_a_batch_change_nothing(pipeline, texts):
    together, backwards = segment(pipeline, *texts), segment(pipeline, *reversed(texts))
    for index, text in enumerate(texts):
        alone = rows(segment(pipeline, text), 0)
        assert alone == rows(together, index) == rows(backwards, len(texts) - 1 - index)


def test_neither_do_earlier_batches_or_long_neighbours(text_model, segmenter, pipeline):
    documents = sample_treebank().documents
    long = " ".join(documents) * 20
    together = segment(pipeline, *documents, long, *documents)
    for index, text in ((0, documents[0]), (len(documents), long), (-1, documents[-1])):
        alone = segment(load_pipeline(text_model, segmenter=segmenter), text)
        assert rows(alone, 0) == rows(together, index % (2 * len(documents) + 1))


@pytest.fixture(scope="module")
def parser(tiny_model, segmenter):
    return LoadedModel(ParserOptions(model=str(tiny_model), segmenter=segmenter, device="cpu"))


def assert_trees(sentences):
    for heads in sentences.lists("head"):
        assert heads.count(0) == 1
        reached = {0}
        while more := {word for word, head in enumerate(heads, 1) if head in reached} - reached:
            reached |= more
        assert len(reached) == len(heads) + 1


@settings(max_examples=50)
@given(texts=BATCHES)
def test_every_sentence_is_a_tree(parser, texts):
    sentences = parser.parse(pa.array(texts))
    check_invariants(texts, sentences)
    assert_trees(sentences)


def test_huge_words_and_the_pieces_of_huge_sentences_get_trees(parser):
    word = "Qx9z" * 50000
    sentences = parser.parse(pa.array([f"See {word} here.", "and then we walked " * 400]))
    assert word in sentences.words["form"].to_pylist()
    assert sentences.lengths.max() == 256
    assert_trees(sentences)
