"""The recipe of each student, with the working folder's files in it."""

import json
from pathlib import Path
from typing import Any

from arcmill.training.recipe import Recipe, load_recipe
from arcmill.training.segmenter.patterns import shipped_patterns
from arcmill.trees.treebank import read_treebank
from shipping.languages import dictionaries, japanese
from shipping.languages.gathering import RECUT, WORDS, training_trees
from shipping.languages.names import NAME_SETS, names_file
from shipping.languages.sizes import fewest_uses
from shipping.languages.texts import text_sources
from shipping.languages.treebanks import RELEASE, TREEBANKS, Treebank

# The teacher's sentences, and the gold names of a treebank's own.
TAUGHT, NAMED = "taught.conllu.gz", "named.iob"
# Without spaces, nearly all of the work is the cutter's.
_UNSPACED = {
    "segmenter.patterns": ["common"],
    "segmenter.text": [],
    "segmenter.cutter": {"known_keys": 36000, "dilations": [1, 2], "generated": 0.3, "epochs": 6},
    "segmenter.sentences": {"known_keys": 1500, "epochs": 2},
    "network.spelling": {"prefixes": 2, "suffixes": 2},
    "network.subwords": {"size": 96, "keep": 10_000},
}
# Their segmenters would otherwise end some sentences before a name.
_WITH_HEADINGS = ("cs", "fi", "fr", "id", "pt", "ru", "sv")
_FEWER_BARE_ENDS = {"unpunctuated": 0.005, "text_tokens": 120_000, "epochs": 10}
# Universal NER has the text and the words of their training splits, though not the trees.
_WITH_PUBLISHED_WORDS = ("da", "sv", "zh")
_MANY_ENDINGS = ("cs", "fi", "ko", "pl", "ru", "tr", "uk")
_OWN: dict[str, dict[str, Any]] = {
    "fr": {"segmenter.ambiguous": ["des", "du"]},
    "ja": _UNSPACED,
    # Its lemmas list a word's morphemes, in a few thousand ways.
    "ko": {"network.spelling": {"prefixes": 2, "suffixes": 3}, "network.subwords.keep": 5500},
    # No choice is made on a treebank that is only for scoring.
    "pl": {"segmenter.bias": 0.0},
    "pt": {"segmenter.ambiguous": ["nos"], "mixture.words_per_epoch": 130_000},
    "zh": _UNSPACED,
}
_DESCRIPTION = """
Arcmill's {name} model: sentences, words, tags, features, lemmas, trees in Universal Dependencies
v2, and entities. It has no XPOS. {trees}

{names} `DATE`, `MONEY` and `QUANTITY` are unscored, and were learned from {values}.
"""
_OWN_TREES = """It follows the conventions of UD {treebank}, and is scored on it.
It learned from the treebanks below, and from a multilingual teacher's labels for raw text."""
_TAUGHT_TREES = """All its training trees are model-labelled, by a multilingual teacher that follows
the conventions of UD Slovak-SNK. It is only scored on UD {treebank}."""
_OWN_NAMES = "`PER`, `ORG` and `LOC` were learned from the set below and from the teacher."
_TAUGHT_NAMES = (
    "`PER`, `ORG` and `LOC` are unscored: all that it learned of them is model-labelled."
)
_TEACHER = (
    "The teacher reads the frozen states of `FacebookAI/xlm-roberta-base` (Conneau et al. 2020; "
    "MIT), and learned from the treebanks and entities that docs/shipping.md lists. This model's "
    "subword vectors are that encoder's, reduced by PCA."
)
_EARLIER = (
    "For the trees of raw text, half of each target is the probabilities of the model that the "
    "command below names, whose own card credits its sources."
)
_TEXTS = "The texts below serve distillation and the segmenter. Their trees are model-labelled."


def student_recipe(language: str, overrides: list[str]) -> Recipe:
    def present(*names: str) -> list[str]:
        return [f"{language}/{name}" for name in names if Path(language, name).exists()]

    _, *others = TREEBANKS[language]
    own_patterns = [language] if language in shipped_patterns() else []
    settings: dict[str, Any] = {
        "name": language,
        "language": language,
        "network.tag_hidden": 96 if language in _MANY_ENDINGS else 64,
        # Without gold names it only follows the teacher, and the trees gain by a lower weight.
        "entities.weight": 1.2 if language in NAME_SETS else 0.5,
        "mixture.treebanks": list(map(_mixed, others)),
        "distillation": {
            "corpus": f"{language}/{TAUGHT}",
            "words_per_epoch": 300_000,
            "new_labels_from": 12,
            "recased": 0.04,
            "unpunctuated": 0.04,
        },
        "segmenter.patterns": ["common", "abbreviations", *own_patterns],
        "segmenter.text": present("texts.jsonl"),
        "segmenter.words": present("whole.txt"),
        "segmenter.multiwords": present("multiwords.txt"),
        "segmenter.treebanks": [
            *(str(each.file("train")) for each in others),
            *(present(WORDS) if language == "ja" else ()),
            *present(RECUT),
            *[str(names_file(language, "train"))] * (language in _WITH_PUBLISHED_WORDS),
        ],
    }
    if language in _WITH_HEADINGS:
        settings["segmenter.patterns"].append("names")
        settings["segmenter.sentences"] = _FEWER_BARE_ENDS
    credits = []
    if inflections := present("inflections.tsv"):
        settings["lexicon"] = {
            "inflections": inflections,
            "words": present("words.txt"),
            "upos": dictionaries.OPEN_CLASSES,
        }
        credits.append(japanese.UNIDIC_CREDIT if language == "ja" else dictionaries.CREDIT)
    if any(each.startswith("distillation.probabilities_from=") for each in overrides):
        credits.append(_EARLIER)
    settings["card"] = _card(language, credits)
    return load_recipe(
        "student", [*_spelled(settings), *_spelled(_OWN.get(language, {})), *overrides]
    )


def fitted(recipe: Recipe) -> Recipe:
    """With as many spellings as the model has room for, once the teacher has labelled its text."""
    assert recipe.language and recipe.network.spelling
    folder = Path(recipe.language)
    taught = read_treebank(str(folder / TAUGHT)).sentences
    count = fewest_uses(recipe, training_trees(recipe.language), taught, folder)
    spelling = recipe.network.spelling.model_copy(update={"min_count": count})
    network = recipe.network.model_copy(update={"spelling": spelling})
    return recipe.model_copy(update={"network": network})


def _card(language: str, credits: list[str]) -> dict[str, Any]:
    first, named = TREEBANKS[language][0], NAME_SETS.get(language)
    has_values = named and "DATE" in named.labels
    description = _DESCRIPTION.format(
        name=first.name.partition("-")[0],
        trees=(_TAUGHT_TREES if first.only_scored else _OWN_TREES).format(treebank=first.name),
        names=_OWN_NAMES if named else _TAUGHT_NAMES,
        values="that set and from the teacher" if has_values else "model-labelled text alone",
    )
    gold = [*map(_credit, TREEBANKS[language]), *([f"Entities: {named.credit}"] if named else [])]
    texts = dict.fromkeys(source.credit for source in text_sources(language))
    sources = [*gold, _TEACHER, *credits, _TEXTS, *texts]
    return {"description": description, "licence": "CC BY-SA 4.0", "sources": sources}


def _credit(treebank: Treebank) -> str:
    whose = f"by its contributors ({treebank.licence})."
    if treebank.old:
        return f"Trees: an older training split of UD {treebank.name}, {whose}"
    revision = treebank.elsewhere.revision if treebank.elsewhere else RELEASE
    note = f" Without its training split, that of {revision} serves." * (revision != RELEASE)
    return (
        f"{'Scores' if treebank.only_scored else 'Trees'}: UD {treebank.name} 2.16, {whose}{note}"
    )


def _mixed(treebank: Treebank) -> dict[str, Any]:
    words = 170_000 if treebank.old else 30_000
    file = str(treebank.file("train"))
    return {"file": file, "words_per_epoch": words, "without": treebank.without}


def _spelled(settings: dict[str, Any]) -> list[str]:
    return [f"{key}={_toml(value)}" for key, value in settings.items()]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
