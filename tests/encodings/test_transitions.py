"""The general mapping from transition systems to labels."""

import os

import numpy as np
import pytest

from arcmill.arrays import kernel, offsets_of
from arcmill.encodings import config
from arcmill.encodings.base import NO_HEAD
from arcmill.encodings.labels import Labels
from arcmill.encodings.transitions.dependency import HEAD, initial_states
from arcmill.encodings.transitions.system import (
    FIRST_FREE_COLUMN,
    LENGTH,
    READ,
    Tables,
    Transition,
    TransitionSystem,
)
from tests.encodings import oracles
from tests.encodings.oracles import codec_of, labelled, sentences_of
from tests.support import ROOT, SAMPLE_TREEBANK, run_arcmill

# Table 2 of Gómez-Rodríguez, Strzyz and Vilares (2020): the read transitions and the offset k.
SYSTEMS = {
    "arc-standard": ({"SH"}, 0),
    "arc-eager": ({"SH", "RA"}, 1),
    "arc-hybrid": ({"SH"}, 1),
    "covington": ({"SH"}, 0),
    "attardi": ({"SH"}, 0),
    "arc-swift": ({"SH", "RA"}, 1),
    "planar": ({"SH"}, 1),
}


@pytest.fixture(autouse=True)
def planar_is_registered(monkeypatch):
    monkeypatch.setattr(config, "installed", lambda _: {"planar": "tests.encodings.planar:Planar"})


def test_every_system_is_listed():
    names = config.encoding_names()
    assert {name for name in names if hasattr(codec_of(name).encoding, "system")} == set(SYSTEMS)


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_computation_has_one_read_transition_for_each_word_and_starts_with_one(name):
    codec, trees = codec_of(name), sentences_of(oracles.all_trees(5))
    reads = SYSTEMS[name][0]
    assert {t.name for t in codec.encoding.system.transitions if t.reads} == reads
    for labels in labelled(codec, trees).lists("label"):
        steps = [step.partition("[")[0] for step in "-".join(labels).split("-")]
        assert steps[0] in reads
        assert sum(step in reads for step in steps) == 5


@pytest.mark.parametrize("name", SYSTEMS)
def test_after_i_reads_the_arcs_reach_word_i_plus_k_and_no_further(name):
    """Run each computation's first labels in a sentence that is known to go on."""
    codec, trees = codec_of(name), oracles.all_trees(4)
    system, reach = codec.encoding.system, []
    for labels in {tuple(row) for row in labelled(codec, sentences_of(trees)).lists("label")}:
        state = initial_states(np.array([0, 4])).rows
        state[0, LENGTH] = 4
        for read, label in enumerate(labels, 1):
            symbols = system.parse(label)
            for transition, argument in zip(symbols[::2], symbols[1::2], strict=True):
                assert system.allowed(state, transition, argument)
                system.apply(state, transition, argument)
                state[0, READ] = read
            heads = enumerate(state[:, HEAD])
            reach += [max(word, head) - read for word, head in heads if head != NO_HEAD]
    assert max(reach) == SYSTEMS[name][1]


def test_a_system_from_outside_gets_labels_a_decoder_and_repair():
    codec = codec_of("planar")
    trees = [tree for tree in oracles.all_trees(5) if oracles.is_projective(tree)]
    labels = labelled(codec, sentences_of(trees))
    assert codec.decode(labels).lists("head") == trees
    assert labelled(codec, sentences_of([[2, 0, 2]])).lists("label") == [
        ["SH-LA-RE", "SH-RA-RE", "SH-RE"]
    ]
    shuffled = labels.words["label"].take(np.random.default_rng(0).permutation(labels.word_count))
    assert all(map(oracles.is_tree, codec.decode(labels.with_words(label=shuffled)).lists("head")))


def test_an_entry_point_cannot_replace_a_built_in_encoding(monkeypatch):
    monkeypatch.setattr(config, "installed", lambda _: {"4bit": "tests.encodings.planar:Planar"})
    assert type(config.load_encoding("4bit")).__name__ == "FourBit"


def test_an_entry_point_brings_a_system_to_the_commands(tmp_path):
    metadata = tmp_path / "planar-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: planar\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[arcmill.encodings]\nplanar = tests.encodings.planar:Planar\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    result = run_arcmill("encode", SAMPLE_TREEBANK, "--encoding", "planar", env=environment)
    assert "\tSH-LA-RE" in result.stdout


# A chunker, which builds no tree: a row's one cell says whether a chunk ends with that word.
SHIFT, CLOSE, ENDS = 0, 1, FIRST_FREE_COLUMN


@kernel
def chunk_allowed(state, transition, argument):
    return transition == SHIFT or state[state[0, READ], ENDS] == 0


@kernel
def chunk_apply(state, transition, argument):
    if transition == CLOSE:
        state[state[0, READ], ENDS] = argument


@kernel
def chunk_oracle(state, gold):
    kind = np.int64(gold[state[0, READ], 0])
    return (CLOSE, kind) if kind != state[state[0, READ], ENDS] else (SHIFT, 0)


def test_the_mapping_needs_nothing_of_dependency_trees():
    transitions = Transition("SH", reads=True), Transition("CLOSE", takes_argument=True)
    system = TransitionSystem(transitions, chunk_allowed, chunk_apply, chunk_oracle)
    offsets, rows = offsets_of(np.array([4])), offsets_of(np.array([5]))
    gold = np.array([[0], [0], [7], [0], [2]], np.int32)
    labels = system.label(offsets, Tables(np.zeros((5, 3), np.int32), rows), Tables(gold, rows))
    assert labels.to_arrow().to_pylist() == ["SH", "SH-CLOSE[7]", "SH", "SH-CLOSE[2]"]
    states = Tables(np.zeros((5, 3), np.int32), rows)
    names = ["SH-CLOSE[1]-CLOSE[3]", "nonsense", "SH", "SH-CLOSE[2]"]
    system.run(offsets, states, Labels(np.arange(4, dtype=np.int32), names))
    assert states.rows[1:, ENDS].tolist() == [1, 0, 0, 2]
