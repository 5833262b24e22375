"""Which model parses each language, under `--model auto`."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from arcmill.errors import UsageError
from arcmill.store.check import check_model
from arcmill.store.locate import model_names, pin_model
from arcmill.store.options import AUTO, ParserOptions

# The reason of a reject whose language has no model.
UNSUPPORTED = "unsupported_language"
# A process keeps no more models than this loaded. With fewer than are shipped, a dump that mixes
# them all would load each again for every shard.
MOST_LOADED = 16


class Route(NamedTuple):
    # Its pinned name, and its id.
    name: str
    model: str


def find_routes(options: ParserOptions) -> dict[str, Route]:
    """Checks every model, so that none fails in the middle of a run.

    Most runs need few of the shipped ones, so their files are read only when they are loaded.
    """
    routes, likely = {}, {options.fallback_language, *options.own_models}
    for language, name in model_names(options).items():
        config = check_model(options.of_one_model(name), read_files=language in likely)
        routes[language] = Route(pin_model(name), config.id)
    if options.fallback_language not in routes:
        raise UsageError(
            f"--fallback-language {options.fallback_language} has no model: "
            f"add one with --model-for, or choose one of {', '.join(routes)}"
        )
    return routes


def routes_id(routes: Mapping[str, Route]) -> str:
    """Stands for all of them, as a model's id does for one."""
    models = " ".join(f"{language}={route.model}" for language, route in sorted(routes.items()))
    return f"{AUTO}-{hashlib.sha256(models.encode()).hexdigest()[:12]}"
