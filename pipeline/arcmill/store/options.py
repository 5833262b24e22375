"""Everything that says which parser to load. Imports nothing heavy."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from arcmill.languages.options import Expected, FallbackOptions, checked_code
from arcmill.text.options import TextOptions

Device = Literal["auto", "cpu", "cuda"]

# In the place of a model's name: the model of each document's language.
AUTO = "auto"
# Whoever gives one of these, and no model, does not mean English alone.
_IMPLY_AUTO = ("model_for", "languages", "language_field")


class ParserOptions(TextOptions, FallbackOptions):
    # A shipped model's name, a folder, an fsspec URL, models:/NAME@ALIAS or AUTO.
    model: str = "en"
    # Each is LANGUAGE=MODEL, and goes before a shipped model.
    model_for: tuple[str, ...] = ()
    device: Device = "auto"
    enhanced: bool = False

    @model_validator(mode="before")
    @classmethod
    def _implied_model(cls, values: Any) -> Any:
        implied = isinstance(values, dict) and any(map(values.get, _IMPLY_AUTO))
        return {"model": AUTO, **values} if implied else values

    @field_validator("model_for", mode="before")
    @classmethod
    def _from_a_table(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return [f"{language}={model}" for language, model in value.items()]
        return [value] if isinstance(value, str) else value

    @field_validator("model_for")
    @classmethod
    def _one_a_language(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        models: dict[str, str] = {}
        for text in given:
            label, _, model = text.partition("=")
            if not model:
                raise ValueError(f"'{text}' is not LANGUAGE=MODEL, such as pl=trained/pl")
            if models.setdefault(code := checked_code(label), model) != model:
                raise ValueError(f"'{code}' is given two models")
        return tuple(f"{code}={model}" for code, model in sorted(models.items()))

    @model_validator(mode="after")
    def _fit_the_model(self) -> Self:
        if self.model_for and self.model != AUTO:
            raise ValueError(f"--model-for needs --model {AUTO}, and the model is {self.model}")
        if self.udpipe and self.by_language:
            raise ValueError("a --udpipe file is for one language: name its model with --model")
        return self

    @property
    def by_language(self) -> bool:
        """A model's folder that happens to be called `auto` stays that model."""
        return self.model == AUTO and not Path(AUTO, "config.json").exists()

    @property
    def own_models(self) -> dict[str, str]:
        return {code: model for code, _, model in (text.partition("=") for text in self.model_for)}

    @property
    def expected(self) -> Expected:
        return super().expected.including(*self.own_models)

    def renaming(self, rename: Callable[[str], str]) -> Self:
        """With another name for each model."""
        others = tuple(f"{code}={rename(model)}" for code, model in self.own_models.items())
        names = {"model": AUTO if self.by_language else rename(self.model)}
        return self.model_copy(update=names | ({"model_for": others} if others else {}))

    def of_one_model(self, model: str) -> Self:
        return self.model_copy(update={"model": model, "model_for": ()})
