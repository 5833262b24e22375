import random

import pyarrow as pa
import pytest

from arcmill.encodings.constituency import PARTS, decode, encode
from arcmill.errors import ArcmillError
from arcmill.trees.bracketed import attach_trees, parse_tree, parse_trees
from arcmill.trees.evalb import score_brackets
from arcmill.trees.scoring import Score
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import read_treebank
from tests.support import SAMPLE_TREEBANK, shared_data

SAMPLE_TREES = SAMPLE_TREEBANK.with_suffix(".ptb")


def sentences_of(*texts):
    trees = [parse_tree(text).simplified() for text in texts]
    words = Sentences.from_lists(form=[t.words for t in trees], xpos=[t.tags for t in trees])
    return words.with_info(tree=pa.array(texts))


def test_trees_are_written_as_they_were_read():
    assert [
        str(tree) for tree in parse_trees(SAMPLE_TREES.read_text("utf-8"), "sample")
    ] == SAMPLE_TREES.read_text("utf-8").splitlines()


def test_any_layout_of_lines_is_read():
    text = "\ufeff( (S\r\n  (NN\r\n   5\u00a0000)) )(X (Y y))\n\n(NN z)"
    trees = [(tree.line, str(tree)) for tree in parse_trees(text, "x")]
    assert trees == [(1, "( (S (NN 5\u00a0000)))"), (3, "(X (Y y))"), (5, "(NN z)")]


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (
            "( (S (NP-SBJ=2 (-NONE- *)) (VP-1 (VB Go) (SBAR (-NONE- 0) (S (-NONE- *T*)))) (# #)) )",
            "(ROOT (S (VP (VB Go)) (# #)))",
        ),
        ("(TOP (PRN (-LRB- -LRB-)) (. .))", "(ROOT (PRN (-LRB- -LRB-)) (. .))"),
        ("(VROOT (NP##a=b## (N-HD##lem=x|n=s## y)))", "(ROOT (NP (N-HD y)))"),
        ("(NN z)", "(ROOT (NN z))"),
    ],
)
def test_simplifying(tree, expected):
    assert str(parse_tree(tree).simplified()) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(S\n(NN a)", "line 2: the tree that starts here is never closed"),
        ("(S\n(NN a)))", "line 3: a closing bracket too many"),
        ("(S a\n(NN b))", "line 3: the word 'a' has no tag"),
        ("(S (NN a) b)", "line 2: expected a bracket, found 'b'"),
        ("(NN a b)", "line 2: expected a bracket, found 'b'"),
        ("(())", "line 2: a bracket holds no word"),
        ("1\tword", "line 2: expected a bracket, found '1'"),
    ],
)
def test_faults_name_the_file_and_line(text, message):
    with pytest.raises(ArcmillError, match=f"^bad.ptb, {message}"):
        list(parse_trees("(NN fine)\n" + text, "bad.ptb"))


def test_trees_attach_where_the_words_agree(tmp_path):
    path = tmp_path / "trees.ptb"
    sentences = Sentences.from_lists(form=[["[", '"', "1/2"], ["a", "b"], ["c"]])
    path.write_text("(X (A -LSB-) (B ``) (C 1\\/2))\n(X (A a))\n(X (-NONE- *) (C c))")
    attached = attach_trees(sentences, path)
    assert attached.info["tree"].to_pylist()[1:] == [None, "(ROOT (X (C c)))"]
    assert encode(attached)["const_unary"].to_pylist() == ["_", "_", "_", None, None, "X"]
    with pytest.raises(ArcmillError, match="3 trees for the treebank's 2 sentences"):
        attach_trees(sentences.take([0, 1]), path)
    with pytest.raises(ArcmillError, match="line 1: the words of this tree"):
        attach_trees(sentences.take([2, 1, 0]), path)


def test_the_labels_of_one_sentence():
    tree = "(S (NP (PRP He)) (VP (VBZ has) (NP (JJ good) (NN control))) (. .))"
    labels = {part: column.to_pylist() for part, column in encode(sentences_of(tree)).items()}
    assert labels == {
        "const_depth": ["1", "1", "1", "-2", "END"],
        "const_label": ["S", "VP", "NP", "S", "_"],
        "const_unary": ["NP", "_", "_", "_", "_"],
    }


def random_phrase(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return "(T w)"
    children = " ".join(random_phrase(rng, depth - 1) for _ in range(rng.randint(1, 3)))
    return f"({rng.choice(['A', 'B', 'P+D'])} {children})"


def test_any_tree_round_trips():
    rng = random.Random(1)
    forests = ([random_phrase(rng, 4) for _ in range(rng.randint(1, 2))] for _ in range(400))
    texts = [f"(ROOT {' '.join(forest)})" for forest in forests]
    texts.append("(ROOT " + "(A (T w) " * 1200 + "(T w)" + ")" * 1201)
    sentences = sentences_of(*texts)
    assert decode(sentences.with_words(**encode(sentences))).to_pylist() == texts


@pytest.mark.parametrize("source", ["sample", "gum"])
def test_treebanks_round_trip(source):
    paths = SAMPLE_TREEBANK, SAMPLE_TREES
    if source == "gum":
        paths = shared_data("gum/gum-dev.conllu.gz"), shared_data("gum/gum-dev.ptb.gz")
    gold = attach_trees(read_treebank(paths[0]).sentences, paths[1])
    assert gold.info["tree"].null_count == 0
    system = gold.with_info(tree=decode(gold.with_words(**encode(gold))))
    assert score_brackets(gold, system, "spmrl").f1 == 100


def test_any_labels_decode_to_a_tree_over_the_words():
    rng = random.Random(2)
    lengths = [rng.randint(1, 12) for _ in range(300)]
    junk = [None, "", "_", "END", "<unk>", "9" * 30, "a) (b", "ROOT", "S VP"]
    choices = dict.fromkeys(PARTS, ("NP", "-9", "-1", "0", "1", "2", "500", *junk))
    choices |= {"form": ["(", "a b", ":)", "x\u2028"], "xpos": [None, "$(", "NN"]}
    sentences = Sentences.from_lists(
        **{name: [rng.choices(values, k=n) for n in lengths] for name, values in choices.items()}
    )
    packed = sentences.with_words(**{n: c.dictionary_encode() for n, c in sentences.words.items()})
    texts = decode(sentences).to_pylist()
    assert decode(packed).to_pylist() == texts
    assert decode(sentences.take([7])).to_pylist() == texts[7:8]
    assert decode(sentences.take([])).to_pylist() == []
    escaped = {"(": "-LRB-", "a b": "a_b", ":)": ":-RRB-", "x\u2028": "x_"}
    for text, forms in zip(texts, sentences.lists("form"), strict=True):
        assert parse_tree(text).words == [escaped[form] for form in forms]
        assert str(parse_tree(text)) == text


def test_repairs():
    sentences = Sentences.from_lists(
        form=[list("abcde")],
        const_depth=[["3", "0", "-7", "END", "4"]],
        const_label=[["NP", "VP", "_", "S", "PP"]],
        const_unary=[["_"] * 5],
    )
    assert decode(sentences).to_pylist() == ["(ROOT (S (NP (X a) (X b) (X c)) (X d) (X e)))"]


@pytest.mark.parametrize(
    ("gold", "system", "collins", "spmrl"),
    [
        ("(TOP (S (VP (V a) (N b)) (. .)))", "(S (VP (V a) (N b) (N .)))", (2, 2, 2), (1, 2, 2)),
        ("(VP (V a) (PRT (R b)))", "(VP-X (V a) (ADVP=1 (R b)))", (2, 2, 2), (1, 2, 2)),
        ("(NP (NP (D a) (N b)))", "(NP (D a) (N b))", (1, 2, 1), (1, 2, 1)),
        ("(S (NP (-NONE- *)) (V a) (X (, ,)))", "(S (V a) (Y (, ,)))", (1, 1, 1), (1, 2, 2)),
        ("(S (NP (N a) (N b)) (VP (V c)))", "(S (NP (N ab)) (VP (V c)))", (3, 3, 3), (3, 3, 3)),
        ("(S (NP (N ab)) (VP (V c)))", "(S (NP (N a)) (VP (N b) (V c)))", (1, 3, 3), (1, 3, 3)),
    ],
)
def test_the_rules_of_evalb(gold, system, collins, spmrl):
    pair = sentences_of(gold), sentences_of(system)
    assert score_brackets(*pair) == Score(*collins)
    assert score_brackets(*pair, "spmrl") == Score(*spmrl)


def test_a_sentence_with_no_gold_tree_is_left_out():
    system = sentences_of("(A (T a) (T b))", "(B (T c) (T d))")
    gold = system.with_info(tree=pa.array([None, "(B (T c) (C (T d)))"]))
    assert score_brackets(gold, system) == Score(1, 2, 1)
