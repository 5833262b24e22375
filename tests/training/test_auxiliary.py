from collections import Counter

import pytest

from arcmill.errors import ArcmillError, UsageError
from arcmill.training.auxiliary import GAZE_FEATURES, GROUPS, AuxiliaryData, load_auxiliary
from arcmill.trees.treebank import parse_treebank
from tests.support import shared_data
from tests.trees.oracles import conllu

TEXT = conllu(
    "1|Bees|2|nsubj|NER=animal|nFix=2",
    "2|hum|0|root|SpaceAfter=No|nFix=0",
    "3|.|2|punct",
) + conllu("1-2|Zum", "1|Zu|3|case", "2|dem|3|det", "3|Dorf|0|root|NER=place|nFix=1")
TREEBANK = parse_treebank(TEXT, "x")
ONE_READER = """sentence_id,word_id,word,nFix,TRT,FFD,GD
0,0,Owls,0,0,0,0
0,1,hunt,1,300,300,300
0,2,"mice,",4,400,100,150
1,0,so,2,500,200,200
1,1,hide<EOS>,1,200,150,400
"""
TWO_READERS = """subject,sentence,position,word,nFix,class
a,7,1,hum.,0,x
b,7,1,hum.,2,x
a,7,0,Bees,3,_
b,7,0,Bees,1,y
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *features, name="words.csv", **settings):
        (tmp_path / name).write_bytes(text.encode())
        config = AuxiliaryData(file=str(tmp_path / name), features=features, **settings)
        return load_auxiliary(config, TREEBANK)

    return load


def flat(sentences):
    return {name.removeprefix("aux_"): c.to_pylist() for name, c in sentences.words.items()}


def test_all_twelve_features_follow_from_four_measures(load):
    sentences = load(ONE_READER, *GROUPS)
    assert sentences.lists("form") == [["Owls", "hunt", "mice,"], ["so", "hide"]]
    columns = flat(sentences)
    del columns["form"]
    assert list(columns) == list(GAZE_FEATURES)
    assert columns == {
        "total_fix_dur": ["0-20", "40-60", "60-80", "80-100", "20-40"],
        "mean_fix_dur": ["0-20", "80-100", "20-40", "60-80", "40-60"],
        "n_fix": ["0", "1", "4", "2", "1"],
        "fix_prob": ["0", "1", "1", "1", "1"],
        "first_fix_dur": ["0-20", "80-100", "20-40", "60-80", "40-60"],
        "first_pass_dur": ["0-20", "60-80", "20-40", "40-60", "80-100"],
        "n_refix": ["0", "0", "3", "1", "0"],
        "reread_prob": ["0", "0", "1", "1", "0"],
        "prev_fix_dur": [None, "0-20", "40-60", None, "80-100"],
        "next_fix_dur": ["40-60", "80-100", None, "0-20", None],
        "prev_fix_prob": [None, "0", "1", None, "1"],
        "next_fix_prob": ["1", "1", None, "1", None],
    }


def test_readers_are_averaged_or_kept_apart(load):
    assert flat(load(TWO_READERS, "n_fix", "fix_prob", "class", bins=2)) == {
        "form": ["Bees", "hum."],
        "n_fix": ["2", "1"],
        "fix_prob": ["50-100", "0-50"],
        "class": ["y", "x"],
    }
    apart = load(TWO_READERS, "n_fix", readers="separate")
    assert apart.lists("aux_n_fix") == [["3", "0"], ["1", "2"]]


def test_a_parallel_table_labels_the_treebank_by_characters(load):
    table = "word\tn\nZum\t1\nDorf\t2\n\nElsewhere\t9\n\nBees\t3\nhum.\t4\n"
    sentences = load(table, "n", setup="parallel")
    assert sentences.lists("aux_n") == [["3", "4", "4"], ["1", "1", "2"]]
    assert sentences.lists("head") == TREEBANK.sentences.lists("head")
    assert load(TWO_READERS, "n_fix", setup="parallel").lists("aux_n_fix")[1] == [None] * 3


def test_misc_keys_in_both_setups(load):
    config = AuxiliaryData(features=("NER", "reread_prob"))
    assert config.parallel
    for sentences in (
        load_auxiliary(config, TREEBANK),
        load(TEXT, *config.features, name="a.conllu"),
    ):
        assert sentences.lists("aux_NER") == [["animal", None, None], [None, None, "place"]]
        assert sentences.lists("aux_reread_prob") == [["1", "0", None], [None, None, "0"]]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffWORD,Ms\r\n"""",0.5\r\nNA, NA\r\nb,2.5\r\n,\r\n',
        'sep=,\nFixations; by word,\n\nWord,ms\n"""",0.5\nNA,\nb,2.5\n',
        'word;ms\n"""";0,5\nNA;\nb;2,500',
        'word;ms\n"""";0,5\nNA;\nb;2,5',
        'word\tms\r"\t0.5\rNA\t.\rb\t2.5\r',
        '\nword\tms\n""""\t0.5\nNA\t\nb\t2.5\n',
        '"word"\t"ms"\n""""\t0.5\n"NA"\tNA\n"b"\t2.5\n',
    ],
)
def test_tables_as_people_save_them(load, text):
    assert flat(load(text, "total_fix_dur", columns={"total_fix_dur": "ms"})) == {
        "form": ['"', "NA", "b"],
        "total_fix_dur": ["0-20", None, "80-100"],
    }


def test_headings_match_whatever_their_spacing(load):
    spaced = ONE_READER.replace("sentence_id,word_id,word,nFix", "Sentence Id,WordID,Word,N Fix")
    assert load(spaced, "n_fix").lists("aux_n_fix") == [["0", "1", "4"], ["2", "1"]]


@pytest.mark.parametrize(
    "values", [("300", "1,400"), ("0.5", "1,400"), ("0,5", "1.400"), ("7", "1 250 000")]
)
def test_thousands_separators_are_not_guessed_at(load, values):
    with pytest.raises(ArcmillError, match=f"line 4: ms is '{values[1]}'; .* thousands"):
        load("A title\nword;ms\na;{}\nb;{}\n".format(*values), "ms")


def test_a_table_must_mark_its_sentences(load):
    with pytest.raises(ArcmillError, match=r"line 2: .* 1,001 words .*columns\.sentence"):
        load("word,n\n" + "w,1\n" * 1001, "n")


def test_whole_numbers_with_many_values_are_binned(load):
    table = "word,ms\n" + "".join(f"w,{value}\n" for value in range(100))
    assert set(Counter(flat(load(table, "ms"))["ms"]).values()) == {20}
    with pytest.raises(ArcmillError, match="line 102: ms is '1O0', not a number"):
        load(table + "w,1O0\n", "ms")


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "no column 'word'"),
        ("word,nFix\n", {}, "no rows"),
        ("word,nFix,nFix\na,1,1", {}, "two columns are named 'nFix'"),
        ("word,nFix\na,1,2", {}, "line 2: 3 cells under 2 headings"),
        ("word,nFix\n,1", {}, "line 2: the word is empty"),
        ('word,nFix\n"a,1', {}, "line 2: unexpected end"),
        ("word,nFix\na,1\nb,many", {}, "line 3: nFix is 'many', not a number"),
        ("word,nFix\na,1.5", {}, "no values for the feature 'n_refix'; there are: word, nFix"),
        ("word_id,word,nFix\n0,a,1\n0,a,2", {}, "line 3: .*columns.reader"),
        ("word,nFix\na,1", {"columns": {"reader": "who"}}, "no column 'who'"),
        ("word,nFix\na,1", {"setup": "parallel"}, "none of its sentences"),
    ],
)
def test_faults_are_named(load, text, settings, message):
    with pytest.raises(ArcmillError, match=f"words.csv.*{message}"):
        load(text, "n_refix", **settings)


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"columns": {"wrod": "w"}}, "columns.wrod"),
        ({"file": "a.csv", "setup": "parallel", "readers": "separate"}, "readers"),
        ({"features": []}, "features"),
    ],
)
def test_impossible_settings_are_refused(settings, key):
    with pytest.raises(UsageError, match=key):
        AuxiliaryData.checked({"features": ["basic"], **settings}, "recipe")


def test_zuco():
    path = str(shared_data("gaze/zuco-cmcl2021.csv.gz"))
    config = AuxiliaryData(file=path, features=("basic", "context", "first_fix_dur"))
    sentences = load_auxiliary(config, TREEBANK)
    assert (len(sentences), len(config.tasks)) == (800, 9)
    assert not any("<EOS>" in form for form in sentences.words["form"].to_pylist())
    for column in config.tasks.values():
        counts = Counter(sentences.words[column].drop_null().to_pylist())
        assert len(counts) == 5
        assert min(counts.values()) > 0.14 * sentences.word_count
