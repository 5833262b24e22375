"""Says which model parses each text of a batch: the only one, or that of its language."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import pyarrow as pa

from arcmill.errors import ArcmillError
from arcmill.languages.detection import detect_language
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.models.passages import Texts
from arcmill.models.routes import MOST_LOADED, Route, find_routes, routes_id


class UnsupportedLanguage(UserWarning):
    """A text or a paragraph was not parsed, since its language has no model."""


def warn_of(language: str, what: str) -> None:
    message = f"there is no model for the language {language}: such {what} stay unparsed"
    warnings.warn(message, UnsupportedLanguage, stacklevel=1)


class OneModel:
    def __init__(self, options: ParserOptions) -> None:
        self.options, self._model = options, LoadedModel(options)
        self.model_id, self._language = self._model.model_id, self._model.config.language
        self.expected, self.routes = options.expected.including(self._language), dict[str, Route]()

    def shares(self, texts: Sequence[str]) -> Iterator[tuple[Texts, list[int]]]:
        yield Texts(pa.array(texts, pa.large_string()), self._language or ""), [*range(len(texts))]

    def model_for(self, language: str) -> LoadedModel:
        return self._model


class Router:
    def __init__(self, options: ParserOptions) -> None:
        self.options, self.routes = options, find_routes(options)
        self.model_id, self.expected = routes_id(self.routes), options.expected
        self._loaded = lru_cache(MOST_LOADED)(self._load)

    def shares(self, texts: Sequence[str]) -> Iterator[tuple[Texts, list[int]]]:
        """The texts of each main language that has a model, and their places."""
        places = defaultdict(list)
        for place, text in enumerate(texts):
            places[self.options.counted_as(detect_language(text, self.expected))].append(place)
        for language, own in places.items():
            if language in self.routes:
                yield Texts(pa.array([texts[n] for n in own], pa.large_string()), language), own
            else:
                warn_of(language, "texts")

    def model_for(self, language: str) -> LoadedModel:
        return self._loaded(self.routes[language])

    def _load(self, route: Route) -> LoadedModel:
        model = LoadedModel(self.options.of_one_model(route.name))
        if model.model_id != route.model:
            raise ArcmillError(f"the model {route.name} has changed since the parser was made")
        return model
