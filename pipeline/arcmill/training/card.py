"""A model's card for people, and the record of its training for programs."""

import json
from collections.abc import Mapping
from pathlib import Path

from arcmill import __version__
from arcmill.models.folder import CARD_FILE, RECORD_FILE
from arcmill.training.data import Data
from arcmill.training.recipe import Recipe

_ACRONYMS = ("uas", "las", "upos", "xpos", "euas", "eulas", "elas")


def write_card(
    folder: Path,
    recipe: Recipe,
    data: Data,
    scores: Mapping[str, float],
    command: str | None,
    started_from: str | None = None,
) -> None:
    record = {
        "arcmill_version": __version__,
        "recipe": recipe.model_dump(mode="json"),
        "started_from": started_from,
        "data_sha256": data.checksums,
        "scores": scores,
    }
    (folder / RECORD_FILE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    sections = [
        f"# {recipe.name}",
        recipe.card.description.strip(),
        f"Fine-tuned from `{started_from}`, whose sources and licence apply too."
        * bool(started_from),
        "## Data",
        _data_table(data),
        "\n".join(f"- {source}" for source in recipe.card.sources),
        "## Licence",
        recipe.card.licence.strip(),
        "## Scores",
        "F1 by the CoNLL 2018 rules, from raw text unless the row says otherwise."
        + (" An entity needs both ends and its label right." if "dev_entities" in scores else "")
        + ("" if recipe.training.punctuation else " UAS and LAS leave out punctuation."),
        _score_table(scores),
        "## Training",
        f"```sh\n{command}\n```" if command else "",
        f"`{RECORD_FILE}` holds the whole recipe and the checksums of the data.",
    ]
    (folder / CARD_FILE).write_text("\n\n".join(filter(None, sections)) + "\n", encoding="utf-8")


def _data_table(data: Data) -> str:
    rows = ["| Split | Sentences | Words |", "|---|--:|--:|"]
    entities = {f"{split}_entities": treebank for split, treebank in data.entities.items()}
    for split, treebank in (data.splits | entities).items():
        name = split.replace("_", " ")
        name += "" if split in data.checksums else ", taken from the training file"
        rows.append(f"| {name} | {len(treebank.sentences):,} | {treebank.sentences.word_count:,} |")
    return "\n".join(rows)


def _score_table(scores: Mapping[str, float]) -> str:
    splits = list(dict.fromkeys(name.partition("_")[0] for name in scores))
    rows = [f"| Measure | {' | '.join(splits)} |", "|---|" + "--:|" * len(splits)]
    for measure in dict.fromkeys(name.partition("_")[2] for name in scores):
        name, _, given = measure.partition("_")
        label = name.upper() if name in _ACRONYMS else name.capitalize()
        label += f", {given.replace('_', ' ')}" if given else ""
        names = (f"{split}_{measure}" for split in splits)
        figures = " | ".join(f"{scores[name]:.2f}" if name in scores else "" for name in names)
        rows.append(f"| {label} | {figures} |")
    return "\n".join(rows)
