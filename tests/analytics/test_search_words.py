"""Words, CQL, concordances and rates, against the exported CoNLL-U as `conllu` reads it."""

import csv
import io
import json
import re
from collections import Counter
from datetime import date
from random import Random

import conllu
import pytest
from rich.cells import cell_len

from arcmill import UsageError, open_corpus
from arcmill.analytics.draw.terminal import ConcordanceLine, concordance
from arcmill.analytics.search.pattern import collocate_pattern
from tests.analytics.support import HOSTILE, arcmill, imported, rows, tree

SPEECHES = [
    ("Whig", "1994", "1994-11-03", "The nets are old. We mend the nets."),
    ("Tory", "2011", "2011-01-31T23:30:00-05:00", "The ferry left."),
    ("Whig", "1990", "1990-02-01", "Nets and boats wait in the harbour for the morning."),
    ("it's", "2003", "2003-07-09", "Nobody came."),
    (None, "n.d.", None, "She sold the nets."),
]
SPLIT = (
    "1-2\tDon’t\t_\t_\t_\t_\t_\t_\t_\t_\n"
    + tree("Do/do/AUX/3/aux n’t/not/PART/3/advmod go/go/VERB/0/root")
    + tree("a/a/DET/4/det well/well/ADV/4/advmod -/-/PUNCT/4/punct known/know/VERB/0/root")
    + tree("東京/東京/PROPN/2/compound 大学/大学/NOUN/0/root へ/へ/ADP/2/case")
    + tree("İZMİR/İzmir/PROPN/0/root")
    + tree("very/very/ADV/4/dep very/very/ADV/4/dep very/very/ADV/4/dep CAFÉ/café/NOUN/0/root")
)


def exported(folder):
    """Each sentence's words, with its document's id."""
    found, doc_id = [], None
    for sentence in conllu.parse(arcmill("export", folder)):
        doc_id = sentence.metadata.get("newdoc id", doc_id)
        found.append((doc_id, [word for word in sentence if isinstance(word["id"], int)]))
    return found


@pytest.fixture(scope="module")
def speeches(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("speeches")
    records = [
        {"id": n, "party": party, "year": year, "date": day, "day": day and day[:10], "text": text}
        | {"match": "kept"}
        for n, (party, year, day, text) in enumerate(SPEECHES)
    ]
    (folder / "in.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    kept = [f"--keep={name}" for name in ("party", "year", "date", "day:date", "match")]
    options = ["--model", tiny_model, "--workers", 1, *kept]
    arcmill("parse", folder / "in.jsonl", "--out", folder / "corpus", *options)
    return folder / "corpus"


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    return open_corpus(imported(tmp_path_factory.mktemp("split"), SPLIT))


def test_words_and_phrases_match_by_form_or_lemma(gold):
    corpus, random = open_corpus(gold), Random(1)
    sentences = [words for _, words in exported(gold)]
    for size in [1, 1, 2, 3] * 2:
        words = random.choice([s for s in sentences if len(s) > 3])
        start = random.randrange(len(words) - size)
        phrase = [random.choice([w["form"], w["lemma"]]) for w in words[start : start + size]]
        expected = sum(
            all(
                wanted.lower() in (word["form"].lower(), word["lemma"].lower())
                for wanted, word in zip(phrase, own[first:], strict=False)
            )
            for own in sentences
            for first in range(len(own) - size + 1)
        )
        assert corpus.count(" ".join(phrase).title()) == expected > 0, phrase


@pytest.mark.parametrize(
    ("query", "spans"),
    [
        ("don't", [(1, 2)]),
        ("don't go", [(1, 3)]),
        ("not go", [(2, 3)]),
        ("Well-known", [(2, 4)]),
        ('"a well-known"', [(1, 4)]),
        ("well-kno", []),
        ("東京大学", [(1, 2)]),
        ("京大", []),
        ("very very", [(1, 2), (2, 3)]),
        ("cafe\u0301", [(4, 4)]),
        ("izmir", [(1, 1)]),
        ("kno*", [(4, 4)]),
        ('"café"', []),
        ('"café"%c', [(4, 4)]),
        ("[lc='café'] within <s/>", [(4, 4)]),
        ('[word=="."]', []),
        ('"very"+', [(1, 3)]),
    ],
)
def test_a_query_need_not_know_how_words_were_cut(split, query, spans):
    found = split.concordance(query).to_pylist()
    assert [(row["first_word"], row["last_word"]) for row in found] == spans


TESTS = {
    '[upos="NOUN"]': lambda w: w["upos"] == "NOUN",
    '[upos="DET|ADJ"]': lambda w: w["upos"] in ("DET", "ADJ"),
    '[upos!="PUNCT" & !(deprel="nsubj" | lemma="the")]': lambda w: (
        w["upos"] != "PUNCT" and w["deprel"] != "nsubj" and w["lemma"] != "the"
    ),
    '[Number!="Sing"]': lambda w: (w["feats"] or {}).get("Number") != "Sing",
    '"t.*"%c': lambda w: w["form"][0] in "tT",
    "[]": lambda w: True,
}
REPEATS = {"": (1, 1), "?": (0, 1), "*": (0, 99), "+": (1, 99), "{2}": (2, 2), "{0,2}": (0, 2)}


def end_of_match(items, words, start):
    """Past the last word, by backtracking: a gap takes the fewest words, and the rest the most."""
    if not items:
        return start
    (test, repeat), rest = items[0], items[1:]
    sizes = range(REPEATS[repeat][0], min(REPEATS[repeat][1], len(words) - start) + 1)
    for size in sizes if test == "[]" else reversed(sizes):
        if all(map(TESTS[test], words[start : start + size])) and (
            end := end_of_match(rest, words, start + size)
        ):
            return end
    return None


def test_sequences_agree_with_backtracking(gold):
    corpus, random, matching = open_corpus(gold), Random(2), 0
    sentences = [words for _, words in exported(gold)]
    while matching < 20:
        items = [
            (random.choice(list(TESTS)), random.choice(["", "", *REPEATS]))
            for _ in range(random.randint(1, 3))
        ]
        if not any(REPEATS[repeat][0] for _, repeat in items):
            continue
        expected = Counter()
        for words in sentences:
            reached = 0
            for start in range(len(words)):
                if (end := end_of_match(items, words, start) or 0) > reached:
                    expected[" ".join(w["form"] for w in words[start:end])] += 1
                    reached = end
        query = " ".join(map("".join, items))
        found = corpus.count_by(query, "match.form").to_pydict()
        assert dict(zip(found["match.form"], found["count"], strict=True)) == expected, query
        matching += bool(expected)


def test_groups_alternatives_and_labels(split):
    query = '(1:"a" "well" | "Do") ("-" | "n’t")+ V:[upos="VERB"]'
    assert [match.nodes for match in split.search(query)] == [
        {"1": 1, "2": 2, "V": 3},
        {"1": 1, "2": 2, "3": 3, "V": 4},
    ]
    found = split.count_by(query, "1.form", "V.lemma").select([0, 1, 2]).to_pydict()
    assert found == {"1.form": ["a", None], "V.lemma": ["know", "go"], "count": [1, 1]}
    assert split.count(query, filters={"V.lemma": "go"}) == 1


@pytest.mark.parametrize(
    ("key", "groups"),
    [
        ("party", ["Whig", "Tory", "Whig", "it's", None]),
        ("year", ["1994", "2011", "1990", "2003", "n.d."]),
        ("year:10", [1990, 2010, 1990, 2000, None]),
        ("date:month", ["1994-11", "2011-02", "1990-02", "2003-07", None]),
        ("day:quarter", ["1994-Q4", "2011-Q1", "1990-Q1", "2003-Q3", None]),
        ("day:decade", [1990, 2010, 1990, 2000, None]),
    ],
)
def test_rates_and_the_sentences_behind_each_count(speeches, key, groups):
    hits, sizes, corpus = Counter(), Counter(), open_corpus(speeches)
    for doc_id, words in exported(speeches):
        sizes[groups[int(doc_id)]] += len(words)
        hits[groups[int(doc_id)]] += sum(word["form"].lower() == "the" for word in words)
    order = sorted(sizes, key=lambda group: (group is None, group))
    order = ["Whig", "Tory", None] if key == "party" else order
    found = json.loads(arcmill("search", speeches, '"the"%c', "--by", key, "--json"))
    assert [tuple(row.values()) for row in found] == [
        (group, hits[group], sizes[group], round(1e6 * hits[group] / sizes[group], 2))
        for group in order
    ]
    for group in order:
        assert corpus.count('"the"%c', filters={key: group}) == hits[group]
    printed = arcmill("search", speeches, '"the"%c', "--by", key, "--sql")
    assert rows(speeches, printed) == [tuple(row.values()) for row in found]


def test_filters(speeches):
    corpus = open_corpus(speeches)
    days = corpus.count_by("nets", "day")["day"].to_pylist()
    assert days == [date(1990, 2, 1), date(1994, 11, 3), None]
    assert corpus.count("nets", filters={"day": days[:2], "party": "Whig"}) == 3
    assert corpus.count("nets", filters={"party": "' OR true --"}) == 0
    assert arcmill("search", speeches, "nets", "--count", "--language", "xx") == "0\n"
    ((language,),) = rows(speeches, "SELECT DISTINCT text_language FROM documents WHERE doc_id = 0")
    query = "SELECT DISTINCT doc_id FROM arcs"
    assert rows(speeches, query, "--filter", "year:10=2010") == [("1",)]
    assert ("0",) in rows(speeches, query, "--language", language)
    for filters, message in [
        ({"day": "soon"}, "needs a date"),
        ({"party:month": "1"}, "cannot be put in these bins"),
        ({"year:0": "1"}, "expected a width"),
        ({"colour": "red"}, "has a field 'colour'"),
    ]:
        with pytest.raises(UsageError, match=message):
            corpus.count("nets", filters=filters)


def test_the_csv_has_the_context_and_the_kept_fields(speeches):
    text = arcmill("search", speeches, "mend the", "--format", "csv", "--context", 1)
    (row,) = csv.DictReader(io.StringIO(text))
    assert [row[name] for name in ("left", "match", "right")] == ["We", "mend the", "nets"]
    assert [row[name] for name in ("party", "day", "meta.match")] == ["Whig", "1994-11-03", "kept"]


@pytest.mark.parametrize("side", ["left", "right", "match"])
def test_sorting_goes_outwards_from_the_match(gold, side):
    corpus, keys = open_corpus(gold), []
    matches = list(corpus.search('[upos="ADP"] []', sort=side))
    for match in matches:
        forms, first = [word.form.lower() for word in match.sentence], match.nodes["1"] - 1
        near = {
            "left": forms[:first][::-1],
            "right": forms[first + 2 :],
            "match": forms[first:][:2],
        }
        keys.append(near[side][:5])
    plain = [key for key in keys if "".join(key).isascii()]
    assert plain == sorted(plain)
    assert len(keys) == corpus.count('[upos="ADP"] []') > 10
    assert list(corpus.search('[upos="ADP"] []', 4, sort=side, offset=3)) == matches[3:7]


def test_a_seed_keeps_its_sample(gold):
    def drawn(**options):
        return open_corpus(gold).concordance('[upos="NOUN"]', **options).to_pylist()

    every, some = drawn(), drawn(sample=10, seed=1)
    assert len(some) == 10
    assert some == [row for row in every if row in some] == drawn(sample=10, seed=1)
    assert drawn(sample=10, seed=2) != some != every[:10]
    assert all(row in some for row in drawn(sample=10, seed=1, sort="left"))
    assert drawn(sample=10**6) == every


@pytest.mark.parametrize("width", [None, 50])
def test_matches_stand_in_one_column(width):
    lines = [
        ConcordanceLine("a:1", "東京の大学で" * 4, "X", "を読む" * 9),
        ConcordanceLine("long:12", "cafe\u0301", "X", "to go " * 9),
        ConcordanceLine("b:1", "אני קורא", "X", "בבית"),
    ]
    shown = [re.sub("[\u2066-\u2069\n]", "", line) for line in concordance(lines, width, False)]
    assert len({cell_len(line[: line.index("X")]) for line in shown}) == 1
    assert shown[2].endswith("בבית  X  אני קורא")
    assert max(map(cell_len, shown)) <= width if width else "…" not in "".join(shown)


def test_rare_collocates_are_left_out_and_keywords_count_documents(tmp_path):
    def document(name, *objects):
        trees = (tree(f"mend/mend/VERB/0/root {noun}/{noun}/NOUN/1/obj") for noun in objects)
        return f"# newdoc id = {name}\n" + "".join(trees)

    text = document("a", *["net"] * 3) + document("a", "net", "oar") + document("b", "oar", "net")
    corpus = open_corpus(imported(tmp_path, text))

    def collocates(**parameters):
        return corpus.sql("collocates", **parameters)["collocate"].to_pylist()

    assert collocates(lemma="mend") == ["net"]
    assert collocates(lemma="mend", min_count=2) == ["net", "oar"]
    assert collocates(lemma="oar") == ["mend"]
    found = corpus.sql("keywords", by="doc_id", value="a").to_pylist()
    spread = {
        row["lemma"]: (row["count"], row["documents"], row["other_documents"]) for row in found
    }
    assert spread == {"mend": (5, 2, 1), "net": (4, 2, 1), "oar": (1, 1, 1)}


def test_a_collocate_leads_to_the_sentences_that_it_counts(gold, hostile):
    for folder, lemma in [(gold, "ferry"), (hostile, "see")]:
        corpus = open_corpus(folder)
        found = corpus.sql("collocates", lemma=lemma, min_count=1).to_pylist()
        assert found
        for row in found[: len(HOSTILE)]:
            pattern = collocate_pattern(lemma, row["relation"], row["role"], row["collocate"])
            assert corpus.count(pattern) == row["count"]
