"""A corpus's own options and model apply wherever a run gives none."""

import json
import shutil

import pytest

from arcmill.corpus.options import ParseOptions
from arcmill.corpus.run import commands as run
from arcmill.errors import UsageError
from arcmill.operations.feeds import Feed
from tests.corpus.support import FORMAT_1, records

HEADLINE = "Acme buys Globex\nShares rose sharply on Monday."
FORMAT_2 = FORMAT_1.with_name("version_2")


def answer(uid, consent="yes", text=None):
    return {"uid": uid, "consent": consent, "text": text or f"Boat {uid} left."}


@pytest.fixture
def surveyed(space):
    space.write("a.jsonl", answer("a"), answer("b", "no"), answer("c", text="Boat a left."))
    space.parse(where=["consent=yes"], id_field="uid", dedup=True, keep="consent")
    return space


def test_a_rerun_without_options_keeps_the_filter_the_ids_the_dedup_and_the_model(surveyed):
    before = surveyed.ids()
    surveyed.append("a.jsonl", answer("d"), answer("e", "no"))
    surveyed.write("b.jsonl", answer("f", "no"), answer("g", text="Boat d left."))
    summary = surveyed.rerun()
    assert surveyed.doc_ids() == ["a", "d"] and before.items() < surveyed.ids().items()
    assert surveyed.query("documents", "DISTINCT consent, model[:4]") == [("yes", "tiny")]
    assert "--where=consent=yes" in summary.run.notes[0] and not summary.faults()


def test_the_stages_remember_too(surveyed):
    surveyed.append("a.jsonl", answer("d"), answer("e", "no"))
    run.plan_stage([str(surveyed.inbox)], str(surveyed.out), "r", ParseOptions())
    for stage in ("segment", "predict", "decode", "publish"):
        run.later_stage(stage, str(surveyed.out), "r", ParseOptions(), None)
    assert surveyed.doc_ids() == ["a", "d"]


def test_an_option_can_be_forgotten(surveyed):
    with pytest.raises(UsageError, match="read with other options"):
        surveyed.rerun(forget="where")
    surveyed.rerun(forget="--where", on_model_change="reparse")
    surveyed.append("a.jsonl", answer("e", "no"))
    surveyed.rerun()
    assert surveyed.doc_ids() == ["a", "b", "e"]
    with pytest.raises(UsageError, match="'were' is no option"):
        ParseOptions.checked({"forget": "were"}, "")


def test_a_feed_that_turns_an_option_off_says_so_to_the_corpus():
    feed = Feed(inputs=["in"], output="out", dedup=False, where=[], seed=0)
    forgotten = [each for each in feed.command("plan", "r") if each.startswith("--forget")]
    assert sorted(forgotten) == ["--forget=dedup", "--forget=where"]


@pytest.mark.parametrize("other", [{"sample": 0.05}, {"where": ["id=0"]}, {"format": "text"}])
def test_other_options_are_refused_for_a_file_that_grew(space, other):
    space.write("a.jsonl", *records(*range(20)))
    space.parse()
    space.append("a.jsonl", *records(20))
    with pytest.raises(UsageError, match="read with other options"):
        space.parse(**other)
    space.rerun()
    assert len(space.doc_ids()) == 21


def test_other_options_take_no_documents_from_a_feed_that_keeps_old_rows(space):
    space.write("a.jsonl", *records(*range(20)))
    space.parse()
    space.append("a.jsonl", *records(20))
    assert space.parse(sample=0.05, on_model_change="keep").faults()
    assert len(space.doc_ids()) == 20


def test_a_format_is_remembered_for_files_like_those_that_it_was_given_for(space):
    space.write("a.txt", *records("a"))
    space.parse(format="jsonl")
    space.append("a.txt", *records("b"))
    space.write("c.csv", "id,text\nc,Bees hum.\n")
    space.rerun()
    assert space.doc_ids() == ["a", "b", "c"]


def test_an_encoding_that_gave_only_rejects_is_not_remembered(space):
    space.write("a.jsonl", '{"id": "é", "text": "Bees hum."}\n')
    assert space.parse(encoding="ascii").faults()
    space.rerun()
    assert space.doc_ids() == ["é"]


def test_the_model_of_a_whole_reparse_becomes_the_corpus_s_own(space, other_model):
    space.write("a.jsonl", *records("a", "b"))
    space.parse()
    space.command("reparse", "--model", other_model, "--where", "doc_id = 'a'")
    assert space.command("reparse")["documents"] == 1
    space.command("reparse", "--model", other_model)
    space.write("c.jsonl", *records("c"))
    space.rerun()
    assert space.query("documents", "DISTINCT model[:5]") == [("other",)]


@pytest.mark.parametrize(("given", "sentences"), [({}, 1), ({"newlines": "auto"}, 2)])
def test_an_earlier_corpus_grows_with_its_own_defaults(space, given, sentences):
    shutil.copytree(FORMAT_2 / "corpus", space.out)
    space.write("new.jsonl", {"id": "new", "text": HEADLINE, "year": 2030}, *records("x", "x"))
    space.rerun(model=str(FORMAT_2 / "model"), **given)
    space.write("newer.jsonl", {"id": "newer", "text": HEADLINE.lower()})
    space.rerun()
    spanning = space.query(
        "sentences", "doc_id, count(*) FILTER (text LIKE '%\n%') OVER (PARTITION BY doc_id)"
    )
    assert dict(spanning)["new"] == dict(spanning)["newer"] == 2 - sentences
    assert ("new", 2030) in space.query("documents", "doc_id, year")
    assert space.doc_ids().count("x") == 1
    assert "x" in dict(space.query("edges", "doc_id, 1"))


def test_a_corpus_begun_with_english_as_the_default_stays_with_it(space):
    space.write("a.jsonl", *records("a"))
    space.rerun(model="en", newlines="space", html="keep")
    # As format 2 had it.
    for file in space.out.glob("_arcmill/*/manifest-*.json"):
        stored = json.loads(file.read_text())
        del stored["remembered"], stored["newlines"]
        stored["readings"] = {digest: {} for digest in stored.pop("options_by_id")}
        file.write_text(json.dumps(stored))
    space.append("a.jsonl", {"id": "b", "text": "Der Hafen ist seit Montag wegen Nebel gesperrt."})
    space.append("a.jsonl", {"id": "c", "text": HEADLINE})
    assert not space.rerun().faults()
    assert space.query("documents", "doc_id, model[:3], sentences")[1:] == [
        ("b", "en-", 1),
        ("c", "en-", 1),
    ]
