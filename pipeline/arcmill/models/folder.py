"""A model folder's `config.json`: what the model is made of, and a checksum of each file."""

import hashlib
import json
from pathlib import Path
from typing import Literal, Self

from pydantic import field_validator

from arcmill.encodings.config import EncodingConfig, GraphConfig
from arcmill.errors import ArcmillError, UsageError
from arcmill.network.config import NetworkConfig
from arcmill.network.encoders import is_encoder
from arcmill.settings import Settings
from arcmill.text.config import TextConfig
from arcmill.versions import MODEL_FORMAT

CONFIG_FILE = "config.json"
VOCABULARIES_FILE = "vocabularies.json"
WEIGHTS_FILE = "network.safetensors"
# These describe the model and change no result, so they may be edited.
CARD_FILE, RECORD_FILE = "README.md", "training.json"

# The best labels that form a tree, or each word's best label followed by repair.
Decoding = Literal["exact", "greedy"]


class ModelConfig(Settings):
    name: str
    # An ISO 639 code. It chooses the rules of the enhanced graph.
    language: str | None = None
    text: TextConfig
    network: NetworkConfig
    encoding: EncodingConfig
    decoding: Decoding
    constituency: bool
    graph: GraphConfig | None = None
    checksums: dict[str, str]

    @field_validator("checksums")
    @classmethod
    def _inside_the_folder(cls, checksums: dict[str, str]) -> dict[str, str]:
        for name in checksums:
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"'{name}' lies outside the folder")
        return checksums

    @property
    def id(self) -> str:
        """The name, and a digest of the files. Later releases must give the same one."""
        digest = hashlib.sha256(json.dumps(self.checksums, sort_keys=True).encode())
        digest.update(f"{self.decoding} {self.text.segmenter} {self.text.tagger}".encode())
        return f"{self.name}-{digest.hexdigest()[:12]}"

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / CONFIG_FILE).read_bytes())
        except FileNotFoundError:
            raise ArcmillError(f"{folder} is not a model: it has no {CONFIG_FILE}") from None
        except ValueError:
            raise damaged(folder, f"{CONFIG_FILE} is not an Arcmill model's") from None
        match stored := MODEL_FORMAT.upgraded(stored, folder):
            case {"network": {"encoder": {"kind": str(kind)}}} if not is_encoder(kind):
                raise ArcmillError(
                    f"the model in {folder} has the encoder '{kind}', which is not installed: "
                    "install the package that provides it, or upgrade Arcmill"
                )
        try:
            return cls.checked(stored, CONFIG_FILE, stored=True)
        except UsageError as error:
            raise damaged(folder, str(error)) from None

    def save(self, folder: Path) -> None:
        # A reader of version 2 ignores the encoder's kind, and takes every one for a BiLSTM.
        stamp = MODEL_FORMAT.stamp_of(2 if self.network.encoder.kind == "bilstm" else 3)
        text = json.dumps(stamp | self.model_dump(mode="json"), indent=2)
        (folder / CONFIG_FILE).write_text(text + "\n", encoding="utf-8")


def damaged(folder: Path | str, cause: str) -> ArcmillError:
    return ArcmillError(f"the model in {folder} is damaged: {cause}")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    """Of every file that can change a result, by its path inside `folder`."""
    files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    return {
        name: checksum(path)
        for name, path in files.items()
        if path.is_file() and name not in (CONFIG_FILE, CARD_FILE, RECORD_FILE)
    }
