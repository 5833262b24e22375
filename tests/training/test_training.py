"""`arcmill train` and `arcmill evaluate`."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from safetensors.numpy import load_file

from arcmill.errors import ArcmillError
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.network.vocabularies import Vocabularies
from arcmill.training.parser import loop
from arcmill.training.parser.loop import Learner
from arcmill.training.recipe import load_recipe
from arcmill.training.run import train_model
from arcmill.training.tracking import TrainingProgress
from tests.corpus.support import SAMPLE
from tests.recipes import BARE
from tests.support import ROOT, SAMPLE_TREEBANK, call_arcmill

# Only on a CPU does a seed decide every bit of a model.
QUICK = [*BARE, "udpipe.tagger=false", "training.epochs=3", "training.device=cpu"]


def train(out, *overrides, file=SAMPLE_TREEBANK):
    return train_model(load_recipe("tiny", [*QUICK, *overrides]), train=str(file), out=out)


def test_a_seed_decides_the_model(tmp_path):
    ids = [train(tmp_path / str(n), f"seed={seed}")["model"] for n, seed in enumerate([1, 1, 2])]
    assert ids[0] == ids[1] != ids[2]


def test_an_interrupted_training_goes_on_to_the_same_model(tmp_path, monkeypatch):
    expected = train(tmp_path / "whole", "training.averaging=0.3")["model"]
    steps, learn = [], Learner.learn

    def interrupted(self, examples, batch, step, epoch):
        if step == 8 and step not in steps:
            steps.append(step)
            raise KeyboardInterrupt
        steps.append(step)
        return learn(self, examples, batch, step, epoch)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_CHECKPOINT_SHARE", float("inf"))
    monkeypatch.setattr(Learner, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "model", "training.averaging=0.3")
    assert not (tmp_path / "model" / "config.json").exists()
    assert train(tmp_path / "model", "training.averaging=0.3")["model"] == expected
    assert steps.count(7) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "whole"]


def test_training_stops_early_and_keeps_the_best_epoch(tmp_path, monkeypatch):
    scores, weights = iter([10, 30, 20, 29, 99]), []

    def judge(network, *_):
        weights.append(network.lexers["spelling"].table.detach().half().cpu().numpy())
        return {"las": next(scores)}

    monkeypatch.setattr("arcmill.training.parser.train._dev_scores", judge)
    figures = train(tmp_path / "model", "training.epochs=10", "training.patience=0.2")
    assert (figures["best_epoch"], len(weights)) == (2, 4)
    saved = load_file(tmp_path / "model" / "network.safetensors")["lexers.spelling.table"]
    assert [np.array_equal(saved, table) for table in weights] == [False, True, False, False]


def test_a_treebank_with_no_dev_text_lemmas_or_xpos_gives_a_whole_model(tmp_path):
    lines = SAMPLE_TREEBANK.read_text("utf-8").split("\n")
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    bare = ["\t".join([*r[:2], "_", r[3], "_", *r[5:8]]) if r[1:] else "" for r in rows]
    (tmp_path / "bare.conll").write_text("\n".join(bare).rstrip(), "utf-8")
    recipe = load_recipe("tiny", ["text.segmenter=network"])
    figures = train_model(recipe, train=str(tmp_path / "bare.conll"), out=tmp_path / "model")
    parsed = LoadedModel(ParserOptions(model=str(tmp_path / "model"))).parse(
        pa.array(["Bees hum ."])
    )
    assert parsed.words["lemma"].null_count == parsed.words["xpos"].null_count == 3
    assert parsed.words["upos"].null_count == 0
    assert not {"dev_xpos", "dev_lemmas"} & figures.keys()
    scored = call_arcmill("evaluate", tmp_path / "bare.conll", "--model", tmp_path / "model")
    measures = {line.split()[0] for line in scored.stdout.splitlines() if line}
    assert measures & {"upos", "xpos", "feats", "lemmas", "las"} == {"upos", "feats", "las"}
    assert "dev, taken from the training file" in (tmp_path / "model" / "README.md").read_text()


def test_word_vectors_start_the_table_and_bring_unseen_words(tmp_path):
    (tmp_path / "words.vec").write_bytes(b"\xef\xbb\xbf2 3\r\nthe 1 2 3 \r\nzebra 0.5 0.25 -1 \r\n")
    words = [f"network.words.vectors={tmp_path / 'words.vec'}", "training.weight_decay=0"]
    train(tmp_path / "model", *words, "network.words.size=3")
    entries = Vocabularies.load(tmp_path / "model" / "vocabularies.json").inputs["words"]
    table = load_file(tmp_path / "model" / "network.safetensors")["lexers.words.table"]
    assert table[1 + entries.index("zebra")].tolist() == [0.5, 0.25, -1]
    with pytest.raises(ArcmillError, match=r"line 2 has 3 numbers, and network\.words\.size is 4"):
        train(tmp_path / "other", *words, "network.words.size=4")


def test_a_student_learns_the_words_of_its_teachers_corpus(tmp_path, tiny_model):
    def entries(name, *overrides):
        train(tmp_path / name, "network.spelling.min_count=1", *overrides)
        return set(Vocabularies.load(tmp_path / name / "vocabularies.json").inputs["spelling"])

    taught = entries(
        "student", f"distillation.teacher={tiny_model}", f"distillation.corpus={SAMPLE}"
    )
    learned = {entry[1:] for entry in taught - entries("alone") if entry.startswith("=")}
    assert len(learned & set(re.findall("[a-z]+", SAMPLE.read_text("utf-8").lower()))) > 100


def test_the_commands_agree_on_the_scores(tmp_path):
    files = [f"--{split}={SAMPLE_TREEBANK}" for split in ("train", "dev")]
    settings = [f"--set={override}" for override in QUICK]
    result = call_arcmill("train", "tiny", *files, *settings, "--out", tmp_path / "m", "--json")
    trained = json.loads(result.stdout)
    assert "epoch 3/3" in result.stderr
    for flags, key in (([], "dev_las"), (["--gold-words"], "dev_las_gold_words")):
        result = call_arcmill(
            "evaluate", SAMPLE_TREEBANK, "--model", tmp_path / "m", "--device=cpu", *flags, "--json"
        )
        figures = json.loads(result.stdout)
        assert figures["las"]["f1"] == pytest.approx(trained[key], abs=0.01)
        assert sum(band["share"] for band in figures["by_confidence"]) == pytest.approx(
            100, abs=0.1
        )


def test_a_sweep_ends_in_a_table_and_a_plot_and_trains_nothing_twice(tmp_path):
    arguments = ["sweep", "tiny", f"--train={SAMPLE_TREEBANK}", f"--out={tmp_path}", "--json"]
    arguments += [f"--set={override}" for override in QUICK]
    first = json.loads(call_arcmill(*arguments, "--grid=training.epochs=1").stdout)
    wider = call_arcmill(*arguments, "--grid=training.epochs=1,30")
    assert "1 of 2 runs to train" in wider.stderr
    short, long = json.loads(wider.stdout)["points"]
    assert short == first["points"][0]
    assert long["mean"]["dev_las"] > short["mean"]["dev_las"]
    assert "epochs=30" in json.loads(wider.stdout)["front"]
    assert "epochs=30" in (tmp_path / "results.md").read_text("utf-8").splitlines()[2]
    assert "<svg" in (tmp_path / "pareto.svg").read_text("utf-8")
    refused = call_arcmill(*arguments, "--grid=training.epoch=1,2", status=2)
    assert "unknown key 'training.epoch'" in refused.stderr


def test_checkpoints_are_reused_unless_what_they_depend_on_changes(tmp_path):
    def parts(*overrides, words="words"):
        keys = ["udpipe=false", "text.segmenter=network", "training.epochs=1", *overrides]
        keys += ["segmenter.cutter.epochs=1", "segmenter.sentences.epochs=1"]
        keys += [f"{section}.words=['{tmp_path / words}']" for section in ("segmenter", "lexicon")]
        files = {"train": str(SAMPLE_TREEBANK), "out": tmp_path / "model"}
        train_model(load_recipe("tiny", keys), **files, checkpoints=tmp_path / "work")
        return {path for path in (tmp_path / "work").glob("*/*") if path.name != "lock"}

    (tmp_path / "words").write_text("ferry\nferries\n")
    shutil.copyfile(tmp_path / "words", tmp_path / "moved")
    first = parts()
    assert len(first) == 3
    assert parts("language=en", "fine_tuning.rehearsal=1", words="moved") == first
    (tmp_path / "words").write_text("gull\n")
    new = parts() - first
    assert sorted(path.parent.name.split("-")[0] for path in new) == ["lexicon", "segmenter"]


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_training_without_torch_names_the_extra_before_any_work(command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    arguments = ["tiny", "--train", SAMPLE_TREEBANK, "--out", tmp_path / "out"]
    assert "[train]" in call_arcmill(command, *arguments, status=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_scoring_and_encoding_import_no_torch(tiny_model):
    program = f"""if True:
        import sys
        import arcmill.training.sweep.plan, arcmill.training.ud_download
        from tests.support import SAMPLE_TREEBANK, call_arcmill
        call_arcmill("evaluate", SAMPLE_TREEBANK, "--model={tiny_model}", "--device=cpu")
        call_arcmill("encode", SAMPLE_TREEBANK)
        call_arcmill("models")
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_an_empty_treebank_is_named_before_any_work(tmp_path):
    (empty := tmp_path / "empty.conllu").write_text("# a comment\n")
    with pytest.raises(ArcmillError, match=r"empty\.conllu holds no sentences"):
        train(tmp_path / "model", f"mixture.treebanks=[{{file='{empty}'}}]")
    assert list(tmp_path.iterdir()) == [empty]
    for command in ("evaluate", "analyze"):
        assert f"{empty} holds no sentences" in call_arcmill(command, empty, status=1).stderr


@pytest.mark.parametrize(("native", "tolerance"), [(False, 1e-3), (True, 0.05)])
def test_bfloat16_learns_what_float32_does(tmp_path, monkeypatch, native, tolerance):
    """Without the instructions only its filler sentence remains, which must teach nothing."""
    monkeypatch.setattr("arcmill.network.torch.devices.has_native_bf16", lambda: native)
    settings = ["network.encoder={kind='scan', layers=1, width=32, hidden=16}"]
    settings += ["network.dropout=0", "network.word_dropout=0"]
    losses = []
    monkeypatch.setattr(TrainingProgress, "epoch", lambda *given: losses.append(given[-1]["loss"]))
    for choice in ("false", "true"):
        train(tmp_path / choice, *settings, f"training.bfloat16={choice}")
    assert len(losses) == 6 and losses[5] < losses[3]
    assert losses[3:] == pytest.approx(losses[:3], rel=tolerance)
