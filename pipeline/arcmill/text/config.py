"""Which segmenter and tagger a run uses, and where their files are. Imports nothing heavy."""

from pathlib import Path
from typing import Literal

from arcmill.errors import ArcmillError, UsageError
from arcmill.settings import Settings
from arcmill.text.options import Engine, TextOptions

UDPIPE_FILE = "model.udpipe"
SEGMENTER_CONFIG = "segmenter.json"
SEGMENTER_WEIGHTS = "segmenter.safetensors"


class TextConfig(Settings):
    """A model's own choice of segmenter and tagger."""

    segmenter: Engine = "udpipe"
    tagger: Engine = "network"
    # Which parts are corrected by rules. `values` are dates and amounts.
    rules: tuple[Literal["segmenter", "lemmas", "values"], ...] = ()

    def overridden(self, options: TextOptions) -> "TextConfig":
        """The engines that a run with these options uses."""
        # Whoever names a UDPipe file means it to be used.
        default = "udpipe" if options.udpipe else self.segmenter
        return TextConfig(
            segmenter=options.segmenter or default, tagger=options.tagger or self.tagger
        )


def udpipe_location(folder: Path, options: TextOptions) -> str:
    return options.udpipe or str(folder / UDPIPE_FILE)


def check_text_options(folder: Path, config: TextConfig, options: TextOptions) -> None:
    """Raise if the model in `folder` lacks a part that `options` need."""
    engines = config.overridden(options)
    if engines.segmenter == "network":
        for name in (SEGMENTER_CONFIG, SEGMENTER_WEIGHTS):
            if not (folder / name).is_file():
                raise ArcmillError(
                    f"the model in {folder} has no network segmenter ({name} is missing): "
                    "use --segmenter udpipe"
                )
    if "udpipe" not in (engines.segmenter, engines.tagger):
        if options.udpipe:
            raise UsageError("--udpipe has no effect without --segmenter udpipe or --tagger udpipe")
        return
    if not options.udpipe and not (folder / UDPIPE_FILE).is_file():
        raise ArcmillError(
            f"the model in {folder} has no UDPipe model ({UDPIPE_FILE} is missing): "
            "name one with --udpipe FILE"
        )

    # Only UDPipe can tell which parts a file holds. The loaded model is kept for the run.
    from arcmill.text.udpipe import UDPipeSegmenter, UDPipeTagger

    if engines.segmenter == "udpipe":
        UDPipeSegmenter(udpipe_location(folder, options))
    if engines.tagger == "udpipe":
        UDPipeTagger(udpipe_location(folder, options), options.max_word_chars)
