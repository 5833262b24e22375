"""The versions of what users store. Any earlier one is read here, and upgraded in memory.

A key that a reader may ignore needs no new version: stored files are read with unknown keys left
out. A change that an earlier release would misread needs one, with an upgrade below and a fixture
in `tests/formats/`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import arcmill
from arcmill.errors import ArcmillError

Description = dict[str, Any]


class Version(NamedTuple):
    # The first release that reads it.
    release: str
    # From a description in the version before to one in this.
    upgrade: Callable[[Description], Description] = dict


@dataclass(frozen=True)
class StoredFormat:
    kind: str
    # From version 1.
    versions: tuple[Version, ...]

    @property
    def version(self) -> int:
        return len(self.versions)

    @property
    def stamp(self) -> Description:
        """What a writer adds to a description. An earlier release learns from it what it lacks."""
        return self.stamp_of(self.version)

    def stamp_of(self, version: int) -> Description:
        """For a description that needs nothing after `version`, so earlier releases can read it."""
        return {"format_version": version, "needs_release": self.versions[version - 1].release}

    def upgraded(self, stored: Any, where: object) -> Description:
        """The description that was read at `where`, as the current version has it."""
        version = stored.get("format_version") if isinstance(stored, Mapping) else None
        if type(version) is not int or version < 1:
            raise ArcmillError(f"the {self.kind} in {where} is damaged: it names no format version")
        if version > self.version:
            release = stored.get("needs_release")
            needed = f"{release} or later" if release else f"a release after {arcmill.__version__}"
            raise ArcmillError(
                f"the {self.kind} in {where} is in format version {version}, and Arcmill "
                f"{arcmill.__version__} reads up to {self.version}: upgrade Arcmill to {needed}"
            )
        description = dict(stored)
        for later in self.versions[version:]:
            description = later.upgrade(description)
        return description | self.stamp


# 2: one manifest names the parts. A writer upgrades the folder, in `corpus.ledger.upgrade`.
# 3: it remembers its options and deleted ids, which an earlier writer would ignore.
CORPUS_FORMAT = StoredFormat("corpus", (Version("0.1.0"), Version("0.2.0"), Version("0.3.0")))
# 2: an output may have the role "entities", a lexicon file may choose among lemmas, and weights
# may have 8 bits.
# 3: the encoder has a `kind`. A model with a BiLSTM is still written as version 2.
MODEL_FORMAT = StoredFormat("model", (Version("0.1.0"), Version("0.2.0"), Version("0.3.0")))
