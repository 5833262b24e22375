"""A training's working folders: checkpoints, and the staging of the finished model.

Each checkpoint folder is named by a hash of everything that decides its result. So a run resumes
only its own work, and runs that share `--checkpoints` train a common part once.
"""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path
from pydantic import BaseModel

from arcmill.errors import ArcmillError, UsageError
from arcmill.models.folder import CARD_FILE, CONFIG_FILE, RECORD_FILE, ModelConfig
from arcmill.models.locate import upload_folder


@contextmanager
def checkpoint_folder(checkpoints: Path, part: str, *key: Any) -> Iterator[Path]:
    """The locked folder for one part of a model and this `key`. Waits if another run holds it."""
    spelled = json.dumps(key, sort_keys=True, default=_spell)
    folder = checkpoints / f"{part}-{hashlib.sha256(spelled.encode()).hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        yield folder


def _spell(settings: BaseModel) -> Any:
    return settings.model_dump(mode="json")


class Destination:
    """A local folder or an fsspec URL. An earlier model there is replaced; nothing else is."""

    def __init__(self, out: str) -> None:
        self._out, self._is_remote = out, "://" in out
        if self._is_remote:
            name = hashlib.sha256(out.encode()).hexdigest()[:24]
            self._work = user_cache_path("arcmill") / "checkpoints" / name
        else:
            self._folder = Path(out).expanduser().resolve()
            self._work = self._folder.with_name(f"{self._folder.name}.checkpoints")
            self._check_folder()

    @contextmanager
    def staging(self) -> Iterator[tuple[Path, Path]]:
        """An empty folder for the model, and the folder for checkpoints that holds it."""
        folder = self._work / "model"
        self._work.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self._work / "lock").acquire(blocking=False)
        except Timeout:
            raise ArcmillError(f"another training is writing to {self._out}") from None
        with held:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            yield folder, self._work

    def publish(self, folder: Path) -> None:
        if self._is_remote:
            upload_folder(folder, self._out)
            return
        self._check_folder()
        if self._folder.exists():
            shutil.rmtree(self._work / "replaced", ignore_errors=True)
            self._folder.rename(self._work / "replaced")
        folder.rename(self._folder)

    def _check_folder(self) -> None:
        if self._folder.is_file():
            raise UsageError(f"{self._out} is a file: --out needs a folder")
        if self._folder.is_mount():
            raise UsageError(f"{self._out} is a mount point: name a folder inside it")
        own = set()
        if (self._folder / CONFIG_FILE).exists():
            own = {CONFIG_FILE, CARD_FILE, RECORD_FILE, *ModelConfig.load(self._folder).checksums}
        for path in self._folder.rglob("*"):
            if path.is_file() and (name := path.relative_to(self._folder).as_posix()) not in own:
                raise UsageError(
                    f"{self._out} holds {name}, which is not part of a model: choose another --out"
                )
