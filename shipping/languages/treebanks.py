"""The treebanks of each language, and their splits."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from arcmill.trees.files import read_text
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import read_treebank
from shipping import conllu
from shipping.languages import japanese
from shipping.repositories import Repository

RELEASE = "r2.16"
_BY_SA, _BY = "CC BY-SA 4.0", "CC BY 4.0"
# Without a training split, every tenth run of this many dev sentences is kept for dev.
_RUN = 5
_KEPT_COMMENTS = ("# text =", "# newdoc", "# newpar")


class Files(NamedTuple):
    revision: str
    pattern: str
    # UD's own, unless it is named.
    repository: str | None = None
    as_conllu: Callable[[bytes], str] = bytes.decode


@dataclass(frozen=True)
class Treebank:
    name: str
    prefix: str
    licence: str
    # Its training split, for a folder of treebanks that lacks it.
    elsewhere: Files | None = None
    # What is annotated otherwise than in the language's first treebank, and so not learned.
    without: tuple[str, ...] = ()
    # The most that the teacher reads of it.
    teacher_words: int = 35_000
    # An old release, which is only what stands `elsewhere`.
    old: bool = False
    # Its licence allows no shipped model to learn from it.
    only_scored: bool = False

    def file(self, split: str) -> Path:
        """In the working folder."""
        return Path("treebanks", f"{self.prefix}-{split}.conllu")

    def trees(self, split: str) -> Sentences:
        return read_treebank(str(self.file(split))).sentences

    def sentences(self, split: str, folder: Path | None) -> list[str]:
        """From `folder`, or else from its repository. With a folder, no more `train` is fetched."""
        name, found = f"{self.prefix}-ud-{split}", []
        if self.only_scored and split == "train":
            return []
        if folder and any(folder.glob(f"{self.prefix}-ud-*")):
            found = _plain([read_text(str(path)) for path in folder.glob(f"{name}.conllu*")])
        elif not self.old and not (folder and split == "train"):
            found = self._published(Files(RELEASE, f"{name}*.conllu"))
        lacking = self.elsewhere if split == "train" and not found else None
        return self._published(lacking) if lacking else found

    def _published(self, files: Files) -> list[str]:
        source = Repository(
            files.repository or f"UniversalDependencies/UD_{self.name}", files.revision
        )
        texts = [files.as_conllu(source.read(path)) for path in source.paths(files.pattern)]
        return _plain(texts, named=bool(files.repository))


_TRAIN = "*-ud-train.conllu"
# A language follows the conventions of its first treebank, and is scored on it.
TREEBANKS = {
    "cs": (
        Treebank("Czech-CAC", "cs_cac", _BY_SA),
        Treebank("Czech-CLTT", "cs_cltt", _BY_SA, teacher_words=10_000),
    ),
    "da": (Treebank("Danish-DDT", "da_ddt", _BY_SA),),
    "de": (Treebank("German-GSD", "de_gsd", _BY_SA),),
    "es": (Treebank("Spanish-GSD", "es_gsd", _BY_SA),),
    "fi": (Treebank("Finnish-TDT", "fi_tdt", _BY_SA),),
    "fr": (
        Treebank("French-GSD", "fr_gsd", _BY_SA),
        Treebank("French-Sequoia", "fr_sequoia", "LGPL-LR", None, ("feats",), 12_000),
    ),
    "id": (Treebank("Indonesian-GSD", "id_gsd", _BY_SA),),
    "it": (
        Treebank("Italian-MarkIT", "it_markit", _BY),
        Treebank("Italian-ParlaMint", "it_parlamint", _BY_SA, Files(RELEASE, _TRAIN)),
        Treebank("Italian-TWITTIRO", "it_twittiro", _BY_SA, teacher_words=6000),
    ),
    "ja": (
        Treebank("Japanese-GSD", "ja_gsd", _BY_SA),
        Treebank(
            "Japanese-GSD",
            "ja_gsd2021",
            _BY_SA,
            Files(japanese.REVISION, "spacy/*-train.ne.spacy", japanese.SOURCE, japanese.as_conllu),
            without=("lemma", "feats"),
            teacher_words=70_000,
            old=True,
        ),
    ),
    "ko": (Treebank("Korean-GSD", "ko_gsd", _BY_SA, Files("r2.10", _TRAIN), teacher_words=57_000),),
    "nl": (
        Treebank("Dutch-LassySmall", "nl_lassysmall", _BY_SA),
        Treebank("Dutch-Alpino", "nl_alpino", _BY_SA),
    ),
    "no": (Treebank("Norwegian-Bokmaal", "no_bokmaal", _BY_SA),),
    "pl": (Treebank("Polish-LFG", "pl_lfg", "GPL 3.0", only_scored=True),),
    "pt": (
        Treebank(
            "Portuguese-Bosque",
            "pt_bosque",
            _BY_SA,
            Files(RELEASE, "not-to-release/documents/*.conllu"),
            teacher_words=80_000,
        ),
    ),
    "ru": (
        Treebank("Russian-GSD", "ru_gsd", _BY_SA),
        Treebank("Russian-Taiga", "ru_taiga", _BY_SA, Files("r2.7", _TRAIN), ("feats",), 22_000),
    ),
    "sv": (Treebank("Swedish-Talbanken", "sv_talbanken", _BY_SA),),
    "tr": (Treebank("Turkish-BOUN", "tr_boun", _BY_SA),),
    "uk": (
        Treebank(
            "Ukrainian-ParlaMint",
            "uk_parlamint",
            _BY_SA,
            Files("r2.15", _TRAIN),
            teacher_words=35_000,
        ),
    ),
    "zh": (Treebank("Chinese-GSDSimp", "zh_gsdsimp", _BY_SA),),
}
# Only the teacher learns from these: other languages, and other conventions.
RELATIVES = {
    "en": Treebank("English-EWT", "en_ewt", _BY_SA, teacher_words=30_000),
    "hr": Treebank("Croatian-SET", "hr_set", _BY_SA, teacher_words=18_000),
    "id": Treebank("Indonesian-CSUI", "id_csui", _BY_SA, teacher_words=14_000),
    "nl": Treebank(
        "Dutch-LassySmall",
        "nl_lassysmall2017",
        _BY_SA,
        Files("ccd0244f5bc393ccce28e2def08125b8b24a4269", _TRAIN),
        teacher_words=15_000,
        old=True,
    ),
    "sk": Treebank("Slovak-SNK", "sk_snk", _BY_SA),
    "sl": Treebank("Slovenian-SSJ", "sl_ssj", _BY_SA, teacher_words=16_000),
    "tr": Treebank("Turkish-Kenet", "tr_kenet", _BY_SA, teacher_words=14_000),
}


def write_splits(folder: Path | None) -> None:
    """Of every treebank that the working folder lacks."""
    for language in TREEBANKS | RELATIVES:
        first, *others = TREEBANKS.get(language, [None])
        if first and not first.file("train").exists():
            for split, sentences in _scored_splits(first, folder).items():
                conllu.write_blocks(sentences, first.file(split))
        for each in filter(None, [*others, RELATIVES.get(language)]):
            if not each.file("train").exists():
                barred = each.sentences("test", folder)
                for path in map(first.file, ("train", "dev", "test")) if first else ():
                    barred += conllu.read_blocks(path)
                found = each.sentences("train", folder) + each.sentences("dev", folder)
                found = list(filter(conllu.is_tree, found)) if each.old else found
                conllu.write_blocks(without_overlap(found, barred), each.file("train"))


def _scored_splits(treebank: Treebank, folder: Path | None) -> dict[str, list[str]]:
    train, dev, test = (treebank.sentences(split, folder) for split in ("train", "dev", "test"))
    if not train and not treebank.only_scored:
        train, dev = hold_out(dev)
    # Another release may have drawn the splits otherwise.
    return {"test": test, "dev": dev, "train": without_overlap(train, dev + test)}


def hold_out(sentences: list[str]) -> tuple[list[str], list[str]]:
    numbered = [(number // _RUN % 10 == 9, each) for number, each in enumerate(sentences)]
    return [each for held, each in numbered if not held], [each for held, each in numbered if held]


def without_overlap(sentences: list[str], barred: list[str]) -> list[str]:
    seen = {conllu.letters_of(conllu.text_of(each)) for each in barred}
    return [each for each in sentences if conllu.letters_of(conllu.text_of(each)) not in seen]


def _plain(files: list[str], *, named: bool = False) -> list[str]:
    """Sentences without XPOS, which each treebank has its own of, and without enhanced graphs.

    A few of UD's own files tag the entities of some sentences. Only `named` ones keep any.
    """
    misc = ("SpaceAfter=No", *["NER="] * named)
    return ["\n".join(_plain_lines(block, misc)) for text in files for block in conllu.blocks(text)]


def _plain_lines(block: str, misc: tuple[str, ...]) -> list[str]:
    lines = []
    for line in block.split("\n"):
        fields = line.split("\t")
        if line.startswith(_KEPT_COMMENTS):
            lines.append(line)
        elif not line.startswith("#") and "." not in fields[0]:
            kept = (x for x in fields[9].split("|") if x.startswith(misc))
            fields[4] = fields[8] = "_"
            fields[9] = "|".join(kept) or "_"
            lines.append("\t".join(fields))
    return lines
