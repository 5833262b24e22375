"""The treebanks of each language, and their splits."""

import re
from dataclasses import dataclass
from pathlib import Path

from arcmill.storage.drafts import appearing_whole
from arcmill.trees.files import read_text
from shipping.repositories import Repository

RELEASE = "r2.16"
_BY_SA, _BY = "CC BY-SA 4.0", "CC BY 4.0"
# Without a training split, every tenth run of this many dev sentences is kept for dev.
_RUN = 5
_KEPT_COMMENTS = ("# text =", "# newdoc", "# newpar")


@dataclass(frozen=True)
class Treebank:
    name: str
    prefix: str
    licence: str
    # What the teacher sees of it in an epoch.
    words_per_epoch: int
    # A revision and its files, for a folder of treebanks that lacks the training split.
    elsewhere: tuple[str, str] | None = None
    # What is annotated otherwise than in the language's first treebank, and so not learned.
    without: tuple[str, ...] = ()

    def file(self, split: str) -> Path:
        """In the working folder."""
        return Path("treebanks", f"{self.prefix}-{split}.conllu")

    def sentences(self, split: str, folder: Path | None) -> list[str]:
        """From `folder`, or else from the treebank's repository."""
        name = f"{self.prefix}-ud-{split}.conllu"
        if folder and any(folder.glob(f"{self.prefix}-ud-*")):
            return _sentences("\n\n".join(read_text(str(path)) for path in folder.glob(f"{name}*")))
        return self._published(RELEASE, name.replace(".conllu", "*.conllu"))

    def training_sentences(self, folder: Path | None) -> list[str]:
        found = self.sentences("train", folder)
        return self._published(*self.elsewhere) if self.elsewhere and not found else found

    def _published(self, revision: str, pattern: str) -> list[str]:
        repository = Repository(f"UniversalDependencies/UD_{self.name}", revision)
        files = (repository.read(path).decode() for path in repository.paths(pattern))
        return _sentences("\n\n".join(files))


# A language follows the conventions of its first treebank, and is scored on it.
TREEBANKS = {
    "cs": (
        Treebank("Czech-CAC", "cs_cac", _BY_SA, 10_000),
        Treebank("Czech-CLTT", "cs_cltt", _BY_SA, 3000),
    ),
    "de": (Treebank("German-GSD", "de_gsd", _BY_SA, 12_000),),
    "es": (Treebank("Spanish-GSD", "es_gsd", _BY_SA, 17_000),),
    "fi": (Treebank("Finnish-TDT", "fi_tdt", _BY_SA, 9000),),
    "fr": (
        Treebank("French-GSD", "fr_gsd", _BY_SA, 12_000),
        Treebank("French-Sequoia", "fr_sequoia", "LGPL-LR", 5000, without=("feats",)),
    ),
    "id": (Treebank("Indonesian-GSD", "id_gsd", _BY_SA, 12_000),),
    "it": (
        Treebank("Italian-MarkIT", "it_markit", _BY, 9000),
        Treebank("Italian-ParlaMint", "it_parlamint", _BY_SA, 3000),
        Treebank("Italian-TWITTIRO", "it_twittiro", _BY_SA, 3000),
    ),
    "ja": (Treebank("Japanese-GSD", "ja_gsd", _BY_SA, 12_000),),
    "ko": (Treebank("Korean-GSD", "ko_gsd", _BY_SA, 7000, ("r2.10", "ko_gsd-ud-train.conllu")),),
    "nl": (
        Treebank("Dutch-LassySmall", "nl_lassysmall", _BY_SA, 12_000),
        Treebank("Dutch-Alpino", "nl_alpino", _BY_SA, 6000),
    ),
    "pt": (
        Treebank(
            "Portuguese-Bosque",
            "pt_bosque",
            _BY_SA,
            18_000,
            (RELEASE, "not-to-release/documents/*.conllu"),
        ),
    ),
    "ru": (
        Treebank("Russian-GSD", "ru_gsd", _BY_SA, 11_000),
        Treebank(
            "Russian-Taiga",
            "ru_taiga",
            _BY_SA,
            7000,
            ("r2.7", "ru_taiga-ud-train.conllu"),
            without=("feats",),
        ),
    ),
    "sv": (Treebank("Swedish-Talbanken", "sv_talbanken", _BY_SA, 10_000),),
    "tr": (Treebank("Turkish-BOUN", "tr_boun", _BY_SA, 5000),),
    "zh": (Treebank("Chinese-GSDSimp", "zh_gsdsimp", _BY_SA, 7000),),
}
ENGLISH = Treebank("English-EWT", "en_ewt", _BY_SA, 8000)


def write_splits(folder: Path | None) -> None:
    """Of every treebank that the working folder lacks."""
    for treebanks in (*TREEBANKS.values(), [ENGLISH]):
        for number, treebank in enumerate(treebanks):
            if not treebank.file("train").exists():
                found = _splits(treebank, folder, scored=not number)
                for split in ("train",) if number else ("test", "dev", "train"):
                    write(found[split], treebank.file(split))


def read_split(treebank: Treebank, split: str) -> list[str]:
    return _sentences(read_text(str(treebank.file(split))))


def _splits(treebank: Treebank, folder: Path | None, *, scored: bool) -> dict[str, list[str]]:
    """One that is not `scored` trains on its dev split too. None trains on its test split."""
    train = treebank.training_sentences(folder)
    dev, test = (treebank.sentences(split, folder) for split in ("dev", "test"))
    if not scored:
        train, dev = train + dev, []
    elif not train:
        train = [each for number, each in enumerate(dev) if number // _RUN % 10 != 9]
        dev = [each for number, each in enumerate(dev) if number // _RUN % 10 == 9]
    # Another release may have drawn the splits otherwise.
    held_out = set(map(text_of, dev + test))
    train = [sentence for sentence in train if text_of(sentence) not in held_out]
    return {"train": train, "dev": dev, "test": test}


def text_of(sentence: str) -> str:
    found = re.search(r"(?m)^# text = (.*)", sentence)
    return found[1] if found else ""


def write(sentences: list[str], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with appearing_whole(path) as draft:
        draft.write_text("".join(f"{sentence}\n\n" for sentence in sentences), "utf-8")


def _sentences(conllu: str) -> list[str]:
    return [_plain(block) for block in re.split(r"\n\s*\n", conllu) if "\t" in block]


def _plain(sentence: str) -> str:
    """Without XPOS, which each treebank has its own of, and without the enhanced graph."""
    lines = []
    for line in sentence.strip("\n").split("\n"):
        fields = line.split("\t")
        if line.startswith(_KEPT_COMMENTS):
            lines.append(line)
        elif not line.startswith("#") and "." not in fields[0]:
            fields[4] = fields[8] = "_"
            fields[9] = "SpaceAfter=No" if "SpaceAfter=No" in fields[9] else "_"
            lines.append("\t".join(fields))
    return "\n".join(lines)
