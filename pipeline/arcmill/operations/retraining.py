"""A retraining, as its TOML file describes it."""

from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from arcmill.models.options import Device
from arcmill.operations.definitions import (
    NAME,
    Definition,
    Location,
    Strings,
    beside,
    is_url,
    model_beside,
)

Step = Literal["check", "train", "evaluate", "throughput", "register", "promote"]


class Retraining(Definition):
    folder = "retraining"
    dag_prefix = "retrain"
    identifying_keys = "train|corrections|work"

    # The name in MLflow's registry, and of the experiment. The file's name by default.
    model_name: str = Field("", pattern=r"^[\w.-]*$")
    recipe: str = "small"
    set: tuple[str, ...] = ()
    # A model to fine-tune, in place of training from nothing.
    start_from: Location | None = None
    train: Location | None = None
    # A folder of CoNLL-U files that are added to `train`.
    corrections: Location | None = None
    # With none, a tenth of `train` is held out.
    dev: Location | None = None
    test: Location | None = None
    # A local folder for the candidate's data, checkpoints and weights between the steps.
    work: Location
    # Where both models are measured.
    device: Device = "auto"
    min_las: float = Field(50, ge=0, le=100)
    min_words_per_second: float = Field(0, ge=0)
    # The gain in LAS over the champion must be above `min_gain` with this confidence.
    min_gain: float = Field(0, ge=-100, le=100)
    gain_confidence: float = Field(0.95, ge=0.5, le=0.999)
    min_throughput_ratio: float = Field(0.9, ge=0, le=100)
    throughput_words: int = Field(20_000, ge=1, le=10_000_000)
    # The files of the feeds whose rows are parsed again after a promotion.
    reparse: Strings = ()

    @property
    def champion(self) -> str:
        return f"models:/{self.model_name}@champion"

    @property
    def task_ids(self) -> tuple[str, ...]:
        return (*get_args(Step), *(f"reparse_{Path(feed).stem}" for feed in self.reparse))

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if not (self.train or self.corrections):
            raise ValueError("give `train`, `corrections` or both")
        if len(set(self.task_ids)) < len(self.task_ids):
            raise ValueError("reparse: two of the feeds have one name")
        return self

    @field_validator("reparse")
    @classmethod
    def _feed_files(cls, feeds: tuple[str, ...]) -> tuple[str, ...]:
        for feed in feeds:
            if not (feed.lower().endswith(".toml") and NAME.fullmatch(Path(feed).stem)):
                raise ValueError(f"'{feed}' is not a feed's file, such as ../feeds/news.toml")
        return feeds

    @field_validator("work")
    @classmethod
    def _local(cls, work: str) -> str:
        if is_url(work):
            raise ValueError(f"'{work}' is a URL, and training needs a local folder")
        return work

    def anchored(self, file: Path) -> Self:
        paths = {key: getattr(self, key) for key in ("train", "corrections", "dev", "test", "work")}
        if self.recipe.endswith(".toml"):
            paths["recipe"] = self.recipe
        located: dict[str, object] = {
            key: beside(file, path) for key, path in paths.items() if path is not None
        }
        located["model_name"] = self.model_name or file.stem
        located["reparse"] = tuple(beside(file, feed) for feed in self.reparse)
        if self.start_from:
            located["start_from"] = model_beside(file, self.start_from)
        return super().anchored(file).model_copy(update=located)
