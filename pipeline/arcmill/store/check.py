"""Find out in a moment, before any work starts, whether a model can do what is asked of it."""

from pathlib import Path

from arcmill.errors import UsageError, require_extra
from arcmill.network.gpus import for_prediction, has_driver, usable_gpus
from arcmill.store.folder import ModelConfig, checksum, damaged
from arcmill.store.locate import locate_model, model_names
from arcmill.store.options import ParserOptions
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
