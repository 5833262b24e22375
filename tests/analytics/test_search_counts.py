"""Search against a count by brute force over gold trees that the `conllu` package read."""

import gzip
import re
from random import Random

import conllu
import pytest

from arcmill import open_corpus
from arcmill.analytics.search.compiler import compile_query
from arcmill.corpus.format.tables import DOCUMENTS
from tests.analytics.patterns import generate
from tests.analytics.support import imported
from tests.support import SAMPLE_TREEBANK, shared_data


def word_lists(text):
    return [[word for word in tree if isinstance(word["id"], int)] for tree in conllu.parse(text)]


def check_generated_patterns(folder, text, seed, matching):
    corpus, sentences, random = open_corpus(folder), word_lists(text), Random(seed)
    while matching:
        pattern, expected = generate(random, sentences)
        # Most random patterns match nothing, and those say the least.
        if expected or random.random() < 0.1:
            assert corpus.count(pattern) == expected, pattern
            matching -= expected > 0


def test_counts_on_the_sample_treebank(gold):
    check_generated_patterns(gold, SAMPLE_TREEBANK.read_text("utf-8"), 1, 100)


@pytest.mark.parametrize(
    "name", ["ud-2.16/en_ewt-ud-dev.conllu.gz", "ud-2.4/grc_perseus-ud-dev.conllu.gz"]
)
def test_counts_on_public_treebanks(name, tmp_path):
    blocks = gzip.decompress(shared_data(name).read_bytes()).decode().split("\n\n")
    text = "\n\n".join(blocks[:-1:20]) + "\n\n"
    check_generated_patterns(imported(tmp_path, text), text, name, 25)


def test_no_pattern_pairs_each_word_with_the_whole_corpus(gold):
    connection, random = open_corpus(gold).to_duckdb(), Random(2)
    few = word_lists(SAMPLE_TREEBANK.read_text("utf-8"))[2:6]
    patterns = [generate(random, few)[0] for _ in range(100)]
    for pattern in [*patterns, "pattern { A -> B; A -> C } with { B ->> X }"]:
        query = compile_query(pattern, DOCUMENTS.schema).counts_sql
        ((_, plan),) = connection.execute(f"EXPLAIN (FORMAT json) {query}").fetchall()
        assert not re.search("CROSS_PRODUCT|NESTED_LOOP|BLOCKWISE|PIECEWISE", plan), pattern
