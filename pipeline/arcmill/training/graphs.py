"""What graphs in the training data settle of a recipe, and of the data itself."""

from dataclasses import replace

import numpy as np

from arcmill.encodings.graphs.codec import is_annotated
from arcmill.errors import ArcmillError, UsageError
from arcmill.training.data import Data
from arcmill.training.fine_tuning import StartingModel
from arcmill.training.recipe import GraphRecipe, Recipe
from arcmill.trees.graphs.deps import has_deps, read_deps
from arcmill.trees.graphs.reading import has_trees
from arcmill.trees.graphs.spanning import with_spanning_trees


def fit_to_graphs(recipe: Recipe, data: Data, start: StartingModel | None) -> tuple[Recipe, Data]:
    """Data with graphs alone needs no `[graph]` section, and its epoch is chosen by ELAS."""
    if not data.splits:
        return recipe, data
    train, dev = (data.splits[split].sentences for split in ("train", "dev"))
    graph, select = (
        recipe.graph or (None if has_trees(train) else GraphRecipe()),
        recipe.training.select,
    )
    for split, treebank in data.splits.items():
        if not graph and not has_trees(treebank.sentences):
            raise UsageError(f"--{split} has graphs and no trees, so the recipe needs graph = true")
        if graph:
            try:
                read_deps(treebank.sentences)
            except ArcmillError as error:
                raise ArcmillError(f"--{split}: {error}") from None
    if not graph:
        return recipe, data
    if not has_deps(train) and not (start and start.config.graph):
        raise UsageError("the recipe has a [graph] section, but --train has no edges to learn")
    if select in ("las", "uas") and not (has_trees(train) and has_trees(dev)):
        select = "elas"
    if select == "elas" and not has_deps(dev):
        raise UsageError("the epoch is to be chosen by ELAS, but the dev sentences have no edges")

    headless = np.array(train.words["deps"].is_null(), np.bool_) & is_annotated(train)
    if headless.any() or not has_trees(train):
        graph = graph.model_copy(update={"connected": False})
    # A model that is fine-tuned keeps the trees that it gave before.
    if not has_trees(train) and not start:
        spanned = replace(data.splits["train"], sentences=with_spanning_trees(train))
        data = replace(data, splits=data.splits | {"train": spanned})
    training = recipe.training.model_copy(update={"select": select})
    return recipe.model_copy(update={"graph": graph, "training": training}), data
