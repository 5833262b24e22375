"""From a network's scores to each word's labels, and from those labels to trees."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arcmill.arrays import Flags, Ids, Scores
from arcmill.encodings.base import best_labels, best_with_scores
from arcmill.encodings.codec import LEAF, Codec
from arcmill.encodings.config import GraphConfig
from arcmill.encodings.entity_rules import trimmed_values, without_pronouns
from arcmill.encodings.labels import Labels
from arcmill.encodings.lemma_column import LemmaColumn
from arcmill.encodings.lemmas import Lemmatizer
from arcmill.encodings.repair import PUNCTUATION, bar_labels, find_leaves, is_root_relation
from arcmill.encodings.viterbi import search_entities
from arcmill.encodings.word_list import WordList
from arcmill.errors import ArcmillError
from arcmill.languages.grammar import LemmaRule
from arcmill.models.folder import Decoding
from arcmill.network.inference import Inference, keeps_scores
from arcmill.network.vocabularies import Output, Role
from arcmill.text.documents.cleaning import without_soft_hyphens
from arcmill.trees.sentences import TAG_COLUMNS, Sentences


class Predictor:
    """Labels words with a network. `folder` is the model's, and may hold a word list."""

    def __init__(
        self,
        inference: Inference,
        codec: Codec,
        decoding: Decoding,
        folder: Path | None = None,
        graph: GraphConfig | None = None,
        lemma_rules: Sequence[LemmaRule] = (),
        trims_values: bool = False,
        pronouns: Collection[str] = (),
    ) -> None:
        self._inference, self._codec, self._decoding = inference, codec, decoding
        known = inference.vocabularies
        self._outputs = {o.name: o for o in known.outputs if o.role != "auxiliary"}
        self._dependency = [output for output in known.outputs if output.role == "dependency"]
        self._graph, self._trims_values, self._pronouns = graph, trims_values, pronouns
        self._structures = {
            o.name: tuple(name for (name,) in o.strings)
            for o in known.outputs
            if o.role in ("constituency", "graph") and keeps_scores(o)
        }
        if lemma := self._outputs.get("lemma"):
            check = Lemmatizer(known.lexicon, strict=known.strict_lemmas)
            listed = WordList.load(folder) if folder else None
            if not listed:
                inference.lemma_candidates = 1
            scripts = [script for (script,) in lemma.strings]
            self._lemmas = LemmaColumn(scripts, check, listed, lemma_rules)
        self._values = {
            column: _Values(values)
            for output in self._outputs.values()
            for column, values in zip(output.columns, zip(*output.labels, strict=True), strict=True)
        }
        self._not_for_leaves = {o.name: self._heading_labels(o) for o in self._dependency}

    def __call__(self, sentences: Sentences) -> Sentences:
        """Add the labels, `confidence`, and the tag columns that `sentences` lack."""
        tags = self._inference.config.tags
        if tags and tags.column not in sentences.words:
            raise ArcmillError(f"this model reads each word's {tags.column}, and there is none")
        wanted = [column for column in TAG_COLUMNS if column not in sentences.words]
        outputs = [o for o in self._outputs.values() if o.role != "tags" or o.name in wanted]
        roles: set[Role] = {output.role for output in outputs}
        forms = without_soft_hyphens(sentences.words["form"])
        results = self._inference(sentences.with_words(form=forms), roles)

        if entity := self._outputs.get("entity"):
            names = [tag for (tag,) in entity.strings]
            ids = search_entities(sentences.offsets, results["entity"], names)
            results["entity"] = without_pronouns(ids, names, forms, self._pronouns)
        if self._structures:
            results |= self._structure_labels(sentences, results)
        columns = dict.fromkeys(wanted, pa.nulls(sentences.word_count, pa.string()))
        plain = [o for o in outputs if o.role != "dependency" and o.name != "lemma"]
        tagged = sentences.with_words(**columns | self._columns(plain, results))
        if entity and self._trims_values:
            ids = trimmed_values(results["entity"], names, forms, tagged.words["upos"])
            tagged = tagged.with_words(**self._columns([entity], {"entity": ids}))
        if "lemma" in wanted and "lemma" in results:
            ids = results["lemma"]
            likeliest = ids if ids.ndim > 1 else ids[:, None]
            lemmas = self._lemmas(forms, likeliest, tagged.words["upos"], tagged.words["feats"])
            tagged = tagged.with_words(lemma=lemmas)

        leaves = self._leaves(tagged, forms)
        for name, barred in self._not_for_leaves.items():
            results[name] = np.require(results[name], np.float32, ["C", "W"])
            bar_labels(results[name], np.flatnonzero(leaves), barred)
        chosen = self._search(tagged, results)
        scores = [_picked(results[name], ids) for name, ids in chosen.items()]
        for name in [o.name for o in self._dependency if o.name not in chosen]:
            chosen[name], best = best_with_scores(results[name])
            scores.append(best)
        confidence = np.exp(sum(scores))
        labels = self._columns(self._dependency, chosen)
        return tagged.with_words(**labels, confidence=confidence, **{LEAF: leaves})

    def _structure_labels(
        self, sentences: Sentences, scores: Mapping[str, Scores]
    ) -> dict[str, Ids]:
        """Each word's label for the constituency and graph outputs."""
        # Most models have neither, and are spared these imports.
        from arcmill.encodings.constituency import SHAPES
        from arcmill.encodings.graph_codec import GraphCodec

        vocabularies, chosen = self._structures, dict[str, Ids]()
        if self._decoding == "exact" and len(sentences):
            for shape in SHAPES.values():
                if (name := shape.column) in vocabularies:
                    chosen[name] = shape.search(sentences.offsets, scores[name], vocabularies[name])
            if self._graph:
                chosen |= GraphCodec(self._graph).search(sentences, scores, vocabularies)
        return chosen | {name: best_labels(scores[name]) for name in vocabularies.keys() - chosen}

    def _columns(
        self, outputs: list[Output], ids: Mapping[str, NDArray[Any]]
    ) -> dict[str, pa.Array]:
        return {
            column: self._values[column].take(ids[output.name])
            for output in outputs
            for column in output.columns
        }

    def _leaves(self, tagged: Sentences, forms: pa.DictionaryArray) -> Flags:
        upos = self._outputs.get("upos")
        if not upos or (PUNCTUATION,) not in upos.labels:
            return np.zeros(tagged.word_count, np.bool_)
        punctuation = Labels.from_arrow(tagged.words["upos"]).where(PUNCTUATION.__eq__)
        return find_leaves(tagged.offsets, forms, punctuation)

    def _heading_labels(self, output: Output) -> Ids:
        """Labels that punctuation may not have: the root's and, in exact decoding, a head's."""

        def heads(column: str, value: str) -> bool:
            if column == "deprel":
                return is_root_relation(value)
            return self._decoding == "exact" and self._codec.has_dependents(column, value)

        barred = np.array([any(map(heads, output.columns, label)) for label in output.strings])
        return np.flatnonzero(barred & ~barred.all()).astype(np.int32)

    def _search(self, sentences: Sentences, scores: Mapping[str, Scores]) -> dict[str, Ids]:
        """Under exact decoding, each word's label of the outputs that make up the arc label."""
        first, codec = self._dependency[0], self._codec
        if self._decoding == "greedy" or not len(sentences):
            return {}
        if first.columns == codec.parts:
            return {first.name: codec.search_jointly(sentences, scores[first.name], first.strings)}
        if "deprel" in first.columns:
            return {first.name: self._search_with_relations(sentences, first, scores[first.name])}
        names = {o.name: tuple(name for (name,) in o.strings) for o in self._dependency}
        return codec.search(sentences, scores, names)

    def _search_with_relations(self, sentences: Sentences, output: Output, scores: Scores) -> Ids:
        """For labels that hold the relation too: each arc label scores as its best relation."""
        number_of: dict[tuple[str, ...], int] = {}
        arcs = np.array([number_of.setdefault(s[:-1], len(number_of)) for s in output.strings])
        # Labels are sorted, so those of one arc label stand together.
        best = np.maximum.reduceat(scores, np.flatnonzero(np.diff(arcs, prepend=-1)), axis=1)
        chosen = self._codec.search_jointly(sentences, best, list(number_of))
        return best_labels(np.where(arcs == chosen[:, None], scores, -np.inf))


class _Values:
    """What each label of an output puts in one column."""

    def __init__(self, values: tuple[str | None, ...]) -> None:
        encoded = pa.array(values, pa.string()).dictionary_encode()
        self._dictionary, self._has_null = encoded.dictionary, None in values
        self._numbers = encoded.indices.fill_null(-1).to_numpy()

    def take(self, ids: NDArray[Any]) -> pa.DictionaryArray:
        numbers, valid = self._numbers.take(ids), None
        if self._has_null:
            valid = pa.py_buffer(np.packbits(numbers >= 0, bitorder="little"))
            np.maximum(numbers, 0, out=numbers)
        indices = pa.Array.from_buffers(pa.int32(), len(ids), [valid, pa.py_buffer(numbers)])
        return pa.DictionaryArray.from_arrays(indices, self._dictionary, safe=False)


def _picked(scores: Scores, ids: Ids) -> Scores:
    picked: Scores = scores.take(np.arange(0, scores.size, scores.shape[1]) + ids)
    return picked


def decode_labels(
    sentences: Sentences, codec: Codec, *, constituency: bool, graph: GraphConfig | None = None
) -> Sentences:
    """Replace the label columns with the dependency tree, and any `tree` and `deps`."""
    trees = codec.decode(sentences)
    if constituency:
        from arcmill.encodings.constituency import decode, encoding_of, parts

        trees = trees.with_info(tree=decode(trees)).without_words(*parts(encoding_of(trees.words)))
    if graph:
        from arcmill.encodings.graph_codec import GraphCodec

        graph_codec = GraphCodec(graph)
        trees = graph_codec.decode(trees).without_words(*graph_codec.columns)
    return trees.without_words(*codec.parts, LEAF)
