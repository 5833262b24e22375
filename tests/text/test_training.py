"""Training both segmenters: any treebank, seeds, and going on after an interruption."""

import random
import shutil
from itertools import product

import pytest
import regex

from arcmill.errors import ArcmillError
from arcmill.models.locate import locate_model
from arcmill.training.segmenter import train as training
from arcmill.training.segmenter.recipe import SegmenterRecipe, UDPipeRecipe
from arcmill.training.segmenter.train import train_segmenter
from arcmill.training.segmenter.udpipe import train_udpipe
from arcmill.trees.treebank import parse_treebank, read_treebank
from tests.support import shared_data
from tests.text.support import (
    ONE_PROCESS,
    forms,
    load_pipeline,
    sample_conllu,
    sample_treebank,
    scores,
)

pytestmark = ONE_PROCESS
QUICK = SegmenterRecipe.model_validate({"cutter": {"epochs": 2}, "sentences": {"epochs": 2}})
GENERIC = UDPipeRecipe(tokenizer_epochs=0, tagger_iterations=1)


def trained(treebank, folder):
    train_segmenter(treebank, treebank.take([]), SegmenterRecipe(), folder, folder / "work", seed=1)
    return load_pipeline(folder, segmenter="network")


def invented(seed, count, words, ends, misc):
    """Sentences of random `words` that close with one of `ends`, and have no tags or text."""
    chance, blocks = random.Random(seed), []
    for _ in range(count):
        sentence = [*chance.choices(words, k=chance.randint(2, 6)), chance.choice(ends)]
        rows = (
            f"{n}\t{form}\t_\t_\t_\t_\t{n - 1}\tdep\t_\t{misc}\n"
            for n, form in enumerate(sentence, 1)
        )
        blocks.append("".join(rows))
    return parse_treebank("\n".join(blocks), "invented")


def test_both_segmenters_learn_the_sample(pipeline):
    assert min(scores(pipeline, sample_treebank()).values()) > 90


@pytest.mark.parametrize(
    ("words", "ends", "misc"),
    [
        (["山", "河流", "小鳥", "飛", "圖書館", "我們", "看見"], ["。", "？"], "SpaceAfter=No"),
        (["rex", "aqua", "puella", "in", "silva", "et"], ["amat", "videt"], "_"),
        (["học sinh", "đi", "Hà Nội", "và", "xe đạp", "mới"], ["."], "_"),
    ],
    ids=["no spaces", "no punctuation", "spaces in words"],
)
def test_any_kind_of_script(tmp_path, words, ends, misc):
    pipeline = trained(invented(0, 150, words, ends, misc), tmp_path)
    assert min(scores(pipeline, invented(1, 100, words, ends, misc)).values()) > 97


def test_listed_words_stay_whole_unless_the_treebank_often_cuts_them(tmp_path):
    stems = ["".join(letters) for letters in product("bdgkmprt", "aeiou", "lnv")]
    cut, listed = stems[::2], [f"{stem}s" for stem in stems[1::2]]
    rows = "1-2\t{0}s" + "\t_" * 8 + "\n1\t{0}\t_\t_\t_\t_\t0\troot\t_\t_\n"
    rows += "2\ts\t_\t_\t_\t_\t1\tdep\t_\t_\n"
    treebank = parse_treebank("\n".join(map(rows.format, [*cut * 8, stems[1]])), "clitics")
    (words := tmp_path / "words").write_text("\n".join([*listed, f"{cut[0]}s"]))

    def whole(name, **more):
        recipe = SegmenterRecipe(patterns=(), sentences=QUICK.sentences, **more)
        train_segmenter(treebank, treebank.take([]), recipe, tmp_path / name, tmp_path, seed=1)
        pipeline = load_pipeline(tmp_path / name, segmenter="network")
        assert forms(pipeline, f"{cut[0]}s") == [[cut[0], "s"]]
        return [word for word in listed if forms(pipeline, word) == [[word]]]

    assert len(whole("without")) < 0.2 * len(listed)
    kept = whole("with", words=(str(words),))
    assert len(kept) > 0.8 * len(listed)
    assert listed[0] in kept
    with pytest.raises(ArcmillError, match=r"word list .*missing"):
        whole("neither", words=(str(tmp_path / "missing"),))


def test_a_treebank_that_records_no_spacing(tmp_path):
    bare = regex.sub(r"(?m)^#.*\n", "", sample_conllu()).replace("SpaceAfter=No", "_")
    pipeline = trained(parse_treebank(bare, "bare"), tmp_path)
    expected = [["Tides", "turn", "."], ["Bees", "hum", "."]]
    assert forms(pipeline, "Tides turn. Bees hum.") == expected
    assert forms(pipeline, "Tides turn . Bees hum .") == expected


def test_a_treebank_of_one_word(tmp_path):
    treebank = parse_treebank("1\tHi\thi\tINTJ\t_\t_\t0\troot\t_\t_\n", "one")
    train_udpipe(treebank, treebank, GENERIC, tmp_path, tmp_path / "work")
    train_segmenter(treebank, treebank, QUICK, tmp_path, tmp_path / "work", seed=1)
    for segmenter in ("network", "udpipe"):
        assert forms(load_pipeline(tmp_path, segmenter=segmenter, tagger="udpipe"), "Hi") == [
            ["Hi"]
        ]


def test_an_interrupted_training_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    treebank = sample_treebank()

    def weights(name, seed=1):
        train_segmenter(treebank, treebank, QUICK, tmp_path / "out", tmp_path / name, seed)
        return (tmp_path / "out" / "segmenter.safetensors").read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    expected = weights("undisturbed")
    assert weights("another seed", seed=2) != expected
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training.Path, "replace", interrupt)
        weights("interrupted")
    assert weights("interrupted") == expected
    monkeypatch.setattr(training, "fit", interrupt)
    assert weights("interrupted") == expected


def test_udpipe_goes_on_from_its_finished_tokenizer(text_model, tmp_path):
    treebank, work = sample_treebank(), tmp_path / "a;b"
    work.mkdir()
    shutil.copy(text_model.parent / "checkpoints" / "tokenizer.udpipe", work)
    (work / "model.udpipe.partial").write_bytes(b"cut off")
    train_udpipe(treebank, treebank, GENERIC, tmp_path, work)
    # The generic tokenizer of the recipe would know no multiword tokens.
    pipeline = load_pipeline(tmp_path, segmenter="udpipe", tagger="udpipe")
    assert forms(pipeline, "Sie wohnt im Dorf.") == [["Sie", "wohnt", "in", "dem", "Dorf", "."]]


def test_a_failure_of_udpipe_names_its_cause(tmp_path):
    (tmp_path / "tokenizer.udpipe").write_bytes(b"damaged")
    with pytest.raises(ArcmillError, match=r"UDPipe's training failed: .*model.*udpipe\.log"):
        train_udpipe(sample_treebank(), sample_treebank(), GENERIC, tmp_path / "out", tmp_path)
    assert not (tmp_path / "model.udpipe").exists()


@pytest.mark.parametrize(
    ("name", "sentences"), [("ud-2.16/en_ewt-ud-test", 82), ("gum/gum-test", 82)]
)
def test_the_shipped_segmenter_keeps_its_floors(name, sentences):
    treebank = read_treebank(shared_data(f"{name}.conllu.gz"))
    found = scores(load_pipeline(locate_model("en"), segmenter="network"), treebank)
    assert found["tokens"] >= 99
    assert found["sentences"] >= sentences
