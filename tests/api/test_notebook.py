"""Frames in and out, a parser that travels, and spaCy's documents."""

import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import spacy
from spacy.matcher import DependencyMatcher

import arcmill
from arcmill.models.folder import ModelConfig
from arcmill.models.locate import shipped_models

TEXTS = ["The crew mended the nets. Ana slept.", None, "Boats that leave early sell more."]
COLUMNS = {"name": ["a", "b", "c"], "text": TEXTS}


@pytest.fixture(scope="module")
def parser():
    return arcmill.load(enhanced=True)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_or_its_column_gives_tables_of_its_own_kind(parser, make):
    frame = make(COLUMNS)
    tables, of_column = parser(frame, id="name"), parser(frame["text"])
    assert type(tables.arcs) is type(of_column.edges) is type(frame)
    sentences = pa.table(tables.sentences).select(["doc_key", "doc_id", "sentence"]).to_pylist()
    assert [tuple(row.values()) for row in sentences] == [(1, "a", 1), (1, "a", 2), (3, "c", 1)]
    alone = [word for text in filter(None, TEXTS) for word in parser(text).words]
    assert pa.table(of_column.arcs)["head"].to_pylist() == [word.head for word in alone]
    assert len(tables.edges) > len(alone)
    assert pa.table(of_column.entities)["text"].to_pylist() == ["Ana"]
    assert len(tables.entities) == 1
    assert [document.text for document in of_column] == [text or "" for text in TEXTS]


def test_a_frame_without_the_column_names_those_it_has(parser):
    frame = pd.DataFrame({"body": ["Rain fell."]})
    with pytest.raises(arcmill.UsageError, match="no column 'text': pass text= one of body"):
        parser(frame)
    assert list(parser(frame, text="body").arcs.form) == ["Rain", "fell", "."]
    assert len(parser(frame[:0], text="body").arcs) == 0


def heads(parser, text):
    return [word.head for word in parser(text).words]


def test_a_parser_travels_to_a_process_and_is_shared_by_threads(parser):
    texts = [f"{TEXTS[0]} " * count + TEXTS[2] for count in range(1, 30)]
    expected = [heads(parser, text) for text in texts]
    assert len(pickle.dumps(parser)) < 1000
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.starmap(heads, [(parser, text) for text in texts[:2]]) == expected[:2]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(heads, [parser] * len(texts), texts)) == expected


def test_a_pickle_refuses_another_model_in_its_folder(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    pickled = pickle.dumps(arcmill.load(folder))
    ModelConfig.load(folder).model_copy(update={"decoding": "greedy"}).save(folder)
    with pytest.raises(arcmill.ArcmillError, match="when pickled"):
        pickle.loads(pickled)


@pytest.mark.parametrize("text", ["", " \n", "  Ada's crew didn't\tmend the nets.\n\nRain  fell. "])
def test_spacy_gets_the_same_text_and_words(parser, text):
    document = parser(text)
    doc = document.to_spacy()
    assert doc.text == text
    words = [(token.text, token.lemma_, token.pos_) for token in doc if not token.is_space]
    assert words == [(word.form, word.lemma, word.upos) for word in document.words]
    assert len([s for s in doc.sents if s.text.strip()]) == len(document)


def test_spacys_matcher_and_pictures_read_the_tree(parser):
    vocab = spacy.blank("en").vocab
    doc, matcher = parser(TEXTS[0]).to_spacy(vocab), DependencyMatcher(vocab)
    verb = {"RIGHT_ID": "verb", "RIGHT_ATTRS": {"LEMMA": "mend"}}
    thing = {"LEFT_ID": "verb", "REL_OP": ">", "RIGHT_ID": "thing", "RIGHT_ATTRS": {"DEP": "obj"}}
    matcher.add("mending", [[verb, thing]])
    assert [[doc[i].text for i in found] for _, found in matcher(doc)] == [["mended", "nets"]]
    assert "nsubj" in spacy.displacy.render(doc, jupyter=False)


SHIPPED = {
    "cs": "Přišel, abych mu pomohl.",
    "da": "Vi går til stationen.",
    "de": "Wir gehen zum Bahnhof im Regen.",
    "en": "We can't go.",
    "es": "Dáselo al hijo del alcalde.",
    "fi": "Hän sanoi, ettei tule asemalle.",
    "fr": "Il va au marché du village.",
    "id": "Rumahnya besar sekali.",
    "it": "Vado al mercato della città.",
    "ja": "私は駅に行きます。 雨が降った。",
    "ko": "우리는 역에 간다.",
    "nl": "Wij gaan naar het station.",
    "no": "Vi går til stasjonen.",
    "pl": "Poszedłem na dworzec.",
    "pt": "Vou à praia pela manhã.",
    "ru": "Мы идём на вокзал.",
    "sv": "Vi går till stationen.",
    "tr": "Bu istasyon çok büyüktür.",
    "uk": "Ми йдемо на вокзал.",
    "zh": "我们去车站。下雨了。",
}


@pytest.mark.parametrize("language", shipped_models())
def test_spacy_gets_the_text_and_the_language_of_each_model(language):
    document = arcmill.load(language)(SHIPPED[language])
    doc = document.to_spacy()
    assert (doc.text, doc.lang_) == (SHIPPED[language], language)
    assert [len(list(s.root.subtree)) for s in doc.sents] == [len(s) for s in doc.sents]
    assert len(list(doc.sents)) == len(document)
    tokens = {token.text: (token.pos_, token.dep_, token.head.text) for token in doc}
    if language == "de":
        assert tokens["zum"] == ("ADP", "case", "Bahnhof")
    if language == "pt":
        assert tokens["pela"] == ("ADP", "case", "manhã")


@pytest.mark.parametrize(
    "source", [None, 3, np.float64("nan"), pd.NA, b"Rain.", {"text": "Rain."}, Path("a.txt")]
)
def test_what_is_no_text_is_refused_at_once(parser, source):
    with pytest.raises(TypeError, match="a parser takes a string"):
        parser(source)
