"""What a parse puts in the tables."""

import gzip
import json

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from arcmill.corpus.format import parts
from arcmill.corpus.format.tables import tables
from arcmill.corpus.run import commands as run
from arcmill.corpus.worker import stages
from arcmill.errors import UsageError
from tests.corpus.readers.dumps import parquet
from tests.corpus.readers.published import PUBLISHED, TEXTS
from tests.corpus.support import LINES, assert_same_rows
from tests.support import SAMPLE_TREEBANK

COLUMNS = {
    "arcs": "doc_key doc_id sentence word form lemma upos xpos feats head deprel head_form "
    "head_lemma head_upos start_char end_char token confidence repaired",
    "sentences": "doc_key doc_id sentence start_char end_char text words split tree prose language",
    "documents": "doc_key doc_id source position sentences words model topic parse_run "
    "ingested_at model_version text_hash spacing text_language",
    "rejects": "source position reason detail",
}
ODD_TEXTS = [
    "Rain fell.\x00 Roads closed.",
    "Go home.\u2028Then rest. 5\u00a0000 \u200b euros",
    "We won \u2764\ufe0f \U0001f1ee\U0001f1f8 again.",
    "\n\n  Owls   hunt.\r\n \r\nMice hide.\n",
    "We can't stay.",
    "",
    " \n",
    "See " + "Qx9z" * 50000 + " here.",
    "and then we walked " * 4000,
]
each_segmenter = pytest.mark.parametrize("segmenter", ["network", "udpipe"])


@each_segmenter
def test_offsets_heads_and_counts_are_true(space, segmenter):
    texts = [json.loads(line)["text"] for line in LINES] + ODD_TEXTS
    space.write("dump.jsonl", *({"id": n, "text": text} for n, text in enumerate(texts)))
    space.parse(segmenter=segmenter)
    rows = space.rows()
    assert [document["doc_id"] for document in rows["documents"]] == list(
        map(str, range(len(texts)))
    )
    words = {(arc["doc_key"], arc["sentence"], arc["word"]): arc for arc in rows["arcs"]}
    for arc in rows["arcs"]:
        surface = texts[int(arc["doc_id"])][arc["start_char"] : arc["end_char"]]
        assert surface.replace("\u00a0", " ") == (arc["token"] or arc["form"])
        head = words.get((arc["doc_key"], arc["sentence"], arc["head"]), {})
        assert all(arc[f"head_{name}"] == head.get(name) for name in ("form", "lemma", "upos"))
        assert 0 <= arc["confidence"] <= 1
    for sentence in rows["sentences"]:
        text = texts[int(sentence["doc_id"])]
        assert sentence["text"] == text[sentence["start_char"] : sentence["end_char"]]
    assert {s["doc_id"] for s in rows["sentences"] if s["split"]} == {str(len(texts) - 1)}
    assert max(sentence["words"] for sentence in rows["sentences"]) == 256


@pytest.mark.parametrize("records", [LINES, []])
def test_other_programs_read_the_declared_columns(space, records):
    space.write("dump.jsonl", *records)
    space.parse(keep="topic", shard_mb=0.001)
    for table, names in COLUMNS.items():
        folder, count = space.out / table, len(space.rows()[table])
        assert list(pd.read_parquet(folder).columns) == names.split()
        assert pl.read_parquet(folder / "*.parquet").shape == (count, len(names.split()))
        assert space.query(table, "count(*)") == [(count,)]
        assert len({pq.read_schema(part) for part in folder.iterdir()}) == 1


@each_segmenter
def test_every_record_is_a_document_a_reject_or_filtered(space, segmenter):
    space.write(
        "dump.jsonl",
        b'{"id": "s\\ud83d", "text": "Nice \\ud83d day.", "lang": "en", "year": null}\n',
        {"id": "twin", "text": "Bees hum.", "lang": "en", "year": 2020},
        {"id": "twin", "text": "Owls hunt.", "lang": "en", "year": "n/a"},
        {"text": "Hola.", "lang": "es"},
        {"text": None, "lang": "en"},
        '{"text": "cut\n',
        b'{"text": "The caf\xe9 opens late.", "lang": "en"}\n',
        {"text": "Tides turn.", "lang": "en"},
    )
    summary = space.parse(keep="year:int", where=("lang=en",), segmenter=segmenter, shard_mb=1e-4)
    counts = {"records": 8, "documents": 4, "rejects": 3, "filtered": 1, "misfits": 1}
    assert counts.items() <= summary.figures().items()
    assert not summary.faults()
    assert space.query("documents", "position, doc_id, year") == [
        (1, "s\ufffd", None),
        (2, "twin", 2020),
        (3, "twin", None),
        (8, f"{space.inbox}/dump.jsonl:8", None),
    ]
    reasons = [(5, "invalid_text"), (6, "invalid_json"), (7, "invalid_encoding")]
    assert space.query("rejects", "position, reason") == reasons
    space.rows()


@pytest.mark.parametrize("shard_mb", [0.0001, 0.001])
def test_the_shard_size_changes_no_row(space, shard_mb):
    records = [json.loads(line) for line in LINES]
    space.write("a.jsonl", *LINES, "[1]\n", *LINES)
    space.write("b.jsonl.gz", gzip.compress("".join([*LINES, "nothing\n", *LINES]).encode()))
    space.write("c.parquet", parquet({"text": [r["text"] for r in records]}, row_group_size=2))
    space.write("d.conllu", SAMPLE_TREEBANK.read_bytes())
    space.write("e.txt", "Bees hum.")
    assert space.parse(shard_mb=shard_mb).totals.shards > 8
    assert_same_rows(space.rows(), space.fresh_rows())


def test_filtered_records_are_counted_once_in_a_file_that_is_cut_by_copying(space):
    records = [
        {"text": "Bees hum.", "lang": lang}
        for lang in ["es", "en", "es", "es", "en", "en", "es", "es"]
    ]
    space.write(
        "a.jsonl.gz", gzip.compress("".join(f"{json.dumps(r)}\n" for r in records).encode())
    )
    figures = space.parse(shard_mb=1e-5, where=("lang=en",)).figures()
    assert [figures[name] for name in ("shards", "records", "filtered")] == [3, 8, 5]
    space.rows()


@each_segmenter
def test_a_document_gets_the_same_rows_alone_or_in_any_company(space, segmenter):
    def arcs(name, lines):
        space.write("dump.jsonl", *lines)
        space.parse(space.folder / name, segmenter=segmenter)
        rows = space.rows(space.folder / name)
        own = [arc for arc in rows["arcs"] if arc["doc_id"] == json.loads(LINES[2])["id"]]
        return {**{table: [] for table in tables()}, "arcs": own}

    alone = arcs("alone", LINES[2:3])
    assert_same_rows(arcs("among", LINES), alone, ["doc_key"])
    assert_same_rows(arcs("reversed", LINES[::-1]), alone, ["doc_key"])


def test_a_long_document_goes_on_in_slices_that_do_not_show(space, monkeypatch):
    space.write("dump.jsonl", *LINES, {"id": "x" * 500, "text": "Tides turn. " * 100})
    expected = space.fresh_rows()
    monkeypatch.setattr(stages, "_SLICE_WORDS", 50)
    monkeypatch.setattr(parts, "_LEAST_GROUP_BYTES", 5500)
    space.parse()
    arcs, sentences = (
        pq.read_metadata(next(space.out.glob(f"{t}/*"))) for t in ("arcs", "sentences")
    )
    # A slice has enough arcs for a row group, and too few sentences.
    assert 1 < sentences.num_row_groups < 20 < arcs.num_row_groups
    assert_same_rows(space.rows(), expected)


def test_small_files_share_a_part(space):
    for number in range(300):
        space.write(f"{number}.txt", "Bees hum.")
    assert space.parse(shard_mb=0.25).figures()["documents"] == 300
    assert len(list(space.out.glob("arcs/*"))) == 2


@pytest.mark.parametrize("dump", PUBLISHED)
def test_a_published_dump_is_parsed(space, dump):
    name, content, options, *_ = PUBLISHED[dump]
    space.write(name.rpartition("/")[2], content)
    assert not space.parse(**options).faults()
    assert [sentence["text"] for sentence in space.rows()["sentences"]] == TEXTS


def test_conllu_keeps_its_words_and_gets_new_trees(space):
    row = "{}\t{}\t_\tWRONG\t_\t_\t_\t_\t_\t_\n".format
    good = (
        "# newdoc id = a\n"
        + row(1, "New York")
        + row("2-3", "can't")
        + row(2, "ca")
        + row(3, "n't")
    )
    space.write("a.conllu", good, "\n# newdoc id = b\n", row(1, "Bees"), row(3, "hum"))
    space.parse()
    assert space.query("arcs", "word, form, token, upos = 'WRONG'") == [
        (1, "New York", None, False),
        (2, "ca", "can't", False),
        (3, "n't", "can't", False),
    ]
    assert space.query("rejects", "reason, detail") == [
        ("invalid_conllu", "line 9: expected word 2, found '3'")
    ]
    space.rows()


def test_an_imported_cycle_is_a_reject_with_its_line(space):
    rows = "1\ta\t_\t_\t_\t_\t2\tdep\t_\t_\n2\tb\t_\t_\t_\t_\t1\tdep\t_\t_\n"
    file = space.write("trees.txt", SAMPLE_TREEBANK.read_text("utf-8"), "# newdoc\n", rows)
    summary = run.import_trees([str(file)], str(space.out), space.options(max_rejects=0))
    assert "1 of 7 records were rejected" in summary.faults()[0]
    [(detail,)] = space.query("rejects", "detail")
    assert detail == "line 714: word 1 is on a cycle of heads"
    assert space.query("documents", "DISTINCT model") == [("imported",)]
    space.rows()


@pytest.mark.parametrize(
    ("good", "bad", "limit", "fails"),
    [
        (20, 20, None, False),
        (1, 15, None, True),
        (0, 1, None, True),
        (30, 21, None, True),
        (500, 21, None, False),
        (9, 1, 0.1, False),
        (8, 1, 0.1, True),
        (9, 0, 0, False),
    ],
)
def test_too_many_rejects_fail_a_run_that_has_published(space, good, bad, limit, fails):
    space.write("dump.jsonl", *[{"text": ""}] * good, *[{"text": 1}] * bad)
    assert bool(space.parse(max_rejects=limit).faults()) == fails
    assert len(space.rows()["documents"]) == good


@pytest.mark.parametrize("shard_mb", [None, 0.01])
def test_a_cut_off_file_keeps_what_was_read_and_is_no_success(space, shard_mb):
    packed = gzip.compress("".join(f'{{"text": "Boat {n} left."}}\n' for n in range(3000)).encode())
    space.write("dump.jsonl.gz", packed[: len(packed) // 2])
    summary = space.parse(shard_mb=shard_mb, max_rejects=1)
    assert "damaged" in summary.faults()[0]
    assert 1000 < len(space.rows()["documents"]) < 2000


def test_a_wrong_text_field_is_refused_with_the_fields_that_exist(space):
    space.write("dump.jsonl", *LINES)
    with pytest.raises(UsageError, match=r"no field 'body'; the fields are: id, .*--text-field"):
        space.parse(text_field="body")
    space.write("a.jsonl", {"title": "Only this record lacks it"})
    assert space.parse().figures()["reasons"] == {"missing_text": 1}
