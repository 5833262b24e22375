"""More treebanks, and a teacher's CoNLL-U, beside the one that a model is trained on."""

from unittest.mock import Mock

import numpy as np
import pytest

from arcmill.training.data import load_data
from arcmill.training.parser.datasets import NO_TARGET, Examples, gather_datasets
from arcmill.training.recipe import load_recipe

OWN = "1 Gulls gull NOUN _ Number=Plur 2 nsubj _ _\n2 cry cry VERB _ _ 0 root _ _\n\n"
OTHER = "1 Hör hören VERB _ Mood=Imp 0 root _ _\n2 zu zu ADP _ _ 1 compound:prt _ _\n\n"


def gathered(folder, *overrides):
    for name, text in (("own", OWN), ("other", OTHER * 50)):
        (folder / f"{name}.conllu").write_text(text.replace(" ", "\t"), "utf-8")
    other = (folder / "other.conllu").as_posix()
    recipe = load_recipe("tiny", [each.replace("OTHER", other) for each in overrides])
    data = load_data(recipe, {"train": str(folder / "own.conllu")}, {})
    datasets, outputs, _ = gather_datasets(
        recipe, data, data.splits["train"].sentences, folder, Mock()
    )
    labels = {output.name: {label for (label,) in output.labels} for output in outputs[1:]}
    return recipe, labels, Examples(datasets, outputs, recipe.network)


def test_a_mixed_in_treebank_adds_labels_but_for_the_columns_that_it_goes_without(tmp_path):
    mixed = "mixture.treebanks=[{file='OTHER', words_per_epoch=20, without=['feats']}]"
    recipe, labels, examples = gathered(tmp_path, mixed)
    assert labels["deprel"] == {"nsubj", "root", "compound:prt"}
    assert labels["feats"] == {"Number=Plur", None}
    assert (examples.targets["feats"][2:] == NO_TARGET).all()
    assert (examples.targets["upos"] != NO_TARGET).all()
    epochs = [np.concatenate(examples.batches(recipe.training, 1, epoch)) for epoch in range(5)]
    assert {len(epoch) for epoch in epochs} == {11}
    assert len(np.unique(epochs)) == 51


@pytest.mark.parametrize(("floor", "new"), [(None, False), (50, True), (51, False)])
def test_a_teachers_label_is_new_only_if_it_is_common_enough(tmp_path, floor, new):
    settings = [f"distillation.new_labels_from={floor}"] if floor else []
    _, labels, examples = gathered(tmp_path, "distillation.corpus=OTHER", *settings)
    assert len(examples.sentences) == 51
    assert ("compound:prt" in labels["deprel"]) == new
