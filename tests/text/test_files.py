"""UDPipe's tagger, a user's own UDPipe file, and files that are missing or damaged."""

import shutil
import subprocess
import sys

import fsspec
import pyarrow as pa
import pytest
from ufal import udpipe

from arcmill.errors import ArcmillError, UsageError
from arcmill.text.config import TextConfig, check_text_options
from arcmill.text.options import TextOptions
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import parse_treebank
from tests.text.support import ONE_PROCESS, forms, load_pipeline, sample_treebank, segment

pytestmark = ONE_PROCESS


@pytest.fixture
def folder(text_model, tmp_path):
    return shutil.copytree(text_model, tmp_path / "model")


def check(folder, **options):
    check_text_options(folder, TextConfig(segmenter="network"), TextOptions(**options))


def test_words_and_tags_are_those_of_udpipes_own_pipeline(text_model):
    # More words than go into one call of the tagger.
    text = "\n\n".join(sample_treebank().documents * 5)
    model = udpipe.Model.load(str(text_model / "model.udpipe"))
    conllu = udpipe.Pipeline(model, "tokenize", "", "none", "conllu").process(text)
    expected = parse_treebank(conllu, "udpipe", require_trees=False).sentences
    found = segment(load_pipeline(text_model, segmenter="udpipe", tagger="udpipe"), text)
    assert found.word_count > 2000
    for column in ("form", "token", "lemma", "upos", "xpos", "feats"):
        assert found.lists(column) == expected.lists(column)


def test_only_udpipes_tagger_adds_tags(text_model, segmenter, pipeline):
    assert "upos" not in segment(pipeline, "Bees hum.").words
    tagging = load_pipeline(text_model, segmenter=segmenter, tagger="udpipe")
    assert segment(tagging, "Bees hum.").lists("lemma") == [["bee", "hum", "."]]
    assert segment(tagging).words["upos"].type == pa.string()


def test_the_tagger_keeps_its_place_among_awkward_words(text_model):
    given = [["#", "_", "New York", "a\tb", "1-2", "\n", "the", "ferry"], ["Bees"]]
    tagged = load_pipeline(text_model, tagger="udpipe").adopt(Sentences.from_lists(form=given))
    assert len(tagged.words["lemma"]) == 9
    assert tagged.words["lemma"].to_pylist()[-3:] == ["the", "ferry", "bee"]


@pytest.mark.parametrize("remote", [False, True])
def test_a_users_own_file_is_used_for_segmenting(text_model, tmp_path, remote):
    location = f"memory://{tmp_path.name}/own.udpipe" if remote else str(tmp_path / "my é;1.udpipe")
    with fsspec.open(location, "wb") as file:
        file.write((text_model / "model.udpipe").read_bytes())
    check(tmp_path, udpipe=location)
    assert forms(load_pipeline(tmp_path, udpipe=location), "Bees hum.") == [["Bees", "hum", "."]]


def test_a_file_with_no_tagger_is_refused_as_a_tagger(text_model):
    tokenizer = str(text_model.parent / "checkpoints" / "tokenizer.udpipe")
    check(text_model, udpipe=tokenizer)
    with pytest.raises(ArcmillError, match=r"tokenizer\.udpipe has no usable tagger"):
        check(text_model, udpipe=tokenizer, tagger="udpipe")


def test_a_file_that_nothing_would_use_is_wrong_usage(text_model):
    with pytest.raises(UsageError, match="--udpipe has no effect"):
        check(text_model, udpipe="own.udpipe", segmenter="network")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no network segmenter .*use --segmenter udpipe"),
        ({"segmenter": "udpipe"}, "no UDPipe model .*--udpipe FILE"),
        ({"udpipe": "absent.udpipe"}, "absent.udpipe: no such file"),
        ({"udpipe": "memory://absent.udpipe"}, "absent.udpipe: no such file"),
        ({"udpipe": "."}, "not a UDPipe 1 model"),
    ],
)
def test_missing_files(tmp_path, options, message):
    with pytest.raises(ArcmillError, match=message):
        check(tmp_path, **options)


@pytest.mark.parametrize("name", ["model.udpipe", "segmenter.json", "segmenter.safetensors"])
@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[: len(data) // 2], lambda _: b"<html>Not found</html>"],
    ids=["empty", "cut off", "another file"],
)
def test_damaged_files(folder, name, damage):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    pipeline = load_pipeline(folder, segmenter="network", tagger="udpipe")
    with pytest.raises(ArcmillError, match=f"{name} is damaged"):
        segment(pipeline, "Bees hum.")


@pytest.mark.parametrize(
    ("old", "new"),
    [('"format":1', '"format":2'), ('"width":16', '"width":17'), ('[true,"",true,""],', "")],
)
def test_a_config_that_does_not_fit(folder, old, new):
    config = folder / "segmenter.json"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(ArcmillError, match="is damaged, or comes from a newer Arcmill"):
        segment(load_pipeline(folder, segmenter="network"), "Bees hum.")


def test_the_network_segmenter_imports_neither_torch_nor_udpipe(text_model):
    program = """if True:
        import pathlib, sys, pyarrow
        from arcmill.text.pipeline import TextConfig, TextOptions, TextPipeline
        folder, config = pathlib.Path(sys.argv[1]), TextConfig(segmenter="network")
        words = TextPipeline(folder, config, TextOptions()).segment(pyarrow.array(["Bees hum."]))
        print(words.word_count, *{"torch", "ufal"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", program, text_model]).split() == [b"3"]
