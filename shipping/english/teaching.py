"""Joins the labels of the treebanks, the teacher and the drafts into what the student learns."""

from collections import Counter, defaultdict
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.training.parser.distillation import recased, unpunctuated
from arcmill.trees.entities import entity_runs
from arcmill.trees.sentences import Sentences
from shipping.english import variants
from shipping.english.reader import Read, Reader
from shipping.english.teacher import Teacher
from shipping.english.values import may_hold_values, with_values

_NAMES = ("PER", "ORG", "LOC")
# Here the drafts' names are too often wrong to count unless the teacher has seen them.
_NEWS = ("business", "news")
# The teacher has settled a name's label once it gives it to this share of its mentions.
_SETTLED = 0.8


def gold_entities(gold: Sentences, read: Read, teacher: Teacher) -> Sentences:
    """The treebanks' own names, the teacher's where they have none, and the values."""
    taught = teacher.label(gold, read).words["entity"]
    named = gold.with_words(entity=pc.coalesce(gold.strings("entity"), taught))
    return with_values(named, read.entities)


def teach(drafts: Sentences, gold: Sentences, reader: Reader, teacher: Teacher) -> Sentences:
    chunks = reader.in_chunks(drafts)
    taught = Sentences.concat([with_values(teacher.label(s, r), r.entities) for s, r in chunks])
    # The teacher gives no lemmas. A draft's serves if it is for the same tag, or else a treebank's.
    seen = Counter(zip(_tagged_forms(gold), gold.strings("lemma").to_pylist(), strict=True))
    usual = {key: lemma for (key, lemma), _ in reversed(seen.most_common())}
    listed = pa.array(map(usual.get, _tagged_forms(taught)), pa.string())
    same = pc.equal(taught.strings("xpos"), drafts.strings("xpos"))
    singular_name = pc.equal(taught.strings("xpos"), "NNP")
    others = pc.coalesce(listed, pc.if_else(singular_name, taught.strings("form"), None))
    return taught.with_words(lemma=pc.if_else(same, drafts.strings("lemma"), others))


def _tagged_forms(trees: Sentences) -> list[tuple[str, str]]:
    return list(zip(*(trees.strings(name).to_pylist() for name in ("form", "xpos")), strict=True))


def with_variants(taught: Sentences) -> Sentences:
    """The teacher's sentences, then variants: other names, other case, no final mark."""
    random, trees = np.random.default_rng(1), variants.as_trees(taught)
    business = [trees[n] for n in np.flatnonzero(np.asarray(taught.info["genre"]) == "business")]
    companies = list(variants.with_companies(business, trees, Random(1)))
    named = [tree for tree in trees if any(word.entity[2:] in _NAMES for word in tree)]
    short = [tree for tree in named if len(tree) < 20]
    parts = [
        variants.as_sentences([*trees, *list(variants.side_by_side(named)) * 2]),
        recased(unpunctuated(variants.as_sentences(companies), 0.1, random), 0.15, random),
        recased(unpunctuated(variants.as_sentences(short), 0.5, random), 1, random),
        _in_lower_case(
            unpunctuated(variants.as_sentences(short[::2] + companies[::7]), 0.5, random)
        ),
    ]
    return Sentences.concat(parts)


def _in_lower_case(trees: Sentences) -> Sentences:
    return trees.with_words(form=pc.utf8_lower(trees.words["form"]))


def with_trusted_entities(drafts: Sentences, taught: Sentences) -> Sentences:
    """A draft marks no dates or amounts, so its entities count only where there is no sign of one.

    A name takes the label on which the teacher has settled.
    """
    mentions: dict[str, Counter[str]] = defaultdict(Counter)
    for _, _, name, label in _spans(taught):
        mentions[name][label] += 1
    settled = {
        name: label
        for name, labels in mentions.items()
        for label, count in labels.most_common(1)
        if count >= _SETTLED * labels.total() and label in _NAMES
    }
    tags, sentence_of = np.asarray(drafts.strings("entity")).copy(), drafts.sentence_of_word
    trusted = ~may_hold_values(drafts)
    is_news = np.isin(np.asarray(drafts.info["genre"]), _NEWS)
    for first, end, name, label in _spans(drafts):
        if (sure := settled.get(name)) is None:
            trusted[sentence_of[first]] &= not is_news[sentence_of[first]]
        elif sure != label:
            tags[first:end], tags[first] = f"I-{sure}", f"B-{sure}"
    return drafts.with_words(entity=pa.array(tags, pa.string(), mask=~trusted[sentence_of]))


def _spans(trees: Sentences) -> list[tuple[int, int, str, str]]:
    firsts, lasts, labels = entity_runs(trees)
    forms = np.asarray(trees.strings("form"))
    runs = zip(firsts.tolist(), (lasts + 1).tolist(), labels.to_pylist(), strict=True)
    return [(first, end, " ".join(forms[first:end]), label) for first, end, label in runs]
