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
# The only shipped model that holds a UDPipe model.
_ENGLISH = "en"
# Whoever gives one of these, and no model, does not mean English alone.
_OF_LANGUAGES = ("model_for", "languages", "language_field")


class ParserOptions(TextOptions, FallbackOptions):
    # A shipped model's name, a folder, an fsspec URL, models:/NAME@ALIAS or AUTO.
    # If it was not given, `model_fields_set` lacks it, whatever stands in for it.
    model: str = _ENGLISH
    # Each is LANGUAGE=MODEL, and goes before a shipped model.
    model_for: tuple[str, ...] = ()
    device: Device = "auto"
    enhanced: bool = False

    @model_validator(mode="before")
    @classmethod
    def _implied_model(cls, values: Any) -> Any:
        """As if it were given, so that it goes before the one model that a corpus remembers."""
        implied = isinstance(values, dict) and values.get("model_for")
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
        if "model" not in self.model_fields_set and self._for_one_model:
            # Assigning would count as giving it.
            self.__dict__["model"] = _ENGLISH
        if self.model_for and self.model != AUTO:
            raise ValueError(f"--model-for needs --model {AUTO}, and the model is {self.model}")
        if self.udpipe and self.by_language:
            raise ValueError("a --udpipe file is for one language: name its model with --model")
        return self

    @property
    def _for_one_model(self) -> bool:
        """A UDPipe model is for one language."""
        with_udpipe = self.udpipe or "udpipe" in (self.segmenter, self.tagger)
        mixed = any(getattr(self, name, None) for name in _OF_LANGUAGES)
        return bool(with_udpipe) and not mixed

    @property
    def by_language(self) -> bool:
        """A model's folder that happens to be called `auto` stays that model, if it is named."""
        named = "model" in self.model_fields_set
        return self.model == AUTO and not (named and Path(AUTO, "config.json").exists())

    @property
    def own_models(self) -> dict[str, str]:
        return {code: model for code, _, model in (text.partition("=") for text in self.model_for)}

    @property
    def expected(self) -> Expected:
        return super().expected.including(*self.own_models)

    def renaming(self, rename: Callable[[str], str]) -> Self:
        """With another name for each model."""
        others = tuple(f"{code}={rename(model)}" for code, model in self.own_models.items())
        names = {"model": AUTO if self.by_language else rename(self.model), "model_for": others}
        changed = {key: value for key, value in names.items() if value != getattr(self, key)}
        return self.model_copy(update=changed)

    def of_one_model(self, model: str) -> Self:
        return self.model_copy(update={"model": model, "model_for": ()})
