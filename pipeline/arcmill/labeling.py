"""From a network's scores to each word's labels, and from those labels to trees."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arcmill.arrays import Ids, Scores
from arcmill.encodings.base import best_labels
from arcmill.encodings.codec import Codec
from arcmill.encodings.entities import search_entities
from arcmill.encodings.lemmas import Lemmatizer
from arcmill.errors import ArcmillError
from arcmill.network.inference import Inference
from arcmill.network.vocabularies import Output, Role
from arcmill.store.folder import Decoding
from arcmill.trees.columns import map_distinct
from arcmill.trees.sentences import TAG_COLUMNS, Sentences


class Predictor:
    def __init__(self, inference: Inference, codec: Codec, decoding: Decoding) -> None:
        self._inference, self._codec, self._decoding = inference, codec, decoding
        known = inference.vocabularies
        outputs = known.outputs
        self._outputs = [output for output in outputs if output.role != "auxiliary"]
        self._dependency = [output for output in outputs if output.role == "dependency"]
        self._lemmatizer = Lemmatizer(known.lexicon, strict=known.strict_lemmas)
        self._values = {
            column: pa.array(values, pa.string()).dictionary_encode()
            for output in self._outputs
            for column, values in zip(output.columns, zip(*output.labels, strict=True), strict=True)
        }

    def __call__(self, sentences: Sentences) -> Sentences:
        """Add the labels, `confidence`, and the tag columns that `sentences` lack."""
        tags = self._inference.config.tags
        if tags and tags.column not in sentences.words:
            raise ArcmillError(f"this model reads each word's {tags.column}, and there is none")
        wanted = [column for column in TAG_COLUMNS if column not in sentences.words]
        outputs = [o for o in self._outputs if o.role != "tags" or o.name in wanted]
        roles: set[Role] = {output.role for output in outputs}
        results = self._inference(sentences, roles)

        for output in outputs:
            if output.role == "entities" and results[output.name].ndim > 1:
                names = [tag for (tag,) in output.strings]
                results[output.name] = search_entities(
                    sentences.offsets, results[output.name], names
                )
        if "lemma" in results and results["lemma"].ndim > 1:
            results["lemma"] = np.ascontiguousarray(results["lemma"][:, 0])
        columns = dict.fromkeys(wanted, pa.nulls(sentences.word_count, pa.string()))
        columns |= self._columns([o for o in outputs if o.role != "dependency"], results)
        if "lemma" in columns:
            forms = sentences.words["form"]
            columns["lemma"] = map_distinct(self._lemmatizer, forms, columns["lemma"])
        tagged = sentences.with_words(**columns)

        chosen = self._choose(tagged, results)
        rows = np.arange(sentences.word_count)
        confidence = np.exp(sum(results[name][rows, ids] for name, ids in chosen.items()))
        return tagged.with_words(**self._columns(self._dependency, chosen), confidence=confidence)

    def _columns(
        self, outputs: list[Output], ids: Mapping[str, NDArray[Any]]
    ) -> dict[str, pa.Array]:
        return {
            column: self._values[column].take(ids[output.name])
            for output in outputs
            for column in output.columns
        }

    def _choose(self, sentences: Sentences, scores: Mapping[str, Scores]) -> dict[str, Ids]:
        """A label of each dependency output for each word."""
        first, codec = self._dependency[0], self._codec
        chosen: dict[str, Ids] = {}
        if self._decoding == "greedy" or not len(sentences):
            pass
        elif first.columns == codec.parts:
            chosen[first.name] = codec.search_jointly(sentences, scores[first.name], first.strings)
        elif "deprel" in first.columns:
            chosen[first.name] = self._search_with_relations(sentences, first, scores[first.name])
        else:
            names = {o.name: tuple(name for (name,) in o.strings) for o in self._dependency}
            chosen = codec.search(sentences, scores, names)
        rest = (output.name for output in self._dependency if output.name not in chosen)
        return chosen | {name: best_labels(scores[name]) for name in rest}

    def _search_with_relations(self, sentences: Sentences, output: Output, scores: Scores) -> Ids:
        """For labels that hold the relation too: each arc label scores as its best relation."""
        number_of: dict[tuple[str, ...], int] = {}
        arcs = np.array([number_of.setdefault(s[:-1], len(number_of)) for s in output.strings])
        # Labels are sorted, so those of one arc label stand together.
        best = np.maximum.reduceat(scores, np.flatnonzero(np.diff(arcs, prepend=-1)), axis=1)
        chosen = self._codec.search_jointly(sentences, best, list(number_of))
        return best_labels(np.where(arcs == chosen[:, None], scores, -np.inf))


def decode_labels(sentences: Sentences, codec: Codec, *, constituency: bool) -> Sentences:
    """Put trees in the place of the labels."""
    trees, spent = codec.decode(sentences), set(codec.parts)
    if constituency:
        from arcmill.encodings import constituency as phrases

        trees = trees.with_info(tree=phrases.decode(trees))
        spent |= set(phrases.PARTS)
    return trees.without_words(*spent)
