"""The open sets of named entities, as CoNLL-U without trees."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from arcmill.trees.entities import OUTSIDE
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import read_treebank
from shipping import conllu
from shipping.languages import japanese
from shipping.languages.schemes import NAMES, VALUES, in_scheme
from shipping.languages.texts import repository
from shipping.languages.treebanks import TREEBANKS, hold_out, without_overlap
from shipping.repositories import Repository

# A sentence's text, which may be empty, and its words with their tags.
Tagged = tuple[str, list[tuple[str, str]]]
Read = Callable[[str], Iterator[Tagged]]
_DEV_SENTENCES = 400
_GERMAN_CONTRACTIONS = {
    "im": "in dem", "am": "an dem", "vom": "von dem", "zum": "zu dem", "zur": "zu der",
    "beim": "bei dem", "ins": "in das", "ans": "an das", "aufs": "auf das",
}  # fmt: skip
# GermEval has some marks of Windows-1252 as control characters.
_MISREAD = {code: bytes([code]).decode("cp1252") for code in b"\x84\x85\x92\x93\x94\x96"}
_KOREAN_WORD = re.compile(r"\w+(?:(?<=\d)[.,]\d\w*)*|\.+|\S")


@dataclass(frozen=True)
class NameSet:
    source: Repository
    # A pattern for each of train, dev and test. Without dev, a tenth of train serves.
    files: tuple[str, str, str]
    read: Read
    credit: str
    # Only names are scored, but it may teach more.
    labels: tuple[str, ...] = NAMES
    # Cuts a training word as the language's treebank would.
    cut: Callable[[str], list[str]] = lambda word: [word]

    def sentences(self, split: str) -> list[str]:
        paths = self.source.paths(self.files[("train", "dev", "test").index(split)])
        found = []
        for text, rows in (s for path in paths for s in self.read(self.source.read(path).decode())):
            if split == "train":
                rows = [
                    (part, tag.replace("B-", "I-") if number else tag)
                    for word, tag in rows
                    for number, part in enumerate(self.cut(word))
                ]
            tags = in_scheme((tag for _, tag in rows), self.labels if split == "train" else NAMES)
            found.append(conllu.without_tree(text, [word for word, _ in rows], tags))
        return found


def _columns(word: int, tag: int) -> Read:
    def read(text: str) -> Iterator[Tagged]:
        for block in conllu.blocks(text.translate(_MISREAD)):
            rows = (line.split("\t") for line in block.split("\n") if line[:1] != "#" or not word)
            pairs = [(row[word], _tag(row[tag])) for row in rows if row[word].strip() and row[1:]]
            stated = re.search(r"(?m)^# text = (.*)", block)
            if pairs and pairs[0][0] != "-DOCSTART-":
                yield stated[1] if stated else "", pairs

    return read


def _tag(field: str) -> str:
    """It may stand among others in MISC."""
    found = re.search(r"(?:^|\bNE=|\bname=)([BILU]-\w+)", field)
    return found[1] if found else OUTSIDE


def _korean(text: str) -> Iterator[Tagged]:
    """KLUE tags characters. The treebank's words keep their particles, and so do names."""
    for block in conllu.blocks(text):
        rows = [line.split("\t") for line in block.split("\n") if line[1:2] == "\t"]
        sentence, tags = "".join(row[0] for row in rows), [row[1] for row in rows]
        words = _KOREAN_WORD.finditer(sentence)
        yield sentence.strip(), [(word[0], tags[word.start()]) for word in words]


def _german(word: str) -> list[str]:
    if words := _GERMAN_CONTRACTIONS.get(word.lower()):
        return (words.capitalize() if word[0].isupper() else words).split()
    return [part for part in re.split("(-)", word) if part]


def _universal(name: str, splits: tuple[str, ...] = ("train", "dev", "test")) -> NameSet:
    train, dev, test = (f"*-{split}.iob2" if split else "" for split in (*splits, "", "")[:3])
    credit = f"Universal NER's {name} (Mayhew et al. 2024; CC BY-SA 4.0)."
    source = repository(f"UniversalNER/UNER_{name}")
    return NameSet(source, (train, dev, test), _columns(1, 2), credit)


NAME_SETS = {
    "da": _universal("Danish-DDT"),
    "de": NameSet(
        repository("MaviccPRP/ger_ner_evals"),
        ("*/NER-de-dev.tsv", "", "*/NER-de-test.tsv"),
        _columns(1, 2),
        "GermEval 2014 (Benikova et al.; CC BY 4.0), whose dev split is trained on.",
        cut=_german,
    ),
    "fi": NameSet(
        repository("TurkuNLP/turku-ner-corpus"),
        ("data/conll/train.tsv", "data/conll/dev.tsv", "data/conll/test.tsv"),
        _columns(0, 1),
        "The Turku NER corpus (Luoma et al. 2020; CC BY-SA 4.0).",
    ),
    # Its training split comes with the trees.
    "ja": NameSet(
        Repository(japanese.SOURCE, japanese.REVISION),
        ("", "*-dev.ne.conllu", "*-test.ne.conllu"),
        _columns(1, 9),
        "UD Japanese-GSD with named entities (Megagon Labs; CC BY-SA 4.0).",
        NAMES + VALUES,
    ),
    "ko": NameSet(
        repository("KLUE-benchmark/KLUE"),
        ("*/klue-ner*_dev.tsv", "", ""),
        _korean,
        "KLUE's dev split (Park et al. 2021; CC BY-SA 4.0), nine tenths of which are trained on.",
    ),
    "no": NameSet(
        repository("ltgoslo/norne"),
        ("ndt/nob/*.conll", "ud/nob/*-dev.conllu", "ud/nob/*-test.conllu"),
        _columns(1, 9),
        "NorNE (Jørgensen et al. 2020; CC0).",
    ),
    "pt": _universal("Portuguese-Bosque"),
    "sv": _universal("Swedish-Talbanken"),
    "tr": NameSet(
        repository("turkish-nlp-suite/Turkish-Wiki-NER-Dataset"),
        ("*/train.conll", "*/dev.conll", "*/test.conll"),
        _columns(0, 1),
        "The Turkish Wiki NER dataset (Altinok 2023; CC BY-SA 4.0).",
        NAMES + VALUES,
    ),
    "zh": _universal("Chinese-GSDSIMP"),
    # For the teacher alone, on the sentences whose trees it reads.
    "en": _universal("English-EWT", ("train",)),
    "hr": _universal("Croatian-SET", ("dev",)),
    "sk": _universal("Slovak-SNK", ("dev",)),
}


def names_file(language: str, split: str) -> Path:
    """In the working folder. It is absent where there is no such split."""
    return Path("names", f"{language}-{split}.conllu")


def named_sentences(language: str) -> Sentences | None:
    """The training split."""
    path = names_file(language, "train")
    return read_treebank(str(path), require_trees=False).sentences if path.exists() else None


def held_out(language: str) -> list[str]:
    """Every sentence that the language's model is scored on."""
    files = [names_file(language, split) for split in ("dev", "test")]
    files += [TREEBANKS[language][0].file(split) for split in ("dev", "test")]
    return [block for file in files if file.exists() for block in conllu.read_blocks(file)]


def write_names() -> None:
    """Of every set that the working folder lacks."""
    for language, own in NAME_SETS.items():
        if names_file(language, "train" if own.files[0] else "test").exists():
            continue
        train, dev, test = map(own.sentences, ("train", "dev", "test"))
        if language in TREEBANKS:
            train, dev = (train, dev) if dev else hold_out(train)
            for split, sentences in (("dev", dev[:_DEV_SENTENCES]), ("test", test)):
                if sentences:
                    conllu.write_blocks(sentences, names_file(language, split))
            train = without_overlap(train, held_out(language))
        if train:
            conllu.write_blocks(train, names_file(language, "train"))
