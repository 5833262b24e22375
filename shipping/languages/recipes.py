"""The recipes of the teacher and of each student, with the working folder's files in them."""

import json
from pathlib import Path
from typing import Any

from arcmill.training.recipe import Recipe, load_recipe
from arcmill.training.segmenter.patterns import shipped_patterns
from shipping.languages import dictionaries, words
from shipping.languages.texts import text_sources
from shipping.languages.treebanks import ENGLISH, RELEASE, TREEBANKS, Treebank

TAUGHT = "taught.conllu.gz"
# Without spaces, nearly all of the work is the cutter's.
_UNSPACED = {
    "segmenter.patterns": ["common"],
    "segmenter.text": [],
    "segmenter.cutter": {"known_keys": 36000, "dilations": [1, 2], "generated": 0.3, "epochs": 6},
    "segmenter.sentences": {"known_keys": 1500, "epochs": 2},
    "network.spelling": {"prefixes": 2, "suffixes": 2},
}
# Their segmenters would otherwise end some sentences before a name.
_WITH_HEADINGS = ("cs", "fi", "fr", "id", "pt", "ru", "sv")
_FEWER_BARE_ENDS = {"unpunctuated": 0.005, "text_tokens": 120_000, "epochs": 10}
# Higher counts and fewer subwords keep a model under 5 MB.
_OWN: dict[str, dict[str, Any]] = {
    "cs": {"network.spelling.min_count": 10},
    "fi": {"network.spelling.min_count": 9},
    "fr": {"segmenter.ambiguous": ["des", "du"]},
    "ja": {**_UNSPACED, "network.spelling.min_count": 14, "network.subwords.keep": 13_000},
    "pt": {"segmenter.ambiguous": ["nos"], "network.spelling.min_count": 11},
    "ru": {"network.spelling.min_count": 13, "network.subwords.keep": 13_500},
    "zh": {**_UNSPACED, "network.spelling.min_count": 14, "network.subwords.keep": 13_000},
}
_DESCRIPTION = """
Arcmill's {name} model: sentences, words, tags, features, lemmas and trees in
Universal Dependencies v2. It follows the conventions of UD {treebank},
and is scored on it. It learned from the treebanks below, and from a multilingual teacher's trees
for raw text. It has no XPOS and no entities.
"""
_TEACHER = (
    "The teacher: `FacebookAI/xlm-roberta-base` (Conneau et al. 2020; MIT), fine-tuned on the "
    "treebanks of sixteen languages that docs/shipping.md lists. This model's subword vectors are "
    "that encoder's, reduced by PCA."
)
_TEXTS = "The texts below serve distillation and the segmenter. Their trees are model-labelled."


def teacher_recipe(overrides: list[str]) -> Recipe:
    treebanks = [each for own in TREEBANKS.values() for each in own]
    settings = {
        "mixture.words_per_epoch": ENGLISH.words_per_epoch,
        "mixture.treebanks": [_mixed(each, each.words_per_epoch) for each in treebanks],
    }
    return load_recipe("languages-teacher", [*_spelled(settings), *overrides])


def student_recipe(language: str, overrides: list[str]) -> Recipe:
    def present(*names: str) -> list[str]:
        return [f"{language}/{name}" for name in names if Path(language, name).exists()]

    first, *others = TREEBANKS[language]
    own_patterns = [language] if language in shipped_patterns() else []
    settings: dict[str, Any] = {
        "name": language,
        "language": language,
        "mixture.treebanks": [_mixed(each, 40_000) for each in others],
        "distillation": {
            "corpus": f"{language}/{TAUGHT}",
            "words_per_epoch": 300_000,
            "new_labels_from": 15,
            "recased": 0.04,
            "unpunctuated": 0.04,
        },
        "segmenter.patterns": ["common", "abbreviations", *own_patterns],
        "segmenter.text": present("texts.jsonl"),
        "segmenter.words": present("whole.txt"),
        "segmenter.multiwords": present("multiwords.txt"),
        "segmenter.treebanks": [
            *(str(each.file("train")) for each in others),
            *present("words.conllu"),
        ],
    }
    if language in _WITH_HEADINGS:
        settings["segmenter.patterns"].append("names")
        settings["segmenter.sentences"] = _FEWER_BARE_ENDS
    credits = []
    if inflections := present("inflections.tsv"):
        settings["lexicon.inflections"], settings["lexicon.words"] = (
            inflections,
            present("words.txt"),
        )
        settings["lexicon.upos"] = dictionaries.OPEN_CLASSES
        credits.append(words.UNIDIC_CREDIT if language == "ja" else dictionaries.CREDIT)
    texts = dict.fromkeys(source.credit for source in text_sources(language))
    settings["card"] = {
        "description": _DESCRIPTION.format(name=first.name.partition("-")[0], treebank=first.name),
        "licence": "CC BY-SA 4.0",
        "sources": [*map(_credit, TREEBANKS[language]), _TEACHER, *credits, _TEXTS, *texts],
    }
    return load_recipe(
        "student", [*_spelled(settings), *_spelled(_OWN.get(language, {})), *overrides]
    )


def _credit(treebank: Treebank) -> str:
    revision = treebank.elsewhere[0] if treebank.elsewhere else RELEASE
    note = f" Without its training split, that of {revision} serves." * (revision != RELEASE)
    return f"Trees: UD {treebank.name} 2.16, by its contributors ({treebank.licence}).{note}"


def _mixed(treebank: Treebank, words_per_epoch: int) -> dict[str, Any]:
    file = str(treebank.file("train"))
    return {"file": file, "words_per_epoch": words_per_epoch, "without": treebank.without}


def _spelled(settings: dict[str, Any]) -> list[str]:
    return [f"{key}={_toml(value)}" for key, value in settings.items()]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
