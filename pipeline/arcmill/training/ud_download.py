"""Treebanks of Universal Dependencies, fetched by name and kept in the user's cache."""

import os
import re
import shutil
import tarfile
import urllib.error
import urllib.request
import zlib
from gzip import GzipFile
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.drafts import appearing_whole

DEFAULT_RELEASE = "2.16"
URL_VARIABLE = "ARCMILL_UD_URL"
_DEFAULT_URL = "https://github.com/UniversalDependencies"
_NAME = re.compile(r"(?:UD_)?([A-Z][A-Za-z_]+-[A-Za-z0-9_]+)")
_RELEASE = re.compile(r"r?([0-9]+\.[0-9]+)")
# The largest treebanks cut their training split into pieces, such as `-train-a.conllu`.
_SPLIT = re.compile(r"[^.].*-ud-(train|dev|test)(?:-[\w-]+)?\.conllu")
_CREDITS = ("LICENSE.txt", "README.md", "README.txt")
_TIMEOUT_SECONDS = 60


class Splits(NamedTuple):
    train: str
    dev: str | None
    test: str | None


def fetch_treebank(name: str, release: str = DEFAULT_RELEASE) -> Splits:
    """The files of a treebank such as `Wolof-WTB`, downloaded the first time they are asked for."""
    named, numbered = _NAME.fullmatch(name), _RELEASE.fullmatch(release)
    if not named:
        raise UsageError(f"'{name}' is not a UD treebank's name, such as Wolof-WTB or UD_Wolof-WTB")
    if not numbered:
        raise UsageError(f"'{release}' is not a UD release, such as {DEFAULT_RELEASE}")
    repository, number = f"UD_{named[1]}", numbered[1]
    folder = user_cache_path("arcmill") / "treebanks" / number / repository
    if not folder.exists():
        base = os.environ.get(URL_VARIABLE) or _DEFAULT_URL
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                _download(f"{base.rstrip('/')}/{repository}/archive/r{number}.tar.gz", folder)
    paths = (folder / f"{split}.conllu" for split in Splits._fields)
    train, dev, test = (str(path) if path.exists() else None for path in paths)
    if train is None:
        raise ArcmillError(
            f"{repository} {number} has no training split; its files are in {folder}"
        )
    return Splits(train, dev, test)


def _download(url: str, folder: Path) -> None:
    """Fill `folder`, which appears only once it is whole."""
    with appearing_whole(folder) as unpacked:
        unpacked.mkdir()
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                _unpack(response, unpacked)
        except urllib.error.HTTPError as error:
            error.close()
            hint = ": check the name's spelling and the release" if error.code == 404 else ""
            raise ArcmillError(f"{url} answers {error.code} {error.reason}{hint}") from None
        except (
            OSError,
            EOFError,
            ValueError,
            HTTPException,
            tarfile.TarError,
            zlib.error,
        ) as error:
            raise ArcmillError(f"could not fetch {url}: {error}") from None
        if not any(unpacked.glob("*.conllu")):
            raise ArcmillError(f"{url} holds no CoNLL-U files")


def _unpack(download: IO[bytes], folder: Path) -> None:
    pieces: dict[Path, str] = {}
    with GzipFile(fileobj=download) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            path = PurePosixPath(member.name)
            split = _SPLIT.fullmatch(path.name)
            wanted = len(path.parts) == 2 and member.isfile() and (split or path.name in _CREDITS)
            if wanted and (source := archive.extractfile(member)):
                with (folder / path.name).open("wb") as target:
                    shutil.copyfileobj(source, target)
                if split:
                    pieces[folder / path.name] = split[1]
        # Reading to the end is what makes gzip test its checksum.
        stream.read()
    for piece, split_name in sorted(pieces.items()):
        with piece.open("rb") as part, (folder / f"{split_name}.conllu").open("ab") as whole:
            shutil.copyfileobj(part, whole)
        piece.unlink()
