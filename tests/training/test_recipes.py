"""Every shipped recipe and every encoding trains, and each output can learn."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.run import commands as run
from arcmill.corpus.upkeep.verify import verify
from arcmill.encodings.codec import Codec
from arcmill.encodings.config import encoding_names
from arcmill.errors import UsageError
from arcmill.models.folder import ModelConfig
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.network.torch.inference import TorchInference
from arcmill.network.vocabularies import Vocabularies
from arcmill.training.auxiliary import load_auxiliary
from arcmill.training.data import with_trees
from arcmill.training.parser.datasets import NO_TARGET, Dataset, Examples
from arcmill.training.parser.initialization import new_network
from arcmill.training.parser.loop import Learner
from arcmill.training.recipe import load_recipe, shipped_recipes
from arcmill.training.run import train_model
from arcmill.training.targets import choose_outputs, label_words, loss_weights
from arcmill.trees.treebank import read_treebank
from benchmarks.faults import read_rows
from benchmarks.inline_pool import InlinePool
from tests.corpus.support import SAMPLE
from tests.recipes import sample_trees, shrunk, write_trees
from tests.support import SAMPLE_TREEBANK

pytestmark = pytest.mark.xdist_group("recipes")
TREES = str(SAMPLE_TREEBANK.with_suffix(".ptb"))


@pytest.fixture
def gaze(tmp_path):
    """Overrides that give all twelve features, for the words of the sample's first sentences."""
    rows = [
        f"{number},{word},{len(word) % 3},{len(word) * 50},{len(word) * 20},{len(word) * 30}\n"
        for number, words in enumerate(sample_trees(20).lists("form"))
        for word in words
        if word not in ',"'
    ]
    (tmp_path / "gaze.csv").write_text("sentence_id,word,nFix,TRT,FFD,GD\n" + "".join(rows))
    groups = "['basic', 'early', 'late', 'context']"
    return [f"auxiliary.file={tmp_path / 'gaze.csv'}", f"auxiliary.features={groups}"]


def train_and_parse(recipe, folder, checkpoints, monkeypatch):
    monkeypatch.setattr("arcmill.corpus.run.driver.open_pool", InlinePool)
    sample, model = str(SAMPLE_TREEBANK), folder / "model"
    trees = {"train": TREES, "dev": TREES} if recipe.constituency else None
    train_model(recipe, train=sample, dev=sample, trees=trees, out=model, checkpoints=checkpoints)
    run.parse([str(SAMPLE)], str(folder / "corpus"), ParseOptions(model=str(model)))
    assert verify(open_folder(folder / "corpus"))[1] == []
    return read_rows(str(folder / "corpus"))


def stored(folder):
    """The model's configuration, and how many outputs it has of each role."""
    outputs = Vocabularies.load(folder / "vocabularies.json").outputs
    return ModelConfig.load(folder), Counter(output.role for output in outputs)


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_shipped_recipe_trains_and_parses(
    name, tmp_path, transformer, gaze, checkpoints, monkeypatch
):
    recipe = shrunk(name, transformer, *(gaze if name.startswith("gaze") else []))
    rows = train_and_parse(recipe, tmp_path, checkpoints, monkeypatch)
    config, tasks = stored(tmp_path / "model")
    assert (config.name, config.network, config.text) == (name, recipe.network, recipe.text)
    assert (config.encoding, config.decoding) == (recipe.encoding, recipe.decoding)
    assert tasks["constituency"] == (recipe.constituency.tasks if recipe.constituency else 0)
    assert tasks["auxiliary"] == (12 if recipe.auxiliary else 0)
    for column in ("upos", "deprel"):
        known = {*sample_trees().words[column].to_pylist(), "dep"}
        assert {arc[column] for arc in rows["arcs"]} <= known
    assert all(arc["lemma"] for arc in rows["arcs"])
    assert sum(arc["deprel"] == "root" for arc in rows["arcs"]) == len(rows["sentences"]) > 0
    assert {bool(row["tree"]) for row in rows["sentences"]} == {bool(recipe.constituency)}


@pytest.mark.parametrize(("number", "encoding"), list(enumerate(encoding_names())))
def test_an_encoding_is_one_key_away(number, encoding, tmp_path, checkpoints, monkeypatch):
    # Each number of tasks, with and without lifting, comes up several times.
    variety = [f"dependency.tasks={1 + number % 3}", f"encoding.lift={str(number % 2 > 0).lower()}"]
    variety += ["training.epochs=1", "training.min_steps=60", "training.batch_words=500"]
    recipe = shrunk("tiny", None, f"encoding.name={encoding}", *variety)
    # No arcs cross in these, so every encoding can express them.
    sample = write_trees(tmp_path / "five.conllu", sample_trees(5))
    judged = {"las": 0.0}
    monkeypatch.setattr("arcmill.training.parser.train._dev_scores", lambda *_: judged)
    figures = train_model(recipe, train=sample, out=tmp_path / "model", checkpoints=checkpoints)
    config, tasks = stored(tmp_path / "model")
    assert (config.encoding.name, config.encoding.lift) == (encoding, number % 2 > 0)
    assert tasks["dependency"] == [1, 2, 1 + len(Codec(config.encoding).parts)][number % 3]
    # The trees come back only if labels, outputs, search and decoding all fit together.
    assert figures["dev_las_gold_words"] > 95


@pytest.mark.parametrize(
    "name", ["en", "bert", "bilstm", "s-s-constituency", "d-mtl", "gaze-parallel"]
)
def test_each_output_can_fit_a_handful_of_sentences(name, tmp_path, transformer, gaze):
    faster = ["training.optimizer=adamw", "training.learning_rate=0.03", "training.averaging=0"]
    faster += ["training.transformer_learning_rate=0.01", "tags.min_lemma_count=1"]
    faster += ["network.boundaries=false", *(gaze if name.startswith("gaze") else [])]
    recipe = shrunk(name, transformer, *faster)
    treebank = with_trees(read_treebank(SAMPLE_TREEBANK), TREES).take(range(4))
    labelled, auxiliary = label_words(treebank.sentences, recipe), None
    if recipe.auxiliary:
        auxiliary = load_auxiliary(recipe.auxiliary, treebank)
        tasks = recipe.auxiliary.tasks.values()
        assert len(tasks) == 12
        labelled = labelled.with_words(**{task: auxiliary.words[task] for task in tasks})
    outputs = choose_outputs(labelled, auxiliary, recipe)
    examples = Examples([Dataset(labelled)], outputs, recipe.network)
    network = new_network(recipe.network, examples.sentences, outputs, tmp_path)
    learner = Learner(network, recipe.training, loss_weights(recipe), steps=200)
    for step in range(200):
        learner.learn(examples, np.arange(4), step, epoch=0)

    found = TorchInference(network, 64)(labelled, {output.role for output in outputs})
    for output in outputs:
        # An output of weight 0 only reads what the others have taught the encoder.
        if loss_weights(recipe)[output.role]:
            best = found[output.name]
            if best.ndim == 2:
                best = best[:, 0] if output.name == "lemma" else best.argmax(axis=1)
            targets = examples.targets[output.name]
            assert (best == targets)[targets != NO_TARGET].all(), output.name


def test_a_transformer_model_needs_nothing_of_its_source(tmp_path, checkpoints, monkeypatch):
    import shutil

    from tests.recipes import make_transformer

    source = make_transformer(tmp_path / "source")
    train_and_parse(shrunk("accurate", source), tmp_path, checkpoints, monkeypatch)
    shutil.rmtree(source)
    parsed = LoadedModel(ParserOptions(model=str(tmp_path / "model"))).parse(
        pa.array(["Bees hum."])
    )
    assert parsed.word_count == 3


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("network.encoder.layres=2", "unknown key 'network.encoder.layres'"),
        ("encoding.name=5bit", "encoding.name: no encoding '5bit'"),
        ("network.tags=true", "network.tags needs text.tagger = 'udpipe'"),
        ("training.select=f1", r"training.select = 'f1' needs a \[constituency\]"),
        ("network.spelling=false", "network: it needs at least one of"),
        ("training.epochs", "write key=value"),
    ],
)
def test_a_wrong_recipe_is_refused_by_its_key(override, message):
    with pytest.raises(UsageError, match=message):
        load_recipe("tiny", [override])


def test_a_recipe_survives_being_written_out():
    for name in shipped_recipes():
        recipe = load_recipe(name)
        assert type(recipe).checked(recipe.model_dump(mode="json"), name) == recipe
