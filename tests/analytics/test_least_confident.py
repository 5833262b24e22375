import json
import re

import pytest

from arcmill.analytics.least_confident import least_confident_conllu
from arcmill.corpus.format.folder import open_folder
from arcmill.trees.treebank import read_treebank
from tests.operations.corpora import DOCUMENTS, query
from tests.support import call_arcmill

# The least certain of all, in many copies that differ in one word.
NONSENSE = [
    f"Of under {noun} very went they beside although green the an."
    for noun in ("cats", "dogs", "owls", "eels", "ants", "hens")
]
GERMAN = "Die Fähre verließ den Hafen am Mittag, und die Möwen folgten ihr auf das offene Meer."


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubts")
    texts = [*NONSENSE, NONSENSE[0], GERMAN, "12 | 13 | 14 | 15 | 16"]
    lines = [json.dumps({"id": f"odd {i}", "text": text}) + "\n" for i, text in enumerate(texts)]
    (folder / "dump.jsonl").write_text("".join(DOCUMENTS + lines))
    call_arcmill("parse", folder / "dump.jsonl", "--out", folder / "corpus", "--workers=1")
    return folder / "corpus"


def exported(corpus, count, all_text=False):
    file = corpus.parent / "export.conllu"
    file.write_text("".join(least_confident_conllu(open_folder(corpus), count, all_text)), "utf-8")
    return file.read_text("utf-8"), read_treebank(str(file)).sentences.info["text"].to_pylist()


def test_the_sentences_are_uncertain_varied_and_prose(corpus):
    conllu, texts = exported(corpus, 6)
    assert len(set(texts)) == 6
    assert texts[0] in NONSENSE and len(set(texts) & set(NONSENSE)) <= 3
    assert GERMAN not in texts and not any("|" in text for text in texts)
    confidences = {}
    for key, number, word, value in query(corpus, "arcs", "doc_key, sentence, word, confidence"):
        confidences.setdefault(f"{key}-{number}", {})[word] = value
    means = {name: sum(words.values()) / len(words) for name, words in confidences.items()}
    chosen = re.findall(r"# sent_id = (.*)", conllu)
    assert max(means[name] for name in chosen) <= sorted(means.values())[len(means) // 2]
    doubted = re.search(r"# uncertain_words = (.*)", conllu)[1].split()
    least = sorted(confidences[chosen[0]], key=confidences[chosen[0]].get)[: len(doubted)]
    assert sorted(least) == list(map(int, doubted))


def test_asking_for_more_than_there_is_gives_each_text_once(corpus):
    every = {text for (text,) in query(corpus, "sentences", "text")}
    assert sorted(exported(corpus, 10_000, all_text=True)[1]) == sorted(every)
    assert every - set(exported(corpus, 10_000)[1]) == {"12 | 13 | 14 | 15 | 16"}
