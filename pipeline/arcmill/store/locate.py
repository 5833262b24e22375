"""From a model's name, in any of its spellings, to a folder on this machine."""

from importlib.resources import files
from pathlib import Path
from typing import TypeVar

from arcmill.errors import ArcmillError, UsageError
from arcmill.store.folder import CONFIG_FILE
from arcmill.store.options import AUTO, ParserOptions

Options = TypeVar("Options", bound=ParserOptions)

# Holds the recipes too.
SHIPPED = Path(str(files("arcmill.data.models")))


def shipped_models() -> dict[str, Path]:
    """Each is named by the code of its language."""
    return {file.parent.name: file.parent for file in sorted(SHIPPED.glob(f"*/{CONFIG_FILE}"))}


def locate_model(name: str) -> Path:
    """`name` is a folder, a shipped model, an fsspec URL or `models:/NAME@ALIAS`."""
    if name.startswith("models:/"):
        from arcmill.store.registry import download_model

        return download_model(name)
    if "://" in name:
        from arcmill.store.remote import download_folder

        return download_folder(name)
    own = Path(name).expanduser()
    shipped = shipped_models()
    # A folder of texts that happens to be called `en` does not hide the model.
    if name in shipped and not (own / CONFIG_FILE).exists():
        return shipped[name]
    if name == AUTO and not (own / CONFIG_FILE).exists():
        raise UsageError(f"'{AUTO}' chooses among models, and this needs one: name it")
    if not own.is_dir():
        raise ArcmillError(
            f"there is no model '{name}': it is not a folder, "
            f"and the shipped models are: {', '.join(sorted(shipped)) or 'none'}"
        )
    return own.absolute()


def model_names(options: ParserOptions) -> dict[str, str]:
    """Under `auto`, by language. The user's own go before the shipped ones."""
    return dict(sorted(({name: name for name in shipped_models()} | options.own_models).items()))


def pinned(options: Options) -> Options:
    """The options, with names that mean the same files at any time and in any working folder."""
    options, names = options.renaming(pin_model), {}
    if options.udpipe and "://" not in options.udpipe:
        names["udpipe"] = str(Path(options.udpipe).expanduser().absolute())
    return options.model_copy(update=names)


def pin_model(name: str) -> str:
    """A name for the same model that a promotion or another working folder does not change."""
    if name.startswith("models:/"):
        from arcmill.store.registry import pin_version

        return pin_version(name)
    if "://" in name:
        return name
    folder = locate_model(name)
    # Workers on other machines have the shipped models at other paths.
    return folder.name if folder.parent == SHIPPED else str(folder)
