import json
from itertools import count, islice
from unicodedata import normalize
from xml.etree import ElementTree

import pytest

import arcmill
from arcmill.corpus.format.tables import ARCS
from tests.corpus.support import LINES, SAMPLE
from tests.support import call_arcmill

pytestmark = pytest.mark.xdist_group("api")


@pytest.fixture(scope="module")
def parser():
    return arcmill.load("en")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    out = tmp_path_factory.mktemp("api") / "corpus"
    call_arcmill("parse", SAMPLE, "--out", out, "--keep=topic", "--workers=1", "--shard-mb=0.001")
    return arcmill.open_corpus(out)


def test_the_shipped_model_parses_a_plain_sentence_rightly(parser):
    [first, second] = parser("The crew didn't mend the nets. They left.")
    assert [(word.form, word.lemma, word.upos, word.head, word.deprel) for word in first] == [
        ("The", "the", "DET", 2, "det"),
        ("crew", "crew", "NOUN", 5, "nsubj"),
        ("did", "do", "AUX", 5, "aux"),
        ("n't", "not", "PART", 5, "advmod"),
        ("mend", "mend", "VERB", 0, "root"),
        ("the", "the", "DET", 7, "det"),
        ("nets", "net", "NOUN", 5, "obj"),
        (".", ".", "PUNCT", 5, "punct"),
    ]
    assert (second.number, second.text, second.start_char) == (2, "They left.", 31)


@pytest.mark.parametrize("text", ["Gië Väsâ-Voçfülî", "Zoë's fiancée can't read 한글, 8 ≠ 9."])
def test_decomposed_accents_give_the_same_words_and_trees(parser, text):
    composed, decomposed = (
        [(normalize("NFC", word.form), word.head) for word in parser(normalize(form, text)).words]
        for form in ("NFC", "NFD")
    )
    assert decomposed == composed


def test_an_endless_iterable_is_parsed_lazily(parser):
    documents = parser(f"Boat {number} left." for number in count())
    assert [document.words[1].form for document in islice(documents, 3)] == ["0", "1", "2"]


def test_lists_of_words_keep_their_words_among_texts(parser):
    documents = list(parser([["New York", "can't", "."], "", [], "Bees hum."]))
    assert [[word.form for word in document.words] for document in documents] == [
        ["New York", "can't", "."],
        [],
        [],
        ["Bees", "hum", "."],
    ]
    assert [(w.start_char, w.end_char) for w in documents[0].words] == [(0, 8), (9, 14), (15, 16)]
    assert documents[1].to_arrow().schema == ARCS.schema
    assert (documents[1].to_conllu(), documents[1]._repr_svg_()) == ([], None)
    with pytest.raises(TypeError, match="item 2"):
        list(parser(["Fine.", None]))


def test_a_document_as_conllu_and_as_a_picture(parser):
    document = parser("We can't stay. Owls <hunt>.")
    first = document.to_conllu()[0]
    assert first.metadata == {"sent_id": "1", "text": "We can't stay."}
    assert [token["id"] for token in first][:3] == [1, (2, "-", 3), 2]
    assert first.to_tree().token["form"] == "stay"
    assert "<" in list(ElementTree.fromstring(document._repr_svg_()).itertext())


def test_the_api_gives_the_rows_of_the_command(parser, corpus):
    documents = parser(json.loads(line)["text"] for line in LINES)
    columns = [
        name for name in ARCS.schema.names if name not in ("doc_key", "doc_id", "confidence")
    ]
    found = [
        row for document in documents for row in document.to_arrow().select(columns).to_pylist()
    ]
    assert found == corpus.to_arrow().to_table(columns=columns).to_pylist()


def test_a_corpus_opens_in_arrow_duckdb_and_dask(corpus):
    words = sum(len(sentence) for sentence in corpus.sentences())
    assert corpus.to_arrow().count_rows() == words > 500
    assert corpus.to_duckdb().sql("SELECT sum(words) FROM documents").fetchall() == [(words,)]
    frame = corpus.to_dask()
    assert frame.npartitions > 1
    subjects = (frame.deprel == "nsubj").sum().compute(scheduler="synchronous")
    pattern = "pattern { V -[nsubj]-> S }"
    assert subjects == corpus.count(pattern) == len(list(corpus.search(pattern)))
    assert sum(corpus.count_by(pattern, "topic")["count"].to_pylist()) == subjects
    assert corpus.sql("SELECT $x AS x", x="'; --").to_pylist() == [{"x": "'; --"}]
