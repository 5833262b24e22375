"""`arcmill train --from`."""

import json

import numpy as np
import pyarrow as pa
import pytest

from arcmill.errors import UsageError
from arcmill.evaluation import evaluate
from arcmill.models.folder import ModelConfig
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.network.vocabularies import Vocabularies
from arcmill.training.recipe import load_recipe
from arcmill.training.run import train_model
from arcmill.trees.treebank import read_treebank
from tests.support import SAMPLE_TREEBANK, call_arcmill

pytestmark = pytest.mark.xdist_group("recipes")
# A relation, a tag, a lemma's edit and words that no model here has met; and no XPOS.
CORRECTED = """\
1 Skuas skua NOUN _ Number=Plur 2 nsubj _ _
2 forsook forsake VERB _ Tense=Past 0 root _ _
3 Foula Foula ISLE _ _ 2 obj:isle _ SpaceAfter=No
4 . . PUNCT _ _ 2 punct _ _

1 Foula Foula ISLE _ _ 2 nsubj _ _
2 sleeps sleep VERB _ Tense=Pres 0 root _ _

""".replace(" ", "\t")
SHORT = ["training.device=cpu", "fine_tuning.epochs=1"]


@pytest.fixture
def corrected(tmp_path):
    (tmp_path / "corrected.conllu").write_text(CORRECTED)
    return str(tmp_path / "corrected.conllu")


def parsed(model, file):
    parser = LoadedModel(ParserOptions(model=str(model), device="cpu"))
    return evaluate(parser, read_treebank(file), "words").parsed


def tune(model, file, out, *overrides, recipe="small"):
    chosen = load_recipe(recipe, [*SHORT, *overrides])
    return train_model(chosen, train=file, out=out, start_from=str(model))


def test_new_words_and_labels_are_learned_and_the_rest_is_kept(tiny_model, corrected, tmp_path):
    faster = ["--set=training.learning_rate=0.01", "--set=training.min_steps=40"]
    out = tmp_path / "tuned"
    result = call_arcmill(
        "train", "en", "--from", tiny_model, "--train", corrected, "--out", out, *faster
    )
    old, new = ModelConfig.load(tiny_model), ModelConfig.load(out)
    assert f"fine-tuning {old.id}" in result.stderr
    assert "epoch 40/40" in result.stderr
    assert (new.network, new.encoding, new.text) == (old.network, old.encoding, old.text)
    changed = {name for name in new.checksums if new.checksums[name] != old.checksums[name]}
    assert changed == {"network.safetensors", "vocabularies.json"}
    assert json.loads((out / "training.json").read_text())["started_from"] == old.id

    found, gold = parsed(out, corrected), read_treebank(corrected).sentences
    for column in ("upos", "lemma", "head", "deprel"):
        assert found.lists(column) == gold.lists(column)
    before, after = (
        Vocabularies.load(folder / "vocabularies.json") for folder in (tiny_model, out)
    )
    assert "=foula" in set(after.inputs["spelling"]) - set(before.inputs["spelling"])
    assert set(after.lexicon) == {*before.lexicon, "skuas", "forsook", "sleeps"}
    xpos = [parsed(model, SAMPLE_TREEBANK).words["xpos"].to_pylist() for model in (tiny_model, out)]
    assert None not in xpos[1]
    assert np.mean(np.equal(*xpos)) > 0.75


def test_an_extended_network_starts_as_the_old_one(tiny_model, corrected, tmp_path):
    still = ["fine_tuning.min_steps=1", "fine_tuning.learning_rate=1e-12"]
    tune(tiny_model, corrected, tmp_path / "tuned", *still)
    before, after = (parsed(model, SAMPLE_TREEBANK) for model in (tiny_model, tmp_path / "tuned"))
    for column in ("upos", "xpos", "feats", "lemma", "head", "deprel"):
        assert after.lists(column) == before.lists(column)


def test_an_output_without_data_is_held_to_the_old_network(
    tiny_model, corrected, tmp_path, monkeypatch
):
    def agreement(out):
        tune(tiny_model, corrected, out, "training.learning_rate=0.1", "training.min_steps=30")
        tags = [parsed(model, corrected).words["xpos"].to_pylist() for model in (tiny_model, out)]
        return np.mean(np.equal(*tags))

    held = agreement(tmp_path / "held")
    monkeypatch.setattr("arcmill.training.parser.loop.Learner._anchor_targets", lambda *_: {})
    assert held > agreement(tmp_path / "adrift")


def test_rehearsal_keeps_what_the_new_data_does_not_speak_of(corrected, tmp_path):
    before = parsed("en", SAMPLE_TREEBANK).words["deprel"].to_pylist()

    def changed(weight):
        settings = [f"fine_tuning.{key}" for key in ("min_steps=30", "learning_rate=0.001")]
        out = tmp_path / str(weight)
        tune("en", corrected, out, *settings, f"fine_tuning.rehearsal={weight}")
        assert parsed(out, corrected).lists("deprel")[0][2] == "obj:isle"
        return np.sum(
            np.not_equal(before, parsed(out, SAMPLE_TREEBANK).words["deprel"].to_pylist())
        )

    assert changed(4) < changed(0)


def test_the_segmenter_alone_is_trained_anew_when_asked(tiny_model, tmp_path):
    asked = ["fine_tuning.epochs=0", "fine_tuning.segmenter=true", "seed=2"]
    asked += ["segmenter.cutter.epochs=1", "segmenter.sentences.epochs=1"]
    tune(tiny_model, str(SAMPLE_TREEBANK), tmp_path / "tuned", *asked, recipe="tiny")
    old, new = ModelConfig.load(tiny_model), ModelConfig.load(tmp_path / "tuned")
    changed = {name for name in new.checksums if new.checksums[name] != old.checksums.get(name)}
    assert "segmenter.safetensors" in changed
    assert all(name.startswith("segmenter") for name in changed)
    assert (
        LoadedModel(ParserOptions(model=str(tmp_path / "tuned"))).parse(pa.array(["Go"])).word_count
    )


def test_a_recipes_own_schedule_never_reaches_a_fine_tuning():
    assert load_recipe("small").fine_tuning == load_recipe("bert").fine_tuning
    assert load_recipe("small", ["training.epochs=3"]).fine_tuning.epochs == 3
    assert (
        load_recipe("small", ["fine_tuning.epochs=2", "training.epochs=3"]).fine_tuning.epochs == 2
    )


def test_training_without_a_treebank_needs_a_model_and_entities(tiny_model, tmp_path):
    with pytest.raises(UsageError, match="both --from and --train-entities"):
        train_model(load_recipe("tiny"), out=tmp_path / "model", start_from=str(tiny_model))
