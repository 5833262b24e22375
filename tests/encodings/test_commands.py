"""`arcmill encode`, `decode` and `analyze`, and the decoding benchmark."""

import gzip
import json
import sys

import conllu
import pytest
from typer.testing import CliRunner

from arcmill.cli import app
from arcmill.errors import ArcmillError, UsageError
from benchmarks import decoding
from tests.encodings.oracles import NAMES, is_tree
from tests.support import SAMPLE_TREEBANK, call_arcmill, without_notice

TREEBANK = """\
# sent_id = rome
1	A	a	DET	DT	_	2	det	_	_
2	man	man	NOUN	NN	_	3	nsubj	_	_
3	arrived	arrive	VERB	VBD	_	0	root	_	_
4	today	today	NOUN	NN	_	3	obl:tmod	_	_
5	from	from	ADP	IN	_	6	case	_	_
6	Rome	Rome	PROPN	NNP	_	2	nmod	_	_

# sent_id = signs
1-2	#"	_	_	_	_	_	_	_	_
1	#	#	SYM	_	_	0	root	_	_
2	"	"	PUNCT	``	_	1	punct	_	_
3	10 000	10 000	NUM	CD	_	1	nummod@x	_	_

"""
FOUR_BIT = 'Bees\tNOUN\t0100\tnsubj\nhum\tVERB\t1110\troot\n\n"\tPUNCT\t1100\troot\n\n'


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    result.stderr_bytes = without_notice(result.stderr).encode()
    return result


def columns(text, *names):
    return [
        [tuple(word[name] for name in names) for word in sentence if isinstance(word["id"], int)]
        for sentence in conllu.parse(text)
    ]


@pytest.fixture
def save(tmp_path):
    def save(text, name="labels.tsv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.fixture
def treebank(save):
    return save(TREEBANK, "trees.conllu")


@pytest.mark.parametrize("layout", [[], ["--joined"]])
@pytest.mark.parametrize("name", NAMES)
def test_a_treebank_comes_back_from_its_labels(name, layout, treebank, save):
    encoded = run("encode", treebank, "--encoding", name, "--lift", *layout)
    assert encoded.stderr == ""
    assert len([line for line in encoded.stdout.splitlines() if line]) == 9
    result = run("decode", save(encoded.stdout), "--encoding", name)
    kept = ("form", "upos", "head", "deprel")
    assert columns(result.stdout, *kept) == columns(TREEBANK, *kept)
    assert result.stderr == "sentences: 2, words: 9, repaired heads: 0, malformed labels: 0\n"
    onto = run("decode", save(encoded.stdout), "--encoding", name, "--onto", treebank)
    assert onto.stdout == TREEBANK


def test_the_columns(treebank, tmp_path):
    options = ["--encoding", "rel-pos", "--tags", "xpos"]
    run("encode", treebank, *options, "--out", tmp_path / "out.tsv")
    lines = (tmp_path / "out.tsv").read_text().split("\n")
    assert lines[:3] == [
        "A\tDT\t+1\tNN\tdet",
        "man\tNN\t+1\tVBD\tnsubj",
        "arrived\tVBD\t-1\tROOT\troot",
    ]
    assert lines[6:9] == ["", "#\t_\t-1\tROOT\troot", '"\t``\t-1\t_\tpunct']
    back = run("decode", tmp_path / "out.tsv", *options).stdout
    assert columns(back, "xpos", "head") == columns(TREEBANK, "xpos", "head")
    assert run("encode", treebank, *options, "--joined").stdout.startswith("A\tDT\t+1{}NN{}det\n")


def test_encode_says_what_will_not_come_back(treebank, save):
    assert "1 of 9 heads will not come back" in run("encode", treebank, "--encoding", "hexa").stderr
    encoded = run("encode", save(TREEBANK.replace("det", "det^case"), "marked.conllu"))
    assert "decode with --no-lift" in encoded.stderr
    assert "\tdet^case\t" in run("decode", save(encoded.stdout), "--no-lift").stdout


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + FOUR_BIT.replace("\n", "\r\n"),
        FOUR_BIT.replace("\n", "\r"),
        FOUR_BIT.rstrip("\n"),
        "\n\n" + FOUR_BIT.replace("\n\n", "\n\t\t\t\n \n\ufeff"),
        FOUR_BIT.replace("\n", "\t\t\n"),
        FOUR_BIT.replace("\t", " \t "),
        "# made by a tagger\n" + FOUR_BIT,
    ],
)
def test_a_table_as_people_save_it(saved, save):
    result = run("decode", save(saved))
    words = [[("Bees", 2, "nsubj"), ("hum", 0, "root")], [('"', 0, "root")]]
    assert columns(result.stdout, "form", "head", "deprel") == words
    assert "malformed labels: 0" in result.stderr


def test_a_compressed_table(save):
    packed = save(gzip.compress(FOUR_BIT.encode()), "labels.tsv.gz")
    assert run("decode", packed).stdout == run("decode", save(FOUR_BIT)).stdout


@pytest.mark.parametrize("name", NAMES)
def test_malformed_labels_are_counted(name, treebank, save):
    rows = [
        row.split("\t") for row in run("encode", treebank, "--encoding", name).stdout.split("\n")
    ]
    rows[1][2], rows[3][2], rows[4], rows[8] = "?!", "", rows[4][:1], [*rows[8], "extra"]
    result = run("decode", save("\n".join(map("\t".join, rows))), "--encoding", name)
    assert f"malformed labels: 4 (the first, on line 2, is no {name} label)" in result.stderr
    assert columns(result.stdout, "form") == columns(TREEBANK, "form")
    assert all(is_tree([head for (head,) in tree]) for tree in columns(result.stdout, "head"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (FOUR_BIT.replace("\t", " "), [], r"line 1: expected 4 .* \(form, upos, label, deprel\)"),
        (TREEBANK, [], "line 2: expected 4 tab-separated columns .* found 10"),
        (FOUR_BIT, ["--encoding", "2p-prop"], "expected 5 .* label_1, label_2, deprel"),
        (FOUR_BIT, ["--onto"], "line 1: sentence 1 has 2 words, but 6 in"),
        ("", ["--onto"], "has 0 sentences, but .* has 2"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(text, options, message, treebank, save):
    with pytest.raises(ArcmillError, match=message):
        run("decode", save(text), *options, *[treebank] * (options == ["--onto"]))


def test_empty_files(save):
    assert run("encode", save("")).stdout == run("decode", save("")).stdout == ""
    with pytest.raises(ArcmillError, match="no sentences"):
        run("analyze", save(""))


def test_an_unknown_encoding_is_wrong_usage(treebank):
    result = call_arcmill("encode", treebank, "--encoding", "5bit", status=2)
    assert "no encoding '5bit'; there are absolute" in result.stderr


def test_analyze_as_json(treebank, save):
    test = save(
        "1\tGo\t_\tVERB\t_\t_\t0\troot\t_\t_\n2\ton\t_\tADV\t_\t_\t1\tprt\t_\t_\n", "t.conllu"
    )
    options = ["--encoding", "hexa", "--encoding", "relative", "--json"]
    figures = json.loads(run("analyze", treebank, "--test", test, *options).stdout)
    assert figures["splits"]["train"] == {
        "sentences": 2,
        "words": 9,
        "non_projective_sentences": 50,
        "non_projective_arcs": pytest.approx(100 / 9),
    }
    assert figures["splits"]["all"]["words"] == 11
    assert figures["encodings"]["hexa"]["coverage"] == pytest.approx(800 / 9)
    label_sets = figures["encodings"]["relative"]["label_sets"]
    assert label_sets["label"] == {
        "size": 5,
        "frequencies": [3, 3, 1, 1, 1],
        # Each test word's head, the dummy root included, is one to its left.
        "unseen": {"labels": 0, "test_labels": 1, "words": 0},
    }
    assert label_sets["deprel"]["unseen"] == {"labels": 1, "test_labels": 2, "words": 50}


def test_analyze_as_tables_and_plots(treebank, tmp_path):
    result = run("analyze", treebank, "--dev", treebank, "--plot", tmp_path / "plots.svg")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["all", "4", "18", "50.00", "11.11"] in rows
    assert ["relative", "100.00", "5", "8"] in rows
    picture = (tmp_path / "plots.svg").read_text()
    assert all(title in picture for title in ("Frequency against rank", "Arcs lost", *NAMES))
    with pytest.raises(UsageError, match=r"must end in one of \.png"):
        run("analyze", treebank, "--plot", tmp_path / "plots.txt")


def test_the_benchmark_measures_every_encoding(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", str(SAMPLE_TREEBANK), "--words", "300", "--json"])
    decoding.main()
    results = json.loads(capsys.readouterr().out)
    assert list(results) == NAMES
    assert list(results["4bit"]) == ["decode", "decode_10x", "search", "search_10x"]
