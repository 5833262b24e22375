"""A retraining's candidate model and its treebanks, kept in a folder between the steps."""

import hashlib
import json
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from filelock import FileLock, Timeout

from arcmill.errors import ArcmillError, UsageError
from arcmill.inputs.listing import Walker
from arcmill.inputs.sources import Source, modified
from arcmill.inputs.stamps import size_and_stamp
from arcmill.models.options import ParserOptions
from arcmill.models.routes import check_model
from arcmill.operations.candidates.promotion import Gain
from arcmill.operations.retraining import Retraining
from arcmill.settings import Settings
from arcmill.storage.drafts import appearing_whole
from arcmill.storage.folders import Storage
from arcmill.training.recipe import Recipe
from arcmill.training.targets import check_tags
from arcmill.trees.files import read_text
from arcmill.trees.treebank import read_treebank
from arcmill.trees.writing import conllu_blocks

_ONE_HELD_OUT_IN = 10
# Not the hidden files of editors, nor those that are still being written.
_CORRECTED_FILE = re.compile(r"[^._].*\.conllu(\.(gz|bz2|xz))?", re.IGNORECASE)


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


@dataclass(frozen=True)
class Snapshot:
    """The treebanks as text, so that an edit during the run changes nothing."""

    # CoNLL-U for train, dev and perhaps test.
    splits: dict[str, str]
    counts: dict[str, int]
    # Changes with the data or the recipe, and not with a treebank's name, date or packing.
    fingerprint: str


class _Tree(NamedTuple):
    text: str
    words: int
    conllu: str

    @property
    def letters(self) -> str:
        """The same for two copies of a sentence that differ in spacing or case."""
        return "".join(self.text.casefold().split())


def take_snapshot(
    retraining: Retraining, recipe: Recipe, versions: Sequence[object] = ()
) -> Snapshot | None:
    """Read and check the treebanks. Returns None if there are no sentences to train on.

    `versions`, from `source_versions`, go into the fingerprint.
    """
    if recipe.constituency:
        raise UsageError("a retraining reads no bracketed trees: set constituency=false")
    paths = {"dev": retraining.dev, "test": retraining.test}
    splits = {name: _read(path) for name, path in paths.items() if path is not None}
    treebank = _read(retraining.train, recipe) if retraining.train else []
    # Of two trees of one sentence, that of the last file by name stands.
    files = _corrected_files(retraining.corrections) if retraining.corrections else []
    corrected = {tree.text: tree for file in files for tree in _read(file, recipe)}
    train = [*(tree for tree in treebank if tree.text not in corrected), *corrected.values()]
    if not train:
        return None
    if "dev" not in splits:
        train, splits["dev"] = _hold_out(train, str(retraining.train or retraining.corrections))
    mixed = [tree for extra in recipe.mixture.treebanks for tree in _read(extra.file)]
    # A candidate that had learned a dev sentence would win by remembering it.
    seen, dev = {tree.letters for tree in (*train, *mixed)}, splits["dev"]
    splits |= {"train": train, "dev": [tree for tree in dev if tree.letters not in seen]}
    if not splits["dev"]:
        raise UsageError(
            "every dev sentence is also trained on, so none can judge a candidate: "
            "name another `dev` file, or leave the key out"
        )
    counts = {"corrected_sentences": len(corrected)} if retraining.corrections else {}
    for name, trees in splits.items():
        counts |= {f"{name}_sentences": len(trees), f"{name}_words": sum(t.words for t in trees)}
    counts["dev_sentences_also_in_train"] = len(dev) - len(splits["dev"])
    conllu = {name: "".join(tree.conllu for tree in trees) for name, trees in splits.items()}
    auxiliary_file = recipe.auxiliary.file if recipe.auxiliary else None
    auxiliary = read_text(auxiliary_file) if auxiliary_file else None
    content: list[object] = [
        conllu,
        auxiliary,
        recipe.model_dump(mode="json"),
        retraining.start_from,
    ]
    content += [*(tree.conllu for tree in mixed), *versions]
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    return Snapshot(conllu, counts, digest.hexdigest()[:16])


def source_versions(retraining: Retraining, recipe: Recipe) -> list[object]:
    """The ids of the models that training reads, and the size and date of its other files."""
    network, teaching = recipe.network, recipe.distillation
    models = (retraining.start_from, teaching.teacher if teaching else None)
    # Its own champion counts by name alone, or each promotion would start another training.
    versions: list[object] = [
        check_model(ParserOptions(model=name, device="cpu")).id
        for name in models
        if name and name != retraining.champion
    ]
    locations = [recipe.entities.teacher, *(teaching.corpus if teaching else ())]
    locations += [part.source for part in (network.subwords, network.transformer) if part]
    locations += [network.words.vectors] if network.words else []
    locations += [recipe.udpipe.file] if recipe.udpipe else []
    if lexicon := recipe.lexicon:
        locations += [*lexicon.words, *lexicon.inflections, lexicon.wordnet]
    if own := recipe.segmenter:
        locations += [*own.patterns, *own.text, *own.words, *own.treebanks, *own.multiwords]
    for location in filter(None, locations):
        # Some are names, such as a Hugging Face model's. Training reports a missing file.
        with suppress(ArcmillError):
            for file, info, _ in Walker(location).files():
                versions.append([file, *modified(Source(file, "", *size_and_stamp(info)))])
    return versions


def _corrected_files(folder: str) -> list[str]:
    storage = Storage(folder)
    if storage.local and not storage.fs.isdir(storage.root):
        raise ArcmillError(f"corrections: there is no folder {folder}")
    names = (name for name in storage.sizes("") if _CORRECTED_FILE.fullmatch(name))
    return [f"{storage.url}/{name}" for name in names]


def _read(path: str, trained_by: Recipe | None = None) -> list[_Tree]:
    sentences = read_treebank(path, allow_empty=False).sentences
    if trained_by:
        check_tags(sentences, trained_by)
    texts, lengths = sentences.info["text"].to_pylist(), sentences.lengths.tolist()
    return list(map(_Tree, texts, lengths, conllu_blocks(sentences)))


def _hold_out(trees: list[_Tree], source: str) -> tuple[list[_Tree], list[_Tree]]:
    """Split by each sentence's own text.

    A sentence then stays on its side as the treebank grows, so the champion never meets a dev
    sentence that it was trained on.
    """
    train, held = list[_Tree](), list[_Tree]()
    for tree in trees:
        (train if zlib.crc32(tree.text.encode()) % _ONE_HELD_OUT_IN else held).append(tree)
    if not (train and held):
        raise ArcmillError(f"{source} has too few sentences to hold some out: name a `dev` file")
    return train, held
