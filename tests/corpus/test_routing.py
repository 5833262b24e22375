"""`--model auto`. The sample's models stand in for those of Hungarian and Greek."""

import json
import pickle

import pyarrow as pa
import pytest

import arcmill
from arcmill.api.routing import UnsupportedLanguage
from arcmill.cli.analytics import show
from arcmill.corpus.job import Job
from arcmill.corpus.options import STAGES, ParseOptions, RunOptions
from arcmill.corpus.plan.sharding import PLAN_FILE, Plan
from arcmill.corpus.run import commands as run
from arcmill.corpus.worker import stages
from arcmill.errors import ArcmillError, UsageError
from arcmill.models import routes as check
from arcmill.models.folder import ModelConfig
from arcmill.models.locate import locate_model, pinned
from arcmill.operations.feeds import Feed
from arcmill.storage.folders import Storage
from tests.corpus.support import assert_same_rows
from tests.support import run_arcmill

TEXTS = {
    "en": "The ferry left the harbour at noon. The gulls followed it out to the open sea.",
    "hu": "A komp délben hagyta el a kikötőt. A sirályok egészen a nyílt tengerig követték.",
    "el": "Το πλοίο έφυγε από το λιμάνι το μεσημέρι. Οι γλάροι το ακολούθησαν στο πέλαγος.",
    "he": "המעבורת יצאה מהנמל בצהריים, והשחפים עקבו אחריה אל הים הפתוח.",
    "und": "OK then",
}
ORDER = ["hu", "en", "he", "el", "und", "en", "hu", "he"]


def model_id(name):
    return ModelConfig.load(locate_model(str(name))).id


def dump(codes, **fields):
    return [{"id": f"{n}{c}", "text": f"{TEXTS[c]} {n}", **fields} for n, c in enumerate(codes)]


@pytest.fixture
def mixed(space, other_model):
    space.write("a.jsonl", *dump(ORDER))
    space.model, space.own = "auto", (f"hu={space.model}", f"el={other_model}")
    return space


def test_each_document_has_the_rows_that_its_model_alone_gives(mixed, tiny_model, other_model):
    summary = mixed.parse(model_for=mixed.own)
    models = {"en": "en", "und": "en", "hu": tiny_model, "el": other_model}
    assert mixed.query("documents", "doc_id, text_language, model") == [
        (f"{n}{code}", code, model_id(models[code])) for n, code in enumerate(ORDER) if code != "he"
    ]
    found = mixed.rows()["arcs"]
    for code, model in models.items():
        mixed.parse(mixed.folder / code, model=str(model))
        own, alone = (
            [arc for arc in arcs if arc["doc_id"].endswith(code)]
            for arcs in (found, mixed.rows(mixed.folder / code)["arcs"])
        )
        assert own and own == alone
    assert mixed.query("rejects", "position, reason, detail") == [
        (n, "unsupported_language", "there is no model for the language he") for n in (3, 8)
    ]
    assert summary.closing_notes() == [
        "2 records are in a language that has no model (he 2): "
        "a run with --model-for LANGUAGE=MODEL parses them"
    ]


def test_unsupported_languages_fail_no_run_and_hide_no_other_fault(mixed):
    mixed.write("a.jsonl", *dump(["he"] * 40))
    assert mixed.parse(max_rejects=0).faults() == []
    mixed.write("b.jsonl", *dump(["he"] * 2), "{broken\n")
    [fault] = mixed.parse(max_rejects=0).faults()
    assert "1 of 3 records were rejected, mostly as invalid_json" in fault and "line 3" in fault


def test_rejects_are_parsed_once_their_language_has_a_model(mixed):
    mixed.write("b.jsonl", *dump(["en", "he"]))
    mixed.parse()
    keys = mixed.ids()
    assert mixed.parse().run.files == 0
    mixed.command("compact")
    assert mixed.parse(model_for=mixed.own).run.files == 1
    assert mixed.ids().items() > keys.items()
    assert_same_rows(mixed.rows(), mixed.fresh_rows(model_for=mixed.own), ignore=["doc_key"])
    assert mixed.parse(model_for=mixed.own).run.files == 0


def test_rows_that_are_to_be_kept_are_not_given_up_for_them(mixed):
    mixed.parse(model_for=mixed.own[:1])
    before = mixed.rows()
    summary = mixed.parse(model_for=mixed.own[1:], on_model_change="keep")
    assert "--on-model-change reparse reads them again" in summary.run.notes[0]
    assert mixed.rows() == before


@pytest.mark.parametrize(
    ("spread", "values", "shards"),
    [
        (12, {}, 1),
        (1, {}, 3),
        (12, {"model": "en"}, 3),
        (12, {"languages": ("en", "de")}, 3),
        (12, {"shard_mb": 1}, 3),
    ],
)
def test_shards_grow_with_the_models_that_each_needs(mixed, spread, values, shards):
    codes = ["en", "de", "fr", "es", "it", "nl", "pt", "ru", "sv", "cs", "da", "fi"][:spread]
    text = TEXTS["en"] * 25
    mixed.write("a.jsonl", *({"text": text, "lang": codes[n % spread]} for n in range(1400)))
    options = mixed.options(language_field="lang", **values)
    run.plan_stage([str(mixed.inbox)], str(mixed.out), "one", options)
    assert len(Storage(mixed.out).load(PLAN_FILE, Plan).shards) == shards


def test_stages_workers_and_few_loaded_models_give_the_same_rows(mixed, monkeypatch):
    mixed.write("b.jsonl", *dump(ORDER * 30))
    values = {"model_for": mixed.own, "shard_mb": 0.01, "enhanced": True}
    expected = mixed.fresh_rows(**values, workers=2)
    monkeypatch.setattr(stages, "MOST_LOADED", 1)
    monkeypatch.setattr(stages, "_loaded", type(stages._loaded)())
    run.plan_stage([str(mixed.inbox)], str(mixed.out), "one", mixed.options(**values))
    for stage in STAGES:
        run.later_stage(stage, str(mixed.out), "one", RunOptions(), None)
    assert_same_rows(mixed.rows(), expected)
    assert stages._loaded.parser.cache_info().currsize == 1


def test_languages_keeps_only_those_and_counts_the_rest(mixed):
    summary = mixed.parse(model_for=mixed.own, languages="hun,el")
    assert list(mixed.ids()) == ["0hu", "3el", "6hu"]
    assert (summary.totals.count("filtered"), summary.totals.count("rejects")) == (5, 0)


def test_a_short_text_goes_to_the_fallback(mixed, tiny_model):
    mixed.parse(model_for=mixed.own, languages="hu", fallback_language="hu")
    assert ("4und", model_id(tiny_model)) in mixed.query("documents", "doc_id, model")
    with pytest.raises(UsageError, match="--fallback-language he has no model"):
        mixed.parse(fallback_language="he")


def test_a_label_is_trusted_and_kept_fields_keep_their_names(mixed, tiny_model):
    labels = ["hun_Latn", ["hu-HU", "en"], "unknown", None]
    mixed.write("a.jsonl", *({"text": TEXTS["en"], "language": label} for label in labels))
    mixed.parse(model_for=mixed.own, language_field="language", keep="language")
    hungarian, english = ("hu", model_id(tiny_model)), ("en", model_id("en"))
    found = mixed.query("documents", "position, text_language, model, language")
    assert [row[1:3] for row in found] == [hungarian, hungarian, english, english]
    assert found[0][3] == "hun_Latn"


def test_a_field_without_labels_is_told(mixed):
    mixed.write("a.jsonl", *dump(["en"], lang="en"))
    assert (
        "the nearest name is 'lang'"
        in mixed.parse(language_field="langs", optional_fields="langs").run.notes[0]
    )


def test_a_corpus_of_one_model_is_told_and_can_be_reparsed_by_language(mixed):
    [notice] = mixed.parse(model="en").closing_notes()
    assert "not in the model's language, en" in notice and "--model auto" in notice
    own = [f"--model-for={each}" for each in mixed.own]
    assert mixed.command("reparse", "--model=auto", *own)["documents"] == 3
    found, fresh = mixed.rows()["arcs"], mixed.fresh_rows(model_for=mixed.own)["arcs"]
    assert [arc for arc in found if not arc["doc_id"].endswith("he")] == fresh
    assert len(mixed.ids()) == len(ORDER)


@pytest.mark.parametrize("table", ["arcs", "documents"])
def test_a_repair_gives_each_document_its_own_model_again(mixed, table):
    mixed.parse(model_for=mixed.own)
    before = mixed.rows()
    next((mixed.out / table).glob("0*.parquet")).write_bytes(b"torn")
    mixed.command("verify", "--repair")
    assert_same_rows(mixed.rows(), before, ignore=["doc_key"])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model": "en", "model_for": ["hu=x"]}, "needs --model auto"),
        ({"model_for": ["trained/hu"]}, "is not LANGUAGE=MODEL"),
        ({"model_for": ["hu=x", "hun=y"]}, "'hu' is given two models"),
        ({"languages": "de,Klingon"}, "'Klingon' is not a language's code"),
        ({"model": "auto", "udpipe": "x.udpipe"}, "is for one language"),
    ],
)
def test_options_that_cannot_be_meant_are_refused(values, message):
    with pytest.raises(UsageError, match=message):
        ParseOptions.checked(values, "")


def test_with_no_options_each_text_reaches_its_model(space):
    texts = {
        "The crew mended the nets. Bees hum.": ("en", "en"),
        "Das ist nicht gut.": ("de", "de"),
        "Ну да.": ("ru", "ru"),
        **dict.fromkeys(("OK", "12345", ""), ("und", "en")),
    }
    space.write("a.jsonl", *({"text": text} for text in [*texts, TEXTS["he"]]))
    run_arcmill("parse", space.inbox, "--out", space.out, "--workers=1")
    expected = [(language, model_id(model)) for language, model in texts.values()]
    assert [
        row[1:] for row in space.query("documents", "position, text_language, model")
    ] == expected
    assert space.query("rejects", "position, reason") == [(7, "unsupported_language")]
    assert [(d.language, d.model) for d in arcmill.load()(list(texts))] == expected


def test_show_goes_by_the_language(capsys):
    show("Das ist nicht gut.")
    drawn = capsys.readouterr().out
    show("Das ist nicht gut.", model="de")
    assert drawn == capsys.readouterr().out and "advmod" in drawn
    with pytest.raises(ArcmillError, match="no model for the text's language, he"):
        show(TEXTS["he"])


@pytest.mark.parametrize(
    ("values", "model"),
    [
        ({}, "auto"),
        ({"languages": "de"}, "auto"),
        ({"segmenter": "udpipe"}, "en"),
        ({"tagger": "udpipe", "udpipe": "own.udpipe"}, "en"),
    ],
)
def test_a_default_model_does_not_count_as_given(values, model, tmp_path):
    options = pinned(ParseOptions(**values))
    assert options.model == model and "model" not in options.model_fields_set
    feed = Feed.checked({"inputs": "in", "output": "out", **values}, "")
    feed = feed.overridden({"model": None}, tmp_path / "feed.toml")
    for command in ("plan", "parse", "reparse"):
        assert not any(each.startswith("--model") for each in feed.command(command, "one"))


def test_the_api_with_udpipe_and_no_model_is_english():
    assert arcmill.load(segmenter="udpipe").model == model_id("en")


def test_planning_reads_the_files_of_the_fallback_alone(monkeypatch):
    read, checksum = set(), check.checksum
    monkeypatch.setattr(
        check, "checksum", lambda file: read.add(file.parent.name) or checksum(file)
    )
    assert "de" in Job.for_parsing("out", ParseOptions()).routes and read == {"en"}


def test_a_feed_finds_its_models_beside_its_file(tmp_path):
    values = {"inputs": "in", "output": "out", "model_for": {"hun": "trained/hu"}}
    arguments = Feed.checked(values, "").anchored(tmp_path / "feed.toml").command("plan", "one")
    assert {"--model=auto", f"--model-for=hu={tmp_path}/trained/hu"} <= set(arguments)


def test_the_api_routes_as_the_command_does(mixed, tiny_model, other_model):
    mixed.parse(model_for=mixed.own)
    parser = arcmill.load("auto", model_for={"hu": tiny_model, "el": other_model})
    parser, texts = pickle.loads(pickle.dumps(parser)), [row["text"] for row in dump(ORDER)]
    with pytest.warns(UnsupportedLanguage, match="the language he"):
        documents, arcs = list(parser(texts)), parser(pa.array(texts)).arcs
    assert [document.language for document in documents] == ORDER
    assert [d.model for d in documents if len(d)] == [
        m for _, m in mixed.query("documents", "doc_id, model")
    ]
    assert (documents[2].model, documents[2].words, len(documents[2].to_arrow())) == (None, [], 0)
    assert documents[2].to_conllu() == []
    assert arcs == pa.concat_tables(document.to_arrow() for document in documents)
    assert arcs["deprel"].to_pylist() == [arc["deprel"] for arc in mixed.rows()["arcs"]]


def test_a_document_names_the_language_that_it_was_routed_by(tiny_model):
    document = arcmill.load(model_for={"et": tiny_model})("Näeme homme")
    assert (document.language, document.model) == ("et", model_id(tiny_model))


def test_the_shipped_models_are_listed_with_their_scores():
    listed = {each["name"]: each for each in json.loads(run_arcmill("models", "--json").stdout)}
    assert all(ModelConfig.load(locate_model(name)).language == name for name in listed)
    assert (
        f"{listed['en']['scores']['las']:.2f} |" in (locate_model("en") / "README.md").read_text()
    )
    assert "CC BY-SA" in run_arcmill("models").stdout
