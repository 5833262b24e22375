"""Model folders in object storage, or wherever else fsspec reaches."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from arcmill.errors import ArcmillError
from arcmill.storage.drafts import appearing_whole
from arcmill.storage.folders import locate
from arcmill.storage.urls import without_password
from arcmill.store.folder import CONFIG_FILE, ModelConfig, checksum, damaged


def download_folder(url: str) -> Path:
    """Once a machine. The config holds every checksum, so it names the copy."""
    with _opened(url) as (fs, root):
        url = without_password(url)
        if not fs.isfile(f"{root}/{CONFIG_FILE}"):
            raise ArcmillError(f"{url} is not a model: it has no {CONFIG_FILE}")
        config = fs.cat_file(f"{root}/{CONFIG_FILE}")
        folder = user_cache_path("arcmill") / "models" / hashlib.sha256(config).hexdigest()[:24]
        folder.parent.mkdir(parents=True, exist_ok=True)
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
