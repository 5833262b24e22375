"""The sentences that are most worth correcting: uncertain, unlike each other, and real prose."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from arcmill.analytics.database.connection import Connection, connect, explained
from arcmill.analytics.database.reading import read_sentences
from arcmill.analytics.draw.diagram import UNCERTAIN_BELOW
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.errors import ArcmillError
from arcmill.languages.codes import UNDETERMINED
from arcmill.languages.detection import detect_language
from arcmill.trees.sentences import Sentences
from arcmill.trees.writing import conllu_blocks

# The choice is among this many of the least certain sentences for each that is wanted.
_POOL, _LEAST_POOL = 20, 1000
# Of which there may be this many times more that are passed over, as foreign or as full of signs.
_LOOKED_AT = 10
# What an arc, and a document, count for each time that they have been chosen before.
_SEEN_ARC, _SEEN_DOCUMENT = 0.25, 0.8
_DIGITS = re.compile(r"\d+")

# Fragments and run-on lists come last: they teach little, and take long to correct.
_CANDIDATES = r"""
    SELECT doc_key, sentence, text,
        awkward OR split OR length(regexp_replace(text, '[\pL\pM ]', '', 'g')) > 0.2 * length(text)
    FROM (
        SELECT doc_key, sentence, avg(confidence) AS mean, count(*) NOT BETWEEN 5 AND 40 AS awkward
        FROM arcs ANTI JOIN (FROM sentences WHERE NOT (prose OR ?)) USING (doc_key, sentence)
        GROUP BY doc_key, sentence HAVING mean IS NOT NULL
        ORDER BY awkward, mean, doc_key, sentence LIMIT ?
    ) JOIN sentences USING (doc_key, sentence)
    QUALIFY 1 = row_number() OVER (
        PARTITION BY regexp_replace(lower(text), '\d+', '0', 'g') ORDER BY mean, doc_key, sentence
    )
    ORDER BY awkward, mean, doc_key, sentence
"""
_SAMPLE = "SELECT text FROM sentences WHERE words > 0 ORDER BY hash(doc_key, sentence) LIMIT 300"


def least_confident_conllu(
    corpus: CorpusFolder, count: int, all_text: bool = False
) -> Iterator[str]:
    """A block for each of `count` sentences, the most useful first. Prose, unless `all_text`."""
    with explained(corpus), connect(corpus, "trees") as connection:
        pool = read_sentences(connection, _pool(connection, count, all_text))
    chosen = pool.take(_varied(pool, count))
    blocks = conllu_blocks(chosen.with_info(newdoc=chosen.info["doc_id"]))
    for block, confidences in zip(blocks, chosen.lists("confidence"), strict=True):
        doubted = [str(i) for i, value in enumerate(confidences, 1) if value < UNCERTAIN_BELOW]
        hint = f"\n# uncertain_words = {' '.join(doubted)}" if doubted else ""
        yield block.replace("\n# text = ", f"{hint}\n# text = ", 1)


def _pool(connection: Connection, count: int, all_text: bool) -> pa.Table:
    size = max(_POOL * count, _LEAST_POOL)
    languages = Counter(detect_language(text) for (text,) in connection.execute(_SAMPLE).fetchall())
    del languages[UNDETERMINED]
    accepted = {UNDETERMINED, *(code for code, _ in languages.most_common(1))}
    good, others = list[tuple[int, int]](), list[tuple[int, int]]()
    candidates = connection.execute(_CANDIDATES, [all_text, _LOOKED_AT * size])
    for key, number, text, odd in candidates.fetchall():
        (others if odd or detect_language(text) not in accepted else good).append((key, number))
        if len(good) == size:
            break
    if not (keys := good + others[: max(count - len(good), 0)]):
        if connection.sql("FROM arcs WHERE confidence IS NOT NULL LIMIT 1").fetchall():
            raise ArcmillError("no parsed sentence of this corpus is prose: pass --all-text")
        raise ArcmillError("no sentence of this corpus has a confidence, as imported ones do not")
    return pa.table(list(map(list, zip(*keys, strict=True))), ["doc_key", "sentence"])


def _varied(pool: Sentences, count: int) -> list[int]:
    """Choose greedily by uncertainty per word, counting only arcs that are not yet covered."""
    documents = pool.info["document"].to_pylist()
    doubts = np.split(1 - np.asarray(pool.words["confidence"]), pool.offsets[1:-1])
    arcs = []
    for forms, heads in zip(pool.lists("form"), pool.lists("head"), strict=True):
        plain = ["", *(_DIGITS.sub("0", form.lower()) for form in forms)]
        arcs.append([(form, plain[head]) for form, head in zip(plain[1:], heads, strict=True)])
    seen_arcs, seen_documents = Counter[tuple[str, str]](), Counter[int]()

    def entry(index: int) -> tuple[float, int]:
        news = [_SEEN_ARC ** seen_arcs[arc] for arc in arcs[index]]
        # A near copy teaches little, however doubtful its one new word is.
        novelty = np.mean(news) ** 2 * _SEEN_DOCUMENT ** seen_documents[documents[index]]
        worth = doubts[index] @ news / len(news) * novelty
        return -float(worth), index

    # Worth only falls, so a sentence whose fresh worth still leads is the best of all.
    waiting, chosen = sorted(map(entry, range(len(pool)))), list[int]()
    while waiting and len(chosen) < count:
        fresh = entry(heapq.heappop(waiting)[1])
        if waiting and fresh > waiting[0]:
            heapq.heappush(waiting, fresh)
            continue
        chosen.append(fresh[1])
        seen_arcs.update(set(arcs[fresh[1]]))
        seen_documents[documents[fresh[1]]] += 1
    return chosen
