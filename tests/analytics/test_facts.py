"""Enhanced graphs and the views over them, on trees whose right rows were worked out beforehand."""

import math
from xml.etree import ElementTree

import pytest

import arcmill as package
from arcmill.errors import UsageError
from arcmill.trees.enhancing.rules import enhance
from arcmill.trees.graphs import with_deps
from arcmill.trees.treebank import parse_treebank
from arcmill.trees.writing import conllu_blocks
from tests.analytics.support import arcmill, imported, rows, tree
from tests.support import ROOT
from tests.trees.oracles import assert_valid

INF, GER, PART = "VerbForm=Inf", "VerbForm=Ger", "Tense=Past|VerbForm=Part"
WANTS = (
    "The/the/DET/2/det board/board/NOUN/3/nsubj wants/want/VERB/0/root to/to/PART/5/mark "
    f"sell/sell/VERB/3/xcomp/{INF} the/the/DET/7/det plant/plant/NOUN/5/obj"
)
BY_RAIL = (
    "Fish/fish/NOUN/3/nsubj:pass was/be/AUX/3/aux:pass sent/send/VERB/0/root by/by/ADP/5/case "
    "rail/rail/NOUN/3/obl"
)
CREWS = (
    "crews/crew/NOUN/0/root who/who/PRON/3/nsubj/PronType=Rel buy/buy/VERB/1/acl:relcl "
    "and/and/CCONJ/5/cc sell/sell/VERB/3/conj eels/eel/NOUN/3/obj and/and/CCONJ/8/cc "
    "cod/cod/NOUN/6/conj"
)
FACTS = {
    "Ana/Ana/PROPN/3/nsubj Reyes/Reyes/PROPN/1/flat runs/run/VERB/0/root Bank/Bank/PROPN/3/obj "
    "of/of/ADP/6/case Skye/Skye/PROPN/4/nmod": ["Ana Reyes|runs|Bank of Skye"],
    "They/they/PRON/4/nsubj not/not/PART/4/advmod/Polarity=Neg only/only/ADV/4/advmod "
    "met/meet/VERB/0/root targets/target/NOUN/4/obj but/but/CCONJ/7/cc beat/beat/VERB/4/conj "
    "them/they/PRON/7/obj": ["They|met|targets", "They|beat|them"],
    "Work/work/NOUN/3/nsubj:pass was/be/AUX/3/aux:pass finished/finish/VERB/0/root "
    "by/by/ADP/5/case Friday/Friday/PROPN/3/obl:agent": ["None|finished|Work|passive"],
    BY_RAIL: ["None|sent|Fish|passive"],
    "Bo/Bo/PROPN/3/nsubj:pass was/be/AUX/3/aux:pass hit/hit/VERB/0/root by/by/ADP/6/case "
    "a/a/DET/6/det train/train/NOUN/3/obl:agent": ["a train|hit|Bo|passive"],
    WANTS: ["The board|sell|the plant|wanted"],
    "We/we/PRON/2/nsubj met/meet/VERB/0/root crews/crew/NOUN/2/obj "
    f"repairing/repair/VERB/3/acl/{GER} "
    "dams/dam/NOUN/4/obj": [
        "We|met|crews repairing dams",
        "crews|repairing|dams",
    ],
    f"Nets/net/NOUN/5/nsubj made/make/VERB/1/acl/{PART} by/by/ADP/4/case Ana/Ana/PROPN/2/obl:agent "
    "last/last/VERB/0/root": ["Ana|made|Nets|passive", "Nets made by Ana|last|None"],
    "Bo/Bo/PROPN/2/nsubj asked/ask/VERB/0/root Ana/Ana/PROPN/2/iobj to/to/PART/5/mark "
    f"row/row/VERB/2/xcomp/{INF} and/and/CCONJ/7/cc steer/steer/VERB/5/conj/{INF}": [
        "Ana|row|None|requested",
        "Ana|steer|None|requested",
    ],
    "Bo/Bo/PROPN/2/nsubj failed/fail/VERB/0/root to/to/PART/4/mark "
    f"pay/pay/VERB/2/xcomp/{INF} dues/due/NOUN/4/obj": ["Bo|pay|dues|negated"],
    "Ana/Ana/PROPN/5/nsubj may/may/AUX/5/aux be/be/AUX/5/cop in/in/ADP/5/case "
    "port/port/NOUN/0/root": ["Ana|be in|port|possible|copular"],
    "nets/net/NOUN/0/root Ana/Ana/PROPN/3/nsubj mends/mend/VERB/1/acl:relcl": ["Ana|mends|nets"],
    "Bo/Bo/PROPN/3/nsubj non/non/ADV/3/advmod/PronType=Neg paga/pagare/VERB/0/root": [
        "Bo|paga|None|negated"
    ],
    "Bo/Bo/PROPN/2/nsubj betaalt/betalen/VERB/0/root niet/niet/ADV/2/advmod": [
        "Bo|betaalt|None|negated"
    ],
    "Bo/Bo/PROPN/3/nsubj ei/ei/AUX/3/aux/Polarity=Neg maksa/maksaa/VERB/0/root": [
        "Bo|maksa|None|negated"
    ],
    "Bo/Bo/PROPN/2/nsubj zahlt/zahlen/VERB/0/root nicht/nicht/PART/2/advmod/Polarity=Neg "
    "nur/nur/ADV/2/advmod": ["Bo|zahlt|None"],
    CREWS: [f"crews|{v}|{o}" for v in ("buy", "sell") for o in ("eels", "cod")],
    "It/it/PRON/3/nsubj:pass was/be/AUX/3/aux:pass said/say/VERB/0/root Bo/Bo/PROPN/5/nsubj "
    "left/leave/VERB/3/ccomp": ["Bo|left|None|reported"],
}


def with_graphs(text):
    trees = parse_treebank(text, "trees").sentences
    return "".join(conllu_blocks(with_deps(trees, enhance(trees, "en"))))


@pytest.fixture(scope="module", params=["trees", "graphs"])
def corpus(request, tmp_path_factory):
    text = "".join(map(tree, FACTS))
    return imported(
        tmp_path_factory.mktemp("facts"), with_graphs(text) if request.param == "graphs" else text
    )


def test_facts_are_the_same_with_and_without_edges(corpus):
    found = [[] for _ in FACTS]
    query = """SELECT sentence, subject, predicate, object, if(negated, 'negated', 'active'),
        modality, voice FROM facts ORDER BY sentence, predicate_word, object_word"""
    for number, *parts in rows(corpus, query):
        found[number - 1].append("|".join(str(p) for p in parts if p not in ("asserted", "active")))
    assert found == list(FACTS.values())


def test_triples_have_whole_names_and_controlled_verbs(corpus):
    query = "SELECT subject, verb, object, negated FROM triples WHERE sentence IN (1, 2, 3, 6, 7)"
    assert set(rows(corpus, query)) == {
        ("Ana Reyes", "run", "Bank of Skye", False),
        ("they", "meet", "target", False),
        ("they", "beat", "they", False),
        (None, "finish", "work", False),
        ("board", "sell", "plant", False),
        ("we", "meet", "crew", False),
        ("crew", "repair", "dam", False),
    }


# The graph gives `sell` a subject that no rule would, and the entity spans two words.
ANNOTATED = """# text = Ada Byrne's firm wants to sell
1\tAda\tAda\tPROPN\t_\t_\t4\tnmod:poss\t4:nmod:poss|7:nsubj\tNER=B-PER
2-3\tByrne's\t_\t_\t_\t_\t_\t_\t_\t_
2\tByrne\tByrne\tPROPN\t_\t_\t1\tflat\t1:flat\tNER=I-PER
3\t's\t's\tPART\t_\t_\t1\tcase\t1:case\t_
4\tfirm\tfirm\tNOUN\t_\t_\t5\tnsubj\t5:nsubj\t_
5\twants\twant\tVERB\t_\t_\t0\troot\t0:root\t_
6\tto\tto\tPART\t_\t_\t7\tmark\t7:mark\t_
7\tsell\tsell\tVERB\t_\t_\t5\txcomp\t5:xcomp\t_

"""


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("annotated"), ANNOTATED)


def test_facts_follow_the_edges_and_have_spans_and_entities(annotated):
    columns = "subject, subject_start, subject_end, subject_entity, predicate_start, predicate_end"
    assert rows(annotated, f"SELECT {columns} FROM facts") == [("Ada Byrne", 0, 9, "PER", 26, 30)]
    assert rows(annotated, "SELECT text FROM noun_phrases ORDER BY head_word") == [
        ("Ada Byrne",),
        ("Ada Byrne's firm",),
    ]


def test_edges_and_entities_are_exported_searched_and_drawn(annotated):
    def words(text):
        return [line.split("\t") for line in text.splitlines() if line[:1].isdigit()]

    assert words(arcmill("export", annotated)) == words(ANNOTATED)
    opened = package.open_corpus(annotated)
    counts = {
        "pattern { V -[E:nsubj]-> S }": 2,
        "pattern { V -[nsubj]-> S }": 1,
        "pattern { V -[1=nsubj, enhanced=yes]-> S; S [entity=PER] }": 1,
        'pattern { V [upos=VERB]; V -[re"E:n.*"]-> * } without { V -[nsubj]-> S }': 1,
        "pattern { S [upos=PROPN|NOUN] } without { * -[E:nsubj]-> S }": 1,
        "pattern { S [] } with { V -[E:nsubj]-> S; V.lemma = sell }": 1,
        "pattern { e: V -[enhanced=yes]-> S; e.label = nsubj; e.length = 6 }": 1,
        "pattern { X [entity] }": 2,
    }
    assert {pattern: opened.count(pattern) for pattern in counts} == counts
    with pytest.raises(UsageError, match="all begin with E:"):
        opened.count("pattern { V -[E:nsubj|obj]-> S }")
    (sentence,) = opened.sentences()
    assert [(entity.text, entity.head_word) for entity in sentence.entities] == [("Ada Byrne", 1)]
    assert sentence.to_conllu()[0]["deps"] == [("nmod:poss", 4), ("nsubj", 7)]
    kinds = [part.get("class") for part in ElementTree.fromstring(sentence.to_svg()).iter()]
    assert (kinds.count("edge"), kinds.count("entity")) == (1, 1)
    assert "PER  7:nsubj  Ada" in arcmill("show", "--corpus", annotated)


def test_unreadable_deps_cost_only_their_graph_and_are_named(tmp_path):
    (tmp_path / "t.conllu").write_text(ANNOTATED.replace("1:flat", "99:flat") + ANNOTATED)
    summary = arcmill("import", tmp_path / "t.conllu", "--out", tmp_path / "corpus", "--json")
    assert "the DEPS of 1 sentences" in summary
    assert rows(tmp_path / "corpus", "SELECT count(*) FROM arcs") == [(14,)]
    assert rows(tmp_path / "corpus", "SELECT DISTINCT sentence FROM edges") == [(2,)]


def test_the_rules_add_the_edges_of_the_guidelines():
    def added(text):
        words = [line.split("\t") for line in with_graphs(tree(text)).splitlines() if line]
        return {w[1]: w[8] for w in words if w[8] != f"{w[6]}:{w[7]}"}

    assert added(WANTS) == {"board": "3:nsubj|5:nsubj:xsubj"}
    assert added(CREWS) == {
        "crews": "0:root|3:nsubj|5:nsubj",
        "who": "1:ref",
        "sell": "1:acl:relcl|3:conj:and",
        "eels": "3:obj|5:obj",
        "cod": "3:obj|5:obj|6:conj:and",
    }
    assert added(BY_RAIL) == {"rail": "3:obl:by"}


def test_a_parse_has_valid_graphs_that_a_reparse_keeps(tiny_model, tmp_path):
    corpus, dump = tmp_path / "corpus", ROOT / "examples" / "harbour.jsonl"
    arcmill("parse", dump, "--out", corpus, "--enhanced", "--model", tiny_model, "--workers", 1)
    arcmill("reparse", corpus, "--model", "en", "--workers", 1)
    assert_valid(arcmill("export", corpus), tmp_path)
    assert rows(
        corpus, "SELECT count(*) FROM arcs ANTI JOIN edges USING (doc_key, sentence, word)"
    ) == [(0,)]
    assert rows(corpus, "FROM edges WHERE deprel = 'obl:in'")
    texts = [text for (text,) in rows(corpus, f"SELECT text FROM read_json('{dump}')")]
    in_memory = [e for d in package.load(enhanced=True)(texts) for s in d for e in s.edges]
    assert in_memory == rows(
        corpus, "SELECT word, head, deprel FROM edges ORDER BY doc_key, sentence, 1, 2, 3"
    )


QUOTATIONS = {
    '"/"/PUNCT/3/punct Nets/net/NOUN/3/nsubj tear/tear/VERB/6/ccomp "/"/PUNCT/3/punct '
    "Ana/Ana/PROPN/6/nsubj said/say/VERB/0/root": ("Ana", "say", "Nets tear", True),
    "Bo/Bo/PROPN/2/nsubj warned/warn/VERB/0/root that/that/SCONJ/5/mark ice/ice/NOUN/5/nsubj "
    "forms/form/VERB/2/ccomp": ("Bo", "warn", "ice forms", False),
    '"/"/PUNCT/8/punct Nets/net/NOUN/8/nsubj "/"/PUNCT/4/punct returned/return/VERB/8/parataxis '
    'the/the/DET/6/det mate/mate/NOUN/4/obj "/"/PUNCT/4/punct tear/tear/VERB/0/root': (
        "the mate",
        "return",
        "Nets … tear",
        True,
    ),
}


def test_quotations(tmp_path):
    corpus = imported(tmp_path, "".join(map(tree, [*QUOTATIONS, WANTS])))
    query = "SELECT speaker, verb, quotation, direct FROM quotations ORDER BY sentence"
    assert rows(corpus, query) == list(QUOTATIONS.values())


def test_keywords_have_the_likelihood_ratio_of_their_table(tmp_path):
    def document(name, **counts):
        words = [f"{word}/{word}/NOUN/0/root" for word, n in counts.items() for _ in range(n)]
        return f"# newdoc id = {name}\n" + "".join(map(tree, words))

    text = document("a", cod=6, net=2) + document("b", cod=1, net=9) + document("c", oar=3)
    query = "SELECT lemma, log_likelihood, log_ratio FROM keywords('doc_id', 'a', other := 'b')"
    found = {lemma: figures for lemma, *figures in rows(imported(tmp_path, text), query)}
    cells = ((6, 8 * 7), (2, 8 * 11), (1, 10 * 7), (9, 10 * 11))
    g2 = 2 * sum(seen * math.log(seen * 18 / product) for seen, product in cells)
    assert found == {
        "cod": pytest.approx([g2, math.log2(6 / 8 / 0.1)]),
        "net": pytest.approx([-g2, math.log2(2 / 8 / 0.9)]),
    }
