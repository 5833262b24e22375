"""The files of a public GitHub repository, at one revision, read with git."""

import os
import subprocess
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from platformdirs import user_cache_path

from arcmill.errors import ArcmillError
from arcmill.storage.drafts import appearing_whole

# Names clones that are on this machine already, such as `/data/clones/{owner}/{name}`.
CLONES_VARIABLE = "ARCMILL_CLONES"


class Repository:
    """`name` is `owner/name`, and `revision` a tag or a commit. It is fetched on first use."""

    def __init__(self, name: str, revision: str) -> None:
        self.name, self.revision = name, revision
        self._present: dict[str, bool] = {}

    def paths(self, *patterns: str) -> list[str]:
        """The files that match a pattern, in which `*` matches `/` too."""
        return [path for path in self._blobs if any(fnmatchcase(path, each) for each in patterns)]

    def has(self, path: str) -> bool:
        """A partial clone may list a file and lack it."""
        if path not in self._present:
            found = _git(self._clone, "cat-file", "--batch-check", given=self._blobs.get(path, ""))
            self._present[path] = b" blob " in found
        return self._present[path]

    def read(self, path: str) -> bytes:
        if not self.has(path):
            raise ArcmillError(f"the clone of {self.name} at {self.revision} lacks {path}")
        return _git(self._clone, "cat-file", "blob", self._blobs[path])

    @cached_property
    def _blobs(self) -> dict[str, str]:
        listing = _git(self._clone, "ls-tree", "-rz", "--full-tree", self.revision).decode()
        entries = (entry.split("\t", 1) for entry in listing.split("\0") if entry)
        return {path: about.split()[2] for about, path in entries}

    @cached_property
    def _clone(self) -> Path:
        owner, name = self.name.split("/")
        if clones := os.environ.get(CLONES_VARIABLE):
            return Path(clones.format(owner=owner, name=name))
        folder = user_cache_path("arcmill") / "repositories" / owner / name / self.revision
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with appearing_whole(folder) as draft:
                _git(folder.parent, "init", "--bare", str(draft))
                url, kept = f"https://github.com/{self.name}", f"refs/tags/{self.revision}"
                _git(draft, "fetch", "--depth=1", url, f"{self.revision}:{kept}")
        return folder


def _git(folder: Path, *arguments: str, given: str = "") -> bytes:
    command = ["git", "-C", str(folder), *arguments]
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    done = subprocess.run(command, input=given.encode(), capture_output=True, env=environment)
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())
        raise ArcmillError(f"git {' '.join(arguments)} failed in {folder}: {cause}")
    return done.stdout
