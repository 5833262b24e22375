"""Sends each text of a batch to its model: the only one, or that of its language."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from arcmill.errors import ArcmillError
from arcmill.languages.detection import detect_language
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.models.routes import MOST_LOADED, Route, find_routes, routes_id


class UnsupportedLanguage(UserWarning):
    """A text was not parsed, since its language has no model."""


class Share(NamedTuple):
    model: LoadedModel
    # The places of its texts in the batch.
    places: list[int]


class Router:
    def __init__(self, options: ParserOptions) -> None:
        self.options, self._routes = options, find_routes(options)
        self.model_id = routes_id(self._routes)
        self._loaded = lru_cache(MOST_LOADED)(self._load)

    def shares(self, texts: Sequence[str]) -> Iterator[Share]:
        places, expected = defaultdict(list), self.options.expected
        for place, text in enumerate(texts):
            places[self.options.counted_as(detect_language(text, expected))].append(place)
        for language, own in places.items():
            if language in self._routes:
                yield Share(self._loaded(self._routes[language]), own)
            else:
                message = f"there is no model for the language {language}: such texts stay unparsed"
                warnings.warn(message, UnsupportedLanguage, stacklevel=1)

    def _load(self, route: Route) -> LoadedModel:
        model = LoadedModel(self.options.of_one_model(route.name))
        if model.model_id != route.model:
            raise ArcmillError(f"the model {route.name} has changed since the parser was made")
        return model
