"""Finds a model by its name, and downloads or uploads its folder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_cache_path

from arcmill.errors import ArcmillError, UsageError
from arcmill.models.folder import CONFIG_FILE, ModelConfig, checksum, damaged
from arcmill.models.options import AUTO, ParserOptions
from arcmill.storage.drafts import appearing_whole
from arcmill.storage.folders import locate
from arcmill.storage.urls import without_password

Options = TypeVar("Options", bound=ParserOptions)

# Holds the recipes too.
SHIPPED = Path(str(files("arcmill.data.models")))


def shipped_models() -> dict[str, Path]:
    """Each is named by the code of its language."""
    return {file.parent.name: file.parent for file in sorted(SHIPPED.glob(f"*/{CONFIG_FILE}"))}


def locate_model(name: str) -> Path:
    """`name` is a folder, a shipped model, an fsspec URL or `models:/NAME@ALIAS`."""
    if name.startswith("models:/"):
        from arcmill.models.registry import download_model

        return download_model(name)
    if "://" in name:
        from arcmill.models.locate import download_folder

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
        from arcmill.models.registry import pin_version

        return pin_version(name)
    if "://" in name:
        return name
    folder = locate_model(name)
    # Workers on other machines have the shipped models at other paths.
    return folder.name if folder.parent == SHIPPED else str(folder)


def download_folder(url: str) -> Path:
    """Once a machine. The config holds every checksum, so it names the copy."""
    with _opened(url) as (fs, root):
        url = without_password(url)
        if not fs.isfile(f"{root}/{CONFIG_FILE}"):
            raise ArcmillError(f"{url} is not a model: it has no {CONFIG_FILE}")
        config = fs.cat_file(f"{root}/{CONFIG_FILE}")
        folder = user_cache_path("arcmill") / "models" / hashlib.sha256(config).hexdigest()[:24]
        folder.parent.mkdir(parents=True, exist_ok=True)
        from filelock import FileLock

        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with appearing_whole(folder) as copy:
                    copy.mkdir()
                    (copy / CONFIG_FILE).write_bytes(config)
                    for name, expected in ModelConfig.load(copy).checksums.items():
                        (copy / name).parent.mkdir(parents=True, exist_ok=True)
                        fs.get_file(f"{root}/{name}", str(copy / name))
                        if checksum(copy / name) != expected:
                            raise damaged(url, f"{name} is not the file that it was saved with")
    return folder


def upload_folder(folder: Path, url: str) -> None:
    """The config goes last: without it there is no model."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    with _opened(url) as (fs, root):
        for path in sorted(files, key=lambda path: path == folder / CONFIG_FILE):
            target = f"{root}/{path.relative_to(folder).as_posix()}"
            fs.makedirs(target.rpartition("/")[0], exist_ok=True)
            fs.put_file(str(path), target)


@contextmanager
def _opened(url: str) -> Iterator[tuple[Any, str]]:
    try:
        fs, root = locate(url)
        yield fs, root.rstrip("/")
    except ArcmillError:
        raise
    except Exception as error:  # each backend has errors of its own
        raise ArcmillError(without_password(f"{url}: {type(error).__name__}: {error}")) from None
