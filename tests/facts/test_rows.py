"""The rows of facts, arguments and quotations, from real parses and from random trees."""

import json
import random

import polars as pl
import pyarrow as pa
import pytest

import arcmill
from arcmill.corpus.format.tables import ARGUMENTS, FACTS, NOUN_PHRASES, QUOTATIONS, ParsedBatch
from arcmill.languages.grammar import grammar_of
from arcmill.languages.options import shipped_languages
from arcmill.trees.sentences import Sentences
from tests.analytics.support import arcmill as command
from tests.support import ROOT

TABLES = (FACTS, ARGUMENTS, QUOTATIONS, NOUN_PHRASES)
RELATIONS = """nsubj nsubj:pass obj iobj obl obl:agent xcomp ccomp ccomp csubj advcl acl acl:relcl
    conj cc aux aux:pass cop mark case advmod det amod nmod appos parataxis punct punct fixed flat
    expl compound:prt dep"""
TAGS = "VERB VERB VERB NOUN NOUN PROPN PRON ADJ ADV AUX ADP PUNCT NUM"
FEATURES = [None, "VerbForm=Fin", "VerbForm=Inf", "VerbForm=Part", "PronType=Rel", "Polarity=Neg"]
FORMS = """say say sagen sagen deny stop manage fail true want not no if by to that or it according
    only " " “ ” ' , , : ? . Monday Zoë 網 net"""


def random_trees(seed, documents):
    chance, rows, info = random.Random(seed), [], []
    for key in range(1, documents + 1):
        start = 0
        for number in range(1, chance.randint(2, 4)):
            size = chance.randint(1, 14)
            order = chance.sample(range(1, size + 1), size)
            heads = {word: chance.choice(order[:n] or [0]) for n, word in enumerate(order)}
            words, text = [], ""
            for word in range(1, size + 1):
                form = chance.choice(FORMS.split())
                text += chance.choice(["", " ", " "]) * bool(text) + form
                end = start + len(text)
                relation = chance.choice(RELATIONS.split()) if heads[word] else "root"
                tags = chance.choice(TAGS.split()), chance.choice(FEATURES)
                words.append((form, form, *tags, heads[word], relation, end - len(form), end))
            rows.append(list(zip(*words, strict=True)))
            info.append((key, str(key), number, text, start))
            start += len(text) + 1
    names = ["form", "lemma", "upos", "feats", "head", "deprel", "start_char", "end_char"]
    trees = Sentences.from_lists(**dict(zip(names, zip(*rows, strict=True), strict=True)))
    names = ["doc_key", "doc_id", "sentence", "text", "start_char"]
    return trees.with_info(**dict(zip(names, map(pa.array, zip(*info, strict=True)), strict=True)))


def rows_of(trees, language):
    parsed = ParsedBatch(trees, language)
    return [table.batch(parsed).to_pylist() for table in TABLES]


@pytest.mark.parametrize("language", ["en", "de"])
def test_any_tree_gives_rows_that_its_neighbours_do_not_change(language):
    trees = random_trees(1, 400)
    together, keys = rows_of(trees, language), trees.info["doc_key"].to_numpy()
    assert all(together)
    for key in {row["doc_key"] for rows in together for row in rows[:12]}:
        alone = rows_of(trees.take((keys == key).nonzero()[0]), language)
        assert alone == [[row for row in rows if row["doc_key"] == key] for rows in together]


def test_a_language_without_lists_asserts_nothing():
    trees = random_trees(2, 100)
    assert "asserted" in {row["modality"] for row in rows_of(trees, "en")[0]}
    found = {row["modality"] for row in rows_of(trees, "hu")[0]}
    assert "unknown" in found
    assert "asserted" not in found


@pytest.mark.parametrize("language", sorted(shipped_languages()))
def test_a_shipped_language_has_its_words(language):
    words = grammar_of(language).facts
    assert words.saying and words.negation and words.sources and words.opening_marks
    assert {"possible", "necessary", "wanted", "denied", "prevented"} <= words.governors.keys()
    for table in (words.governors, words.adverbs, words.markers):
        assert sum(map(len, table.values())) == len(set().union(*table.values()))


TEXTS = [
    json.loads(line)["text"] for line in (ROOT / "examples/ports.jsonl").open(encoding="utf-8")
]
TEXTS = [*TEXTS[:7], 'Jane Smith runs Acme. "We lost money. We will close two plants," she said.']


@pytest.fixture(scope="module")
def parsed():
    return arcmill.load()(pa.array(TEXTS))


@pytest.mark.parametrize(
    "options", [(), ("--enhanced", "--tables", "entities")], ids=["stored", "computed"]
)
def test_a_corpus_has_the_rows_of_a_parse_in_memory(parsed, tmp_path, options):
    dump, out = tmp_path / "dump.jsonl", tmp_path / "corpus"
    dump.write_text("".join(json.dumps({"text": t, "subject": "ports"}) + "\n" for t in TEXTS))
    command("parse", dump, "--out", out, "--workers", 1, "--keep", "subject", *options)
    corpus = arcmill.open_corpus(out)

    def plain(rows):
        rows = rows.drop("doc_id", "confidence", strict=False).with_columns(
            pl.col("doc_key").rank("dense")
        )
        return rows.sort(rows.columns).rows()

    for name in (table.name for table in TABLES):
        expected = plain(pl.from_arrow(getattr(parsed, name)))
        assert expected
        assert plain(pl.from_arrow(corpus.sql(f"FROM {name}"))) == expected
        if not options and name != "noun_phrases":
            assert plain(pl.read_parquet(out / name / "*.parquet")) == expected
    header, *lines = command(
        "sql", out, "facts", "-p", "subject=Jane Smith", "--format", "csv"
    ).splitlines()
    assert header.endswith("statement,subject_name,object_name,sentence_text,source,subject_1")
    assert "Jane Smith runs Acme,Jane Smith,Acme,Jane Smith runs Acme." in lines[0]
    assert lines[0].endswith(",ports")


def test_offsets_give_the_text(parsed):
    for row in parsed.facts.to_pylist():
        for side in filter(row.get, ("subject", "object")):
            assert TEXTS[row["doc_key"] - 1][row[f"{side}_start"] : row[f"{side}_end"]] == row[side]
    for row in parsed.arguments.to_pylist():
        assert TEXTS[row["doc_key"] - 1][row["start_char"] : row["end_char"]] == row["text"]


def test_documents_have_the_rows_of_the_tables(parsed):
    documents = list(arcmill.load()(TEXTS))
    for name in ("facts", "quotations", "noun_phrases"):
        expected = [tuple(row.values()) for row in getattr(parsed, name).to_pylist()]
        assert [row[: len(expected[0])] for d in documents for row in getattr(d, name)] == expected
    empty = arcmill.load()("")
    assert empty.facts == empty.quotations == empty.noun_phrases == []


def modalities(language, tree):
    """`tree` has a word for each `form/UPOS/head/relation`, with `/features/confidence` or not."""
    words, start = [], 0
    for word in tree.split():
        form, tag, head, relation, feats, confidence = (*word.split("/"), "", "")[:6]
        spans = start, start + len(form)
        words.append(
            (form, form, tag, int(head), relation, feats or None, float(confidence or 1), *spans)
        )
        start += len(form) + 1
    names = "form lemma upos head deprel feats confidence start_char end_char"
    trees = Sentences.from_lists(
        **{k: [list(v)] for k, v in zip(names.split(), zip(*words, strict=True), strict=True)}
    )
    info = {"doc_key": 1, "doc_id": "1", "sentence": 1, "start_char": 0}
    info["text"] = " ".join(word[0] for word in words)
    trees = trees.with_info(**{name: pa.array([value]) for name, value in info.items()})
    return [row["modality"] for row in rows_of(trees, language)[0]]


@pytest.mark.parametrize(
    ("tree", "sound", "doubtful"),
    [
        ("Ana/PROPN/2/nsubj//{} vende/VERB/0/root/VerbForm=Fin pan/NOUN/2/obj", "0.75", "0.65"),
        ("Ana/PROPN/2/nsubj vende/VERB/0/root/VerbForm=Fin/{} pan/NOUN/2/obj", "0.75", "0.65"),
        ("Ana/PROPN/2/nsubj//{} vende/VERB/0/root pan/NOUN/2/obj//0.3", "0.75", "0.65"),
        ("Suben/VERB/0/root/VerbForm=Fin precios/NOUN/1/obj//{}", "0.97", "0.9"),
        ("Ana/PROPN/2/nsubj vende/VERB/0/root/Person={}|VerbForm=Fin pan/NOUN/2/obj", "3", "1"),
        (
            "Ana/PROPN/2/nsubj ve/VERB/0/root pan/NOUN/2/obj x/VERB/3/amod/VerbForm={}",
            "Part",
            "Fin",
        ),
    ],
)
def test_a_doubtful_tree_asserts_nothing(tree, sound, doubtful):
    assert modalities("es", tree.format(sound)) == ["asserted"]
    assert modalities("es", tree.format(doubtful)) == ["unknown"]
