"""The model that `--from` names, and the recipe keys that it overrides."""

import shutil
from pathlib import Path

from arcmill.encodings.constituency import encoding_of
from arcmill.models.folder import VOCABULARIES_FILE
from arcmill.models.locate import locate_model
from arcmill.models.options import ParserOptions
from arcmill.models.routes import check_folder
from arcmill.network.vocabularies import Vocabularies
from arcmill.training.recipe import ConstituencyRecipe, GraphRecipe, Recipe, ScheduleRecipe
from arcmill.training.segmenter.recipe import SegmenterRecipe


class StartingModel:
    def __init__(self, name: str) -> None:
        self.folder = locate_model(name)
        self.config = check_folder(self.folder, ParserOptions(model=name))
        self.vocabularies = Vocabularies.load(self.folder / VOCABULARIES_FILE)

    def adapt_recipe(self, recipe: Recipe, *, with_trees: bool) -> Recipe:
        """`recipe` with this model's architecture, and `[fine_tuning]` instead of `[training]`.

        `with_trees` says whether there are bracketed trees to learn from.
        """
        config, tuning = self.config, recipe.fine_tuning
        schedule = {key: getattr(tuning, key) for key in ScheduleRecipe.model_fields}
        roles = [output.role for output in self.vocabularies.outputs]
        dependency = {"tasks": min(roles.count("dependency"), 3), "weight": 1.0}
        tags = {
            # A lemma that was corrected once is meant to be learned.
            "min_lemma_count": 1,
            "strict_lemmas": self.vocabularies.strict_lemmas,
            "train_on": recipe.tags.train_on if config.text.tagger == "udpipe" else "gold",
        }
        phrases = recipe.constituency
        if config.constituency:
            columns = [name for output in self.vocabularies.outputs for name in output.columns]
            tasks = {"tasks": roles.count("constituency"), "encoding": encoding_of(columns)}
            phrases = (
                (phrases or ConstituencyRecipe()).model_copy(update=tasks) if with_trees else None
            )
        graph = recipe.graph
        if config.graph:
            graph = (graph or GraphRecipe()).model_copy(update=config.graph.model_dump())
        # Rules must not overrule what a part learns now, unless the recipe asks for them.
        kept = {"segmenter"} & set(config.text.rules) if not tuning.segmenter else set()
        text = config.text.model_copy(update={"rules": tuple(sorted({*kept, *recipe.text.rules}))})
        if tuning.segmenter:
            text = text.model_copy(update={"segmenter": "network"})
        changes = {
            "language": recipe.language or config.language,
            "network": config.network,
            "encoding": config.encoding,
            "decoding": config.decoding,
            "text": text,
            "dependency": recipe.dependency.model_copy(update=dependency),
            "tags": recipe.tags.model_copy(update=tags),
            "constituency": phrases,
            "graph": graph,
            "training": recipe.training.model_copy(update=schedule),
            "segmenter": (recipe.segmenter or SegmenterRecipe()) if tuning.segmenter else None,
        }
        return recipe.model_copy(update=changes)

    def copy_files(self, folder: Path) -> None:
        """Copy the model's files to `folder`. Parts that are retrained overwrite theirs."""
        for name in self.config.checksums:
            # A model that does not read its UDPipe file may have been stripped of it.
            if (self.folder / name).is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.folder / name, folder / name)
