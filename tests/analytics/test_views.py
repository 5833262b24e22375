"""The files of sql/, in plain DuckDB and against values worked out without SQL."""

import glob
import math
import re
from collections import Counter

import conllu
import duckdb
import pytest

from arcmill.corpus.format.tables import EDGES, ENTITIES, FACTS
from tests.analytics.patterns import ancestors
from tests.analytics.support import imported, rows, tree
from tests.support import ROOT, SAMPLE_TREEBANK

SQL = ROOT / "sql"
TREES = [
    [word for word in sentence if isinstance(word["id"], int)]
    for sentence in conllu.parse(SAMPLE_TREEBANK.read_text("utf-8"))
]
WORDS = [(sentence, word) for sentence in TREES for word in sentence]
IN_ORDER = "ORDER BY doc_key, sentence, word"


def needed(file):
    names = " ".join(re.findall(r"(?m)^-- Needs: (.+)", file.read_text("utf-8")))
    return [SQL / "views" / f"{name}.sql" for name in names.split()]


def plain_duckdb(corpus, *files):
    connection = duckdb.connect()
    connection.execute("SET VARIABLE corpus = ?", [glob.escape(str(corpus))])
    connection.execute("SET VARIABLE lemma = 'ferry'; SET VARIABLE relation = 'nsubj'")
    connection.execute("SET VARIABLE \"by\" = 'doc_key'; SET VARIABLE value = '10000000001'")
    for file in (SQL / "tables.sql", *files):
        assert file.read_text("utf-8").startswith("-- ")
        connection.execute(file.read_text("utf-8"))
    return connection


@pytest.mark.parametrize("file", sorted(SQL.glob("views/*.sql")), ids=lambda file: file.stem)
def test_a_file_of_views_needs_only_the_tables_and_the_files_it_names(gold, file):
    made = "FROM duckdb_views() WHERE NOT internal", "FROM duckdb_functions() WHERE NOT internal"
    connection = plain_duckdb(gold, *needed(file))
    before = sum(len(connection.execute(query).fetchall()) for query in made)
    connection.execute(file.read_text("utf-8"))
    assert sum(len(connection.execute(query).fetchall()) for query in made) > before


@pytest.mark.parametrize("file", sorted(SQL.glob("queries/*.sql")), ids=lambda file: file.stem)
def test_a_ready_query_runs_in_plain_duckdb(gold, file):
    views = sorted(SQL.glob("views/*.sql"), key=lambda view: len(needed(view)))
    assert plain_duckdb(gold, *views, file).fetchall()


def test_the_views_run_in_plain_duckdb_on_a_corpus_in_format_1():
    corpus, phrases = ROOT / "tests/formats/version_1/corpus", SQL / "views/phrases.sql"
    connection = plain_duckdb(corpus, phrases, SQL / "views/triples.sql")
    assert connection.execute("FROM noun_phrases").fetchall()
    for table, schema, *_ in (EDGES, ENTITIES, FACTS):
        found = connection.table(table).to_arrow_table()
        assert (len(found), found.schema) == (0, schema)


TRIPLES = {
    "Ana/Ana/PROPN/2/nsubj mends/mend/VERB/0/root nets/net/NOUN/2/obj": ["Ana mend net"],
    "Ana/Ana/PROPN/2/nsubj sleeps/sleep/VERB/0/root": [],
    "Mend/mend/VERB/0/root nets/net/NOUN/1/obj": [],
    "Nets/net/NOUN/3/nsubj:pass are/be/AUX/3/aux:pass mended/mend/VERB/0/root by/by/ADP/5/case "
    "Ana/Ana/PROPN/3/obl:agent": ["Ana mend net passive"],
    "Nets/net/NOUN/3/nsubj:pass are/be/AUX/3/aux:pass dried/dry/VERB/0/root and/and/CCONJ/5/cc "
    "sold/sell/VERB/3/conj/VerbForm=Part": ["None dry net passive", "None sell net passive"],
    "She/she/PRON/2/nsubj gave/give/VERB/0/root it/it/PRON/2/obj up/up/ADP/2/compound:prt": [
        "she give up it"
    ],
    "Bo/Bo/PROPN/3/nsubj never/never/ADV/3/advmod sells/sell/VERB/0/root eels/eel/NOUN/3/obj": [
        "Bo sell eel negated"
    ],
    "Bo/Bo/PROPN/2/nsubj has/have/VERB/0/root no/no/DET/4/det oars/oar/NOUN/2/obj or/or/CCONJ/6/cc "
    "sails/sail/NOUN/4/conj": ["Bo have oar negated", "Bo have sail negated"],
    "Ana/Ana/PROPN/4/nsubj and/and/CCONJ/3/cc Bo/Bo/PROPN/1/conj buy/buy/VERB/0/root "
    "and/and/CCONJ/6/cc sell/sell/VERB/4/conj fish/fish/NOUN/4/obj": [
        "Ana buy fish",
        "Ana sell fish",
        "Bo buy fish",
        "Bo sell fish",
    ],
    "Bo/Bo/PROPN/2/nsubj ate/eat/VERB/0/root fish/fish/NOUN/2/obj and/and/CCONJ/5/cc "
    "left/leave/VERB/2/conj": ["Bo eat fish"],
    "nets/net/NOUN/0/root that/that/PRON/4/obj/PronType=Rel Ana/Ana/PROPN/4/nsubj "
    "mends/mend/VERB/1/acl:relcl": ["Ana mend net"],
}


def test_triples(tmp_path):
    found = [[] for _ in TRIPLES]
    query = "SELECT sentence, subject, verb, object, negated, passive FROM triples ORDER BY ALL"
    for number, *lemmas, negated, passive in rows(
        imported(tmp_path, "".join(map(tree, TRIPLES))), query
    ):
        found[number - 1].append(
            " ".join(map(str, lemmas)) + " negated" * negated + " passive" * passive
        )
    assert found == list(TRIPLES.values())


def subtree(sentence, top):
    return [w for w in sentence if w is top or any(up is top for up in ancestors(sentence, w))]


def test_a_subtree_is_its_words_spaced_as_in_the_document(gold):
    query = f"SELECT subtree_text(doc_key, sentence, word) FROM arcs {IN_ORDER}"
    texts = [text for (text,) in rows(gold, query)]
    assert [text.replace(" ", "") for text in texts] == [
        "".join(w["form"] for w in subtree(sentence, word)) for sentence, word in WORDS
    ]
    wholes = [text for text, (_, word) in zip(texts, WORDS, strict=True) if not word["head"]]
    assert wholes == [s.metadata["text"] for s in conllu.parse(SAMPLE_TREEBANK.read_text("utf-8"))]


def test_lengths_and_non_projectivity(gold):
    expected = []
    for sentence, word in WORDS:
        low, high = sorted((word["id"], word["head"]))
        below = {w["id"] for w in subtree(sentence, sentence[word["head"] - 1])}
        leaves = not below.issuperset(range(low, high))
        expected.append((high - low, leaves) if word["head"] else (None, False))
    assert any(leaves for _, leaves in expected)
    assert rows(gold, f"SELECT length, non_projective FROM dependencies {IN_ORDER}") == expected


def test_log_dice(gold):
    arcs = [
        (sentence[word["head"] - 1]["lemma"], word["deprel"], word["lemma"])
        for sentence, word in WORDS
        if word["head"] and word["deprel"] != "punct"
    ]
    heads, dependents = Counter(arc[:2] for arc in arcs), Counter(arc[1:] for arc in arcs)
    expected = {
        (arc[1], role, arc[2 - end]): 14 + math.log2(2 * n / (heads[arc[:2]] + dependents[arc[1:]]))
        for arc, n in Counter(arcs).items()
        for end, role in [(0, "dependent"), (2, "head")]
        if arc[end] == "ferry"
    }
    found = rows(gold, "SELECT relation, role, collocate, log_dice FROM collocates('ferry')")
    assert {role for _, role, _ in expected} == {"head", "dependent"}
    assert {row[:3]: row[3] for row in found} == pytest.approx(expected)


def test_frequencies_by_a_kept_field(parsed):
    topics = dict(rows(parsed, "SELECT doc_key, topic FROM documents"))
    arcs = [
        (topics[key], *rest)
        for key, *rest in rows(parsed, "SELECT doc_key, deprel, lemma, upos FROM arcs")
    ]
    sizes, relations = Counter(arc[0] for arc in arcs), Counter(arc[:2] for arc in arcs)
    found = rows(parsed, "FROM relation_frequencies('topic')")
    assert {row[:2]: row[3] for row in found} == pytest.approx(
        {key: 1e6 * count / sizes[key[0]] for key, count in relations.items()}
    )
    found = rows(parsed, "FROM lemma_frequencies('topic')")
    assert {row[:3]: row[3] for row in found} == Counter((arc[0], *arc[2:]) for arc in arcs)


def test_quality_counts_every_document(parsed):
    confidences = [value for (value,) in rows(parsed, "SELECT confidence FROM arcs")]
    query = "SELECT documents, words, confidence, uncertain FROM parse_quality('source')"
    words, uncertain = len(confidences), sum(value < 0.5 for value in confidences)
    assert rows(parsed, query) == [
        pytest.approx((9, words, sum(confidences) / words, uncertain / words))
    ]


def test_questions_about_content_leave_out_what_is_not_prose(tmp_path):
    text = "".join(map(tree, list(TRIPLES)[:1] * 2))
    connection = plain_duckdb(imported(tmp_path, f"# newdoc id = a\n{text}# newdoc id = b\n{text}"))
    connection.execute("""
        CREATE TABLE marked AS SELECT * REPLACE (sentence = 1 AS prose) FROM sentences;
        CREATE OR REPLACE VIEW sentences AS FROM marked
    """)
    for name in ("facts", "triples", "collocates", "keywords"):
        connection.execute((SQL / "views" / f"{name}.sql").read_text("utf-8"))
    counts = """SELECT (SELECT count(*) FROM prose_facts), (SELECT count(*) FROM triples),
        (SELECT max(count) FROM collocates('mend')),
        (SELECT max(count + other_count) FROM keywords('doc_id', 'a'))"""
    assert connection.execute(counts).fetchall() == [(2, 2, 2, 2)]
    connection.execute("SET VARIABLE all_text = 'true'")
    assert connection.execute(counts).fetchall() == [(4, 4, 4, 4)]
    assert len(rows(tmp_path / "corpus", "triples", "-p", "all_text=true")) == 1
