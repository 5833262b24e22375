"""Entities that come with the data, under the labels that the recipe gives them."""

from collections.abc import Mapping

import pyarrow as pa

from arcmill.trees.columns import map_distinct
from arcmill.trees.entities import has_entity_tags
from arcmill.trees.entity_tags import OUTSIDE
from arcmill.trees.sentences import Sentences


def renamed(sentences: Sentences, labels: Mapping[str, str]) -> Sentences:
    def rename(tag: str | None) -> str | None:
        label = labels.get(tag[2:]) if tag else None
        return tag if not tag or not label else OUTSIDE if label == OUTSIDE else tag[:2] + label

    if not labels or not has_entity_tags(sentences):
        return sentences
    tags = map_distinct(rename, sentences.words["entity"])
    return sentences.with_words(entity=tags.cast(pa.string()))


def with_gold_entities(trees: Sentences, tagged: Sentences) -> tuple[Sentences, Sentences]:
    """`trees` with the tags of each `tagged` sentence that has their words; and the other ones."""
    ours, theirs = (list(map(tuple, each.lists("form"))) for each in (trees, tagged))
    tags_of, known = dict(zip(theirs, tagged.lists("entity"), strict=True)), set(ours)
    own = zip(ours, trees.lists("entity"), strict=True)
    tags = pa.array([tag for words, had in own for tag in tags_of.get(words, had)], pa.string())
    rest = [index for index, words in enumerate(theirs) if words not in known]
    return trees.with_words(entity=tags), tagged.take(rest)
