"""How fast each encoding decodes, in words per second of CPU time on one core.

    python -m benchmarks.decoding TREEBANK.conllu

`decode` is labels to a repaired tree, and `search` is exact decoding from scores. Both run on the
treebank's sentences and on sentences ten times as long. No model is needed: the scores are those of
a simulated tagger, which gets about one word in ten wrong and knows how sure it is.
"""

import argparse
import json
import time
from collections.abc import Callable

import numpy as np

from arcmill.arrays import Scores
from arcmill.encodings.codec import Codec
from arcmill.encodings.config import EncodingConfig, encoding_names
from arcmill.encodings.labels import Labels
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import read_treebank

# Scores take memory for every label of every word, so a batch to decode repeats the scored one.
SCORED_WORDS, REPEATS = 20_000, 4
# How many standard deviations of noise the right label stands above the others.
SIGNAL = 3.0
LONGER = 10


def first_words(trees: Sentences, words: int) -> Sentences:
    """Whole sentences with about that many words, going round a small treebank again."""
    count = max(LONGER, words * len(trees) // trees.word_count)
    return trees.take(np.arange(count) % len(trees))


def joined(trees: Sentences, count: int) -> Sentences:
    """Make one sentence of every `count`, in which each root depends on the root before it."""
    offsets = np.append(trees.offsets[:-1:count], trees.word_count)
    longer = Sentences(offsets, trees.words)
    heads = trees.heads + (longer.positions - trees.positions)
    roots = np.flatnonzero(trees.heads == 0)
    heads[roots] = np.roll(longer.positions[roots], 1)
    heads[roots[::count]] = 0
    return longer.with_words(head=heads.astype(np.int32))


def simulated_scores(gold: Labels, random: np.random.Generator) -> Scores:
    """Each label's log-probability, given its frequency and a noisy look at the right one."""
    evidence = random.standard_normal((len(gold.ids), len(gold.names)), np.float32)
    evidence[np.arange(len(evidence)), gold.ids] += SIGNAL
    logits = SIGNAL * evidence + np.log(np.bincount(gold.ids), dtype=np.float32)
    scores: Scores = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return scores


def words_per_second(work: Callable[[], object], words: int) -> int:
    """The best of three runs, after one that loads the kernels."""
    work()
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return round(words / min(times))


def measure(codec: Codec, trees: Sentences) -> tuple[int, int]:
    """The speeds of `decode` and of `search`."""
    random, columns = np.random.default_rng(0), codec.encode(trees)
    gold = {part: Labels.from_arrow(columns[part]) for part in codec.parts}
    scores = {part: simulated_scores(labels, random) for part, labels in gold.items()}
    vocabularies = {part: tuple(labels.names) for part, labels in gold.items()}
    best = {
        part: Labels(scores[part].argmax(axis=1).astype(np.int32), vocabularies[part]).to_arrow()
        for part in codec.parts
    }
    tagged = trees.with_words(**best, deprel=columns["deprel"].dictionary_encode())
    batch = tagged.take(np.tile(np.arange(len(trees)), REPEATS))
    return (
        words_per_second(lambda: codec.decode(batch), batch.word_count),
        words_per_second(lambda: codec.search(trees, scores, vocabularies), trees.word_count),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("treebank")
    parser.add_argument("--encoding", action="append", choices=encoding_names())
    parser.add_argument("--lift", action="store_true", help="with pseudo-projective lifting")
    parser.add_argument("--words", type=int, default=SCORED_WORDS, help="how many words to score")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    trees = first_words(read_treebank(options.treebank).sentences, options.words)
    columns = ("decode", "decode_10x", "search", "search_10x")
    results = {}
    if not options.json:
        print(f"{trees.word_count / len(trees):.1f} words a sentence; words per second:")
        print(f"{'':<14}" + "".join(f"{column:>14}" for column in columns))
    for name in options.encoding or encoding_names():
        codec = Codec(EncodingConfig(name=name, lift=options.lift))
        short, long = measure(codec, trees), measure(codec, joined(trees, LONGER))
        results[name] = dict(zip(columns, (short[0], long[0], short[1], long[1]), strict=True))
        if not options.json:
            print(f"{name:<14}" + "".join(f"{speed:>14,}" for speed in results[name].values()))
    if options.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
