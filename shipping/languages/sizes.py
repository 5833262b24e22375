"""How many spellings a model has room for. All its other parts are known before it is trained."""

import json
from collections import Counter
from pathlib import Path

from arcmill.encodings.lemmas import build_lexicon, script_for
from arcmill.training.parser.initialization import count_entries
from arcmill.training.recipe import Recipe
from arcmill.trees.columns import count_rows, map_distinct
from arcmill.trees.sentences import Sentences

MOST_BYTES = 4_000_000
# The outputs for trees, tags and entities, the biases, the card and the records.
_SMALL_PARTS = 110_000
# Beside its weights, a row has a scale, perhaps a bias, and quotation marks around its name.
_A_ROW, _A_SUBWORD = 8, 26


def fewest_uses(recipe: Recipe, gold: Sentences, taught: Sentences, folder: Path) -> int:
    """`network.spelling.min_count`. `folder` holds the segmenter and the word list."""
    network, teaching = recipe.network, recipe.distillation
    assert network.spelling and network.subwords and teaching
    ready = [*folder.glob("segmenter.*"), *folder.glob("lexicon.*")]
    room = MOST_BYTES - _SMALL_PARTS - sum(path.stat().st_size for path in ready)
    room -= network.encoder.multiply_adds
    room -= network.subwords.keep * (network.subwords.size + _A_SUBWORD)

    gold, taught = (
        each.with_words(lemma=map_distinct(script_for, each.words["form"], each.words["lemma"]))
        for each in (gold, taught)
    )
    lexicon = build_lexicon(count_rows([gold.words["form"], gold.words["lemma"]]))
    room -= _bytes(lexicon)
    for column, floor in (("feats", 1), ("lemma", recipe.tags.min_lemma_count)):
        counts = count_rows([taught.words[column]])
        counts = Counter({k: n for k, n in counts.items() if n >= (teaching.new_labels_from or 0)})
        labels = [k for k, n in (counts + count_rows([gold.words[column]])).items() if n >= floor]
        room -= len(labels) * (network.tag_hidden + _A_ROW) + _bytes(labels)

    forms = Sentences.concat([each.select(["form"]) for each in (gold, taught)])
    for entry, count in count_entries(network, forms)["spelling"].most_common():
        if (room := room - network.spelling.size - _A_ROW - len(entry.encode())) < 0:
            return count + 1
    return network.spelling.min_count


def _bytes(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())
