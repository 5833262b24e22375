import json

import conllu
import pyarrow.parquet as pq
import pytest

from arcmill import UsageError, open_corpus
from arcmill.analytics.database import reading
from arcmill.analytics.search import matches as search
from tests.analytics.support import arcmill, imported, rows, tree
from tests.support import call_arcmill

SVO = "pattern { V [upos=VERB]; V -[nsubj]-> S; V -[obj]-> O }"
TREES = (
    "# newdoc id = one\n"
    + tree(
        "Ana/Ana/PROPN/2/nsubj mends/mend/VERB/0/root/Mood=Ind|Tense=Pres "
        "her/she/PRON/4/nmod:poss/Gender[psor]=Fem|PronType=Int,Rel nets/net/NOUN/2/obj/Number=Plur"
    )
    + "# newdoc id = two\n"
    + tree("Bo/Bo/PROPN/3/nsubj will/will/AUX/3/aux sell/sell/VERB/0/root nets/net/NOUN/3/obj")
    + tree("men/man/NOUN/2/nsubj came/come/VERB/0/root who/who/PRON/4/nsubj fish/fish/VERB/1/acl")
)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("small"), TREES)


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        (SVO + " without { V -[aux]-> A }", 1),
        (SVO + " without { V -[aux]-> A } without { O -> P }", 0),
        (SVO + " without { V -[aux]-> A; O -> P }", 2),
        (SVO + " without { V -[obj]-> Other }", 2),
        (SVO + " without { V -[obj]-> * }", 0),
        ("pattern { V -[obj]-> A; V -[obj]-> B }", 0),
        ("pattern { V -[obj]-> A; V -[obj]-> B$ }", 2),
        ("pattern { v [upos=VERB]; v -[obj]-> V } % two nodes", 2),
        ("pattern { A -> B }", 9),
        ("pattern { A -[root]-> B }", 3),
        ("pattern { * -[root]-> B }", 3),
        ("pattern { A [deprel=root, word=2, repaired=false] }", 2),
        ("pattern { A [Gender__psor=Fem] }", 1),
        ('pattern { A ["Gender[psor]"=Fem, PronType="Int,Rel"] }', 1),
        ("pattern { A [Tense<>Past] }", 1),
        ('pattern { A [form=re"men"] }', 1),
        (r'pattern { A [lemma=re"\(sell\|mend\)"] }', 2),
        ("pattern { A [form=/a.*|b./i] }", 2),
        ("pattern { A -[nmod]-> B }", 0),
        ("pattern { A -[1=nmod, 2=poss]-> B }", 1),
        ("pattern { e: A -> B; e.length >= 3 }", 1),
        ("pattern { e: A -> B; f: C -> D; e.label = f.label }", 1 + 1),
        ("pattern { e: A -[acl]-> B; f: C -[nsubj]-> D$; f << e }", 1),
        ("pattern { e: A -[acl]-> B; N << e }", 2),
        ("pattern { e: A -> B; f: C -> D; e >< f }", 0),
        ("global { is_not_projective }", 1),
        ('global { text = re".*nets" ; doc_id = two }', 1),
        ('pattern { A [upos=NOUN]; meta.doc_id = "two" }', 2),
        ("""pattern { A [form="'; DROP VIEW arcs; --"] }""", 0),
    ],
)
def test_counts_worked_out_by_hand(small, pattern, count):
    assert open_corpus(small).count(pattern) == count


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("pattern { V [upos=VERB^; }", "expected"),
        (
            "pattern {\n  V -[obj]-> O;\n  V -[obj]-> ^}",
            "line 3, column 14: expected '*' or a name",
        ),
        ('pattern { V [form=^"open] }', "quote is not closed"),
        ("pattern { V [upos=VERB]^", "it ends here"),
        ("^V [upos=VERB]", "'pattern'"),
        ("[lemma=^take]", "expected a quoted string"),
        ('[lemma="take"] [upos="NOUN"^', "it ends here"),
        ('"a" [^lema="go"]', "'lema' is neither a column"),
        ('"a" [word=^"(a"]', "regular expression"),
        ('"a" []^{3,1} "b"', "the least number, then the most"),
        ('^"a"? []*', "optional"),
        ('a:"a" ^a:"b"', "is taken"),
        ("^", "empty"),
        ('pattern { V [form=^re"(a"] }', "regular expression"),
        ("pattern { V [^lema=go] }", "'lema' is neither a column"),
        ("pattern { V [head=^two] }", "expected a number"),
        ("global { ^party = x }", "has a field 'party'"),
    ],
)
def test_an_error_points_at_its_place(small, pattern, message):
    with pytest.raises(UsageError) as caught:
        open_corpus(small).count(pattern.replace("^", ""))
    first, shown, caret, example = str(caught.value).split("\n")
    line = next(line for line in pattern.split("\n") if "^" in line)
    assert message in first
    assert (shown, caret) == ("  " + line.replace("^", ""), "  " + " " * line.index("^") + "^")
    assert caught.value.position == pattern.index("^")
    assert example == f"For example: {caught.value.example}"
    open_corpus(small).count(caught.value.example)


def test_the_command_ends_with_status_2_on_a_syntax_error(small):
    result = call_arcmill("search", small, "pattern { V [ }", status=2)
    assert "column 15" in result.stderr
    assert not result.stdout


def test_the_concordance_marks_each_node(small):
    assert arcmill("search", small, SVO) == (
        "one:1    [S Ana] [V mends] her [O nets]\ntwo:1    [S Bo] will [V sell] [O nets]\n"
    )
    pattern = "pattern { X [form=who] }"
    assert arcmill("search", small, pattern, "--context", 1) == "two:2  came  [X who]  fish\n"


def test_counts_are_grouped_by_fields_of_nodes_and_documents(small):
    assert arcmill("search", small, SVO, "--count") == "2\n"
    assert json.loads(arcmill("search", small, SVO, "--count", "--json")) == {"count": 2}
    keys = ["--by", "doc_id", "--by", "S.upos", "--by", "V.Tense"]
    found = arcmill("search", small, "pattern { V -[nsubj|aux]-> S; S [upos<>NOUN|PRON] }", *keys)
    assert [line.split() for line in found.splitlines()[2:]] == [
        ["one", "PROPN", "Pres", "1", "4", "250000.0"],
        ["two", "AUX", "1", "8", "125000.0"],
        ["two", "PROPN", "1", "8", "125000.0"],
    ]


def test_conllu_holds_each_matching_sentence_once(small):
    found = conllu.parse(arcmill("search", small, "pattern { V -[nsubj]-> S }", "--format=conllu"))
    assert [s.metadata["matches"] for s in found] == ["V=2 S=1", "V=3 S=1", "V=2 S=1; V=4 S=3"]


def test_the_printed_sql_gives_the_same_rows(small, tmp_path):
    arcmill("search", small, SVO, "--out", tmp_path / "matches.parquet")
    stored = [
        tuple(row.values()) for row in pq.read_table(tmp_path / "matches.parquet").to_pylist()
    ]
    assert len(stored) == 2
    assert rows(small, arcmill("search", small, SVO, "--sql")) == stored
    assert rows(small, arcmill("search", small, SVO, "--sql", "--count")) == [(2,)]


@pytest.mark.parametrize("format_name", ["text", "conllu", "csv", "json", "html"])
def test_no_match_is_no_error(small, format_name):
    found = arcmill("search", small, "pattern { X [form=zzz] }", "--format", format_name)
    assert "nets" not in found


def test_results_do_not_depend_on_how_much_is_read_at_once(parsed, monkeypatch):
    commands = [
        ["search", parsed, query, *options]
        for query, options in [
            ("pattern { A -> B; A < B }", []),
            ("pattern { A -> B; A < B }", ["--limit", 30, "--offset", 40]),
            ("pattern { A -> B; A < B }", ["--by", "topic"]),
            ("pattern { A -> B; A < B }", ["--count"]),
            ("the", ["--format", "csv", "--offset", 20]),
            ("the", ["--sort", "right", "--offset", 5, "--limit", 9]),
            ('"the" []', ["--sample", 9, "--sort", "left"]),
        ]
    ] + [["export", parsed]]
    whole = [arcmill(*command) for command in commands]
    assert open_corpus(parsed).to_arrow().files[2:]
    for module, name in [(search, "_COUNTING_WORDS"), (search, "WINDOW_WORDS")]:
        monkeypatch.setattr(module, name, 1)
    monkeypatch.setattr(reading, "WINDOW_WORDS", 1)
    assert [arcmill(*command) for command in commands] == whole
