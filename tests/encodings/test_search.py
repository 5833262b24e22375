"""Exact decoding against brute force."""

from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from arcmill.arrays import offsets_of
from arcmill.encodings.viterbi import ANYWHERE, Balance, Effect
from tests.encodings.oracles import NAMES, all_trees, codec_of, labelled, random_tree, sentences_of


def bits_balance(labels, roots=1):
    """A label's first bit is None where its word's arc lies in another plane."""
    right, left = roots, []
    for head_left, farthest, has_left, has_right in labels:
        if (head_left == "1" and not right) or (has_left == "1" and "1" not in left):
            return False
        right += (has_right == "1") - (head_left == farthest == "1")
        while has_left == "1" and left.pop() != "1":
            pass
        left += [farthest] * (head_left == "0")
    return not right and not left


def seven_bits_balance(labels):
    first = [(b[0] if b[1] == "0" else None, b[2], b[3], b[4]) for b in labels]
    second = [(b[0] if b[1] == "1" else None, b[2], b[5], b[6]) for b in labels]
    return bits_balance(first) and bits_balance(second, roots=0)


def brackets_balance(labels):
    for opener, closer in ("<\\", "/>"):
        text = "".join(bracket for bracket in "".join(labels) if bracket in (opener, closer))
        while opener + closer in text:
            text = text.replace(opener + closer, "")
        if text or opener in labels[0]:
            return False
    return True


def hexatags_balance(labels):
    tags = [tag[0] for label in labels for tag in label.split("-")]
    depths = np.cumsum([{"l": 1, "R": -1}.get(tag, 0) for tag in tags])
    alternate = len(tags) == 2 * len(labels) - 1 and "-" not in labels[-1]
    return alternate and depths.min() >= 1 and depths[-1] == 1


def computes_a_tree(labels, hybrid=False):
    stack, heads = [0], []
    places = {"LA": (-1, -2), "RA": (-2, -1), "LA2": (-1, -3), "RA2": (-3, -1)}
    for word, label in enumerate(labels, 1):
        stack.append(word)
        for transition in label.split("-")[1:]:
            if hybrid and transition == "LA":
                if word == len(labels) or not stack.pop():
                    return False
                continue
            head, dependent = places[transition]
            if len(stack) < -min(head, dependent) or not stack[dependent]:
                return False
            heads.append(stack[head])
            del stack[dependent]
    return stack == [0] and heads.count(0) == 1


WELL_FORMED = {
    "4bit": bits_balance,
    "7bit": seven_bits_balance,
    "hexa": hexatags_balance,
    "arc-standard": computes_a_tree,
    "attardi": computes_a_tree,
    "arc-hybrid": partial(computes_a_tree, hybrid=True),
    **dict.fromkeys(("brackets", "2p-greedy", "2p-prop"), brackets_balance),
}


def random_scores(random, words, labels):
    """From flat to sharply peaked, with some labels ruled out."""
    scores = random.standard_normal((words, labels)) * random.choice([0.3, 3, 40])
    scores[random.random(scores.shape) < 0.05] = -np.inf
    return scores.astype(np.float32)


def assert_best(chosen, scores, candidates):
    """`candidates` are the well-formed sequences. Says whether any of them had a chance."""
    best = max((scores[range(len(scores)), ids].sum() for ids in candidates), default=-np.inf)
    if best == -np.inf:
        assert chosen.tolist() == scores.argmax(axis=1).tolist()
        return False
    assert tuple(chosen) in candidates
    assert scores[range(len(scores)), chosen].sum() == pytest.approx(best, abs=1e-3)
    return True


@pytest.mark.parametrize("jointly", [False, True])
@pytest.mark.parametrize("name", WELL_FORMED)
def test_the_search_finds_the_best_balanced_labels(name, jointly):
    random, codec, solved = np.random.default_rng(0), codec_of(name), []
    for length in [1, 2, 3, 3, 4, 4, 4, 5, 5]:
        lengths = [length] if length == 5 else [length, length, 3]
        known = labelled(codec, sentences_of([random_tree(random, n) for n in lengths]))
        whole = list(zip(*(known.words[part].to_pylist() for part in codec.parts), strict=True))
        batch = sentences_of([list(range(length))] * 12)
        tasks = (
            [sorted(set(whole))] if jointly else [sorted(set(c)) for c in zip(*whole, strict=True)]
        )
        scores = [
            np.concatenate([random_scores(random, length, len(task)) for _ in range(12)])
            for task in tasks
        ]
        if jointly:
            found = [codec.search_jointly(batch, scores[0], tasks[0])]
        else:
            by_part = [dict(zip(codec.parts, values, strict=True)) for values in (scores, tasks)]
            found = codec.search(batch, *by_part).values()
        for task, matrix, ids in zip(tasks, scores, found, strict=True):
            labels = task if jointly else [(label,) for label in task]
            candidates = {
                sequence
                for sequence in product(range(len(task)), repeat=length)
                if all(map(WELL_FORMED[name], zip(*(labels[i] for i in sequence), strict=True)))
            }
            for pair in zip(np.split(ids, 12), np.split(matrix, 12), strict=True):
                solved.append(assert_best(*pair, candidates))
    assert np.mean(solved) > 0.6


@pytest.mark.parametrize(
    ("name", "jointly"),
    [("absolute", False), ("relative", False), ("rel-pos", False), ("rel-pos", True)],
)
@pytest.mark.parametrize("length", [1, 2, 3, 4, 5])
def test_head_selection_finds_the_best_tree(name, jointly, length):
    random, codec = np.random.default_rng(length), codec_of(name)
    trees = labelled(codec, sentences_of(all_trees(length)))
    columns = [trees.words[part].to_pylist() for part in codec.parts]
    columns = [list(zip(*columns, strict=True))] if jointly else columns
    vocabularies = [sorted(set(column)) for column in columns]
    # [task, tree, word]
    ids = [list(map(v.index, c)) for v, c in zip(vocabularies, columns, strict=True)]
    ids = np.reshape(ids, (len(ids), -1, length))
    batch = trees.take([0] * 30)
    scores = [random_scores(random, batch.word_count, len(v)) for v in vocabularies]
    if jointly:
        found = [codec.search_jointly(batch, scores[0], vocabularies[0])]
    else:
        by_part = [dict(zip(codec.parts, values, strict=True)) for values in (scores, vocabularies)]
        found = list(codec.search(batch, *by_part).values())
    for rows in np.split(np.arange(batch.word_count), len(batch)):
        totals = sum(m[rows, own].sum(axis=1) for m, own in zip(scores, ids, strict=True))
        best = ids[:, totals.argmax()]
        if totals.max() == -np.inf:
            best = [matrix[rows].argmax(axis=1) for matrix in scores]
        assert np.array_equal([task[rows] for task in found], best)


def test_long_sentences_agree_with_a_plain_viterbi_search_within_the_caps():
    random, caps = np.random.default_rng(0), (3, 2)
    changes = [*product((-1, 0, 1), repeat=2), (2, 0), (-2, -1)]
    effects = {str(c): Effect(tuple(random.integers(0, 2, 2).tolist()), c) for c in changes}
    effects |= {"up": Effect((0, 0), (1, 0), ANYWHERE), "flat": Effect((0, 0), (0, 0))}
    balance = Balance(effects.get, caps, start=(1, 0), end=(0, 0))
    for scale in (0.2, 1, 5, 50):
        scores = (random.standard_normal((120, len(effects))) * scale).astype(np.float32)
        paths = {(1, 0): (0.0, [])}
        for row in scores.tolist():
            reached = {}
            for (a, b), (total, path) in paths.items():
                for label, (needs, change, *_) in enumerate(effects.values()):
                    after = a + change[0], b + change[1]
                    fits = 0 <= after[0] <= caps[0] and 0 <= after[1] <= caps[1]
                    if fits and a >= needs[0] and b >= needs[1]:
                        new = total + row[label], [*path, label]
                        reached[after] = max(reached.get(after, new), new)
            paths = reached
        found = balance.search(offsets_of(np.array([120])), scores, list(effects))
        assert found.tolist() == paths[0, 0][1]


@pytest.mark.parametrize("name", NAMES)
def test_well_formed_best_labels_are_kept_however_deep(name):
    codec = codec_of(name)
    nested = [*range(200, 100, -1), *range(102, 201), 0]
    gold = labelled(codec, sentences_of([[2, 3, 0, 3, 6, 2], list(range(200)), nested, [0]]))
    columns = {part: gold.words[part].dictionary_encode() for part in codec.parts}
    scores = {p: np.eye(len(c.dictionary), dtype=np.float32)[c.indices] for p, c in columns.items()}
    vocabularies = {part: tuple(c.dictionary.to_pylist()) for part, c in columns.items()}
    for part, ids in codec.search(gold, scores, vocabularies).items():
        assert ids.tolist() == columns[part].indices.to_pylist()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fault", [0, np.nan, -np.inf, np.inf])
def test_a_tiny_vocabulary_or_broken_scores_still_give_trees(name, fault):
    random, codec = np.random.default_rng(0), codec_of(name)
    known = labelled(codec, sentences_of([[2, 0]]))
    vocabularies = {p: ("<unknown>", *dict.fromkeys(known.lists(p)[0])) for p in codec.parts}
    batch = sentences_of([list(range(length)) for length in (1, 3, 2, 40)])
    scores = {p: random_scores(random, 46, len(names)) for p, names in vocabularies.items()}
    for matrix in scores.values():
        matrix[2], matrix[9, 1] = fault, fault
    found = codec.search(batch, scores, vocabularies)
    labels = {part: pa.array(vocabularies[part]).take(ids) for part, ids in found.items()}
    trees = codec.decode(batch.with_words(**labels)).lists("head")
    assert [heads.count(0) for heads in trees] == [1] * 4


def test_where_the_labels_allow_no_balance_each_word_keeps_its_best():
    scores = np.log([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]], dtype=np.float32)
    batch, vocabulary = sentences_of([[0, 1, 2]]), ("0100", "1110")
    found = codec_of("4bit").search(batch, {"label": scores}, {"label": vocabulary})
    assert found["label"].tolist() == [0, 1, 0]
