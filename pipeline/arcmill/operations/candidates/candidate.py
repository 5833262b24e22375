"""The model that a retraining is working on, kept in a folder from one step to the next."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from arcmill.errors import ArcmillError
from arcmill.operations.candidates.promotion import Gain
from arcmill.settings import Settings
from arcmill.storage.drafts import appearing_whole


class CandidateRecord(Settings):
    format: Literal[1] = 1
    fingerprint: str
    recipe: dict[str, Any]
    # The model that is fine-tuned, under a name that no promotion changes.
    start_from: str | None = None
    run_id: str | None = None
    trained: bool = False
    # The champion's version when the comparison began.
    rival: int | None = None
    # Each under "candidate" and, if there is one, "champion".
    dev_las: dict[str, float] | None = None
    words_per_second: dict[str, float] | None = None
    gain: Gain | None = None
    relations: tuple[dict[str, Any], ...] = ()
    version: int | None = None
    decided: bool = False


class Candidate:
    def __init__(self, folder: Path) -> None:
        self._record = folder / "progress.json"
        self._files = folder / "files"
        self.model = self._files / "model"

    def split(self, name: str) -> Path:
        return self._files / f"{name}.conllu"

    @property
    def progress(self) -> CandidateRecord:
        try:
            return CandidateRecord.stored(json.loads(self._record.read_bytes()))
        except (FileNotFoundError, ValueError):
            raise ArcmillError("there is no candidate: run the step 'check' first") from None

    def can_resume(self, fingerprint: str) -> bool:
        try:
            progress = self.progress
        except ArcmillError:
            return False
        return progress.fingerprint == fingerprint and not progress.decided

    def begin(self, progress: CandidateRecord, splits: Mapping[str, str]) -> None:
        """Drop the candidate before this one."""
        self._record.unlink(missing_ok=True)
        self.drop_files()
        self._files.mkdir()
        for name, conllu in splits.items():
            self.split(name).write_text(conllu, encoding="utf-8")
        self._save(progress)

    def update(self, **changes: object) -> None:
        self._save(self.progress.model_copy(update=changes))

    def drop_files(self) -> None:
        if self._files.exists():
            shutil.rmtree(self._files)

    def _save(self, progress: CandidateRecord) -> None:
        with appearing_whole(self._record) as draft:
            draft.write_text(progress.model_dump_json(indent=2), encoding="utf-8")


@contextmanager
def open_candidate(work: str, model_name: str) -> Iterator[Candidate]:
    """The candidate for `model_name`, which no other process may work on meanwhile."""
    folder = Path(work, f"candidate-{model_name}")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise ArcmillError(f"another retraining is at work in {folder}") from None
    with held:
        yield Candidate(folder)
