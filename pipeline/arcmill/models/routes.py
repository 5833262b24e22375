"""Checks the models of a run before it starts, and says which parses each language."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from arcmill.errors import UsageError, require_extra
from arcmill.models.folder import ModelConfig, checksum, damaged
from arcmill.models.locate import locate_model, model_names, pin_model
from arcmill.models.options import AUTO, ParserOptions
from arcmill.network.gpus import for_prediction, has_driver, usable_gpus
from arcmill.text.config import UDPIPE_FILE, check_text_options


def check_model(options: ParserOptions, *, read_files: bool = True) -> ModelConfig:
    return check_folder(locate_model(options.model), options, read_files=read_files)


def gpus_for(options: ParserOptions) -> list[str]:
    """The GPUs of this machine on which a run with these options predicts."""
    if options.device == "auto" and has_driver():
        names = model_names(options).values() if options.by_language else [options.model]
        networks = (ModelConfig.load(locate_model(name)).network for name in names)
        wanted = {for_prediction("auto", network) for network in networks} - {"cpu"}
        return usable_gpus(wanted.pop() if wanted else "cpu")
    return usable_gpus(options.device)


def check_folder(folder: Path, options: ParserOptions, *, read_files: bool = True) -> ModelConfig:
    config = ModelConfig.load(folder)
    engines = config.text.overridden(options)
    reads_own_udpipe = "udpipe" in (engines.segmenter, engines.tagger) and not options.udpipe
    for name, expected in config.checksums.items():
        if name == UDPIPE_FILE and not reads_own_udpipe:
            continue
        if not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
        if read_files and checksum(folder / name) != expected:
            raise damaged(folder, f"{name} is not the file that it was saved with")
    if config.network.tags and engines.tagger != "udpipe":
        raise UsageError(f"the model '{config.name}' reads UDPipe's tags: use --tagger udpipe")
    if config.network.transformer:
        require_extra("transformers", "transformers")
    if config.network.needs_torch:
        extra = "transformers" if config.network.transformer else "train"
        require_extra("torch", extra, f"the model '{config.name}'")
    if options.precision == "float32":
        require_extra("torch", "train", "--precision float32")
    check_text_options(folder, config.text, options)
    return config


# The reason of a reject whose language has no model.
UNSUPPORTED = "unsupported_language"
# A process keeps no more models than this loaded. A dump that mixes more would load each again for
# every shard. Their caches share one allowance, so each adds little more than its weights.
MOST_LOADED = 32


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
