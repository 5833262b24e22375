"""`arcmill schedule init` and `check`."""

import shutil
from unittest.mock import patch

import pytest

from arcmill.errors import UsageError
from arcmill.operations.check import check_definitions
from arcmill.operations.starter import write_starter
from benchmarks.inline_pool import InlinePool
from tests.operations.corpora import DOCUMENTS, write_definition
from tests.support import ROOT, SAMPLE_TREEBANK, call_arcmill

FEED = {"inputs": "../inbox", "output": "../corpus"}
RETRAINING = {"train": str(SAMPLE_TREEBANK), "recipe": "tiny", "work": "../work"}


@pytest.fixture
def dags(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/a.jsonl").write_text(DOCUMENTS[0])
    write_definition(tmp_path / "feeds/news.toml", **FEED)
    write_definition(tmp_path / "retraining/news.toml", **RETRAINING)
    return tmp_path


def faults(dags):
    return {
        found.dag_id: "; ".join(found.faults) for found in check_definitions(dags) if found.faults
    }


@pytest.mark.parametrize(
    ("dag", "keys", "cause"),
    [
        ("parse", {"model": "xx"}, "there is no model 'xx'"),
        ("parse", {"model": "models:/nobody@champion"}, "set MLFLOW_TRACKING_URI"),
        ("parse", {"udpipe": "absent.udpipe", "tagger": "udpipe"}, "absent.udpipe"),
        ("parse", {"inputs": "../inbx"}, "inbx: no such file or folder"),
        ("parse", {"text_field": "body"}, "--text-field"),
        ("parse", {"output": "../inbox/a.jsonl"}, "is a file"),
        ("parse", {"output": "../inbox/a.jsonl/corpus"}, "a.jsonl"),
        ("parse", {"executable": "env/bin/arcmill"}, "there is no executable"),
        ("retrain", {"recipe": "tinny"}, "there is no recipe 'tinny'"),
        ("retrain", {"set": ["training.epocs=1"]}, "unknown key 'training.epocs'"),
        ("retrain", {"train": "absent.conllu"}, "absent.conllu: no such file"),
        ("retrain", {"dev": "../inbox/a.jsonl"}, "a.jsonl"),
        ("retrain", {"corrections": "absent"}, "there is no folder"),
        ("retrain", {"start_from": "xx"}, "there is no model 'xx'"),
        ("retrain", {"reparse": "../feeds/nws.toml"}, "nws.toml: no such file"),
        ("retrain", {"reparse": "../feeds/news.toml"}, "is not models:/news@champion"),
    ],
)
def test_check_finds_what_a_first_run_would(dags, dag, keys, cause):
    folder, sound = ("feeds", FEED) if dag == "parse" else ("retraining", RETRAINING)
    write_definition(dags / folder / "news.toml", **sound | keys)
    found = faults(dags)
    assert list(found) == [f"{dag}_news"]
    assert cause in found[f"{dag}_news"]


def test_a_feed_is_judged_with_what_its_corpus_remembers(dags, tiny_model):
    model = shutil.copytree(tiny_model, dags / "model")
    (dags / "inbox/a.jsonl").write_text('{"body": "Boats left.", "topic": "sea"}\n')
    options = ["--text-field=body", "--keep=topic", f"--model={model}"]
    with patch("arcmill.corpus.run.driver.open_pool", InlinePool):
        call_arcmill("parse", dags / "inbox", "--out", dags / "corpus", *options)
    assert faults(dags) == {}
    shutil.rmtree(model)
    assert f"there is no model '{model}'" in faults(dags)["parse_news"]
    write_definition(dags / "feeds/news.toml", **FEED, model="en", keep="body")
    assert "keeps topic:" in faults(dags)["parse_news"]


def test_two_files_may_share_no_output_model_or_name(dags):
    (dags / "link").symlink_to(dags / "corpus")
    write_definition(dags / "feeds/other.toml", inputs="../inbox", output="../link/")
    write_definition(dags / "retraining/other.toml", **RETRAINING, model_name="news")
    write_definition(dags / "other.toml", inputs="inbox", output="third")
    write_definition(dags / "pyproject.toml", name="theirs")
    found = {str(c.file.relative_to(dags)): " ".join(c.faults) for c in check_definitions(dags)}
    assert len(found) == 5
    assert "shares the output" in found["feeds/news.toml"]
    assert "shares the model models:/news@champion" in found["retraining/news.toml"]
    assert "shares the DAG id parse_other" in found["other.toml"]


def test_check_says_what_it_cannot_try_and_writes_nothing(dags):
    keys = {
        "output": "s3://bucket/corpus",
        "storage_connection": "aws",
        "model": "models:/news@champion",
    }
    write_definition(dags / "feeds/far.toml", **FEED | keys, schedule="30 2 * * 1-5")
    write_definition(dags / "feeds/bad.toml", inputs=1)
    before = sorted(dags.rglob("*"))
    result = call_arcmill("schedule", "check", "--dags", dags, status=1)
    assert (
        result.stdout
        == "parse_far: 30 2 * * 1-5\nparse_news: no schedule\nretrain_news: no schedule\n"
    )
    for said in ("bad.toml: inputs", "far.toml: note: models:/", "note: its inputs and output"):
        assert said in result.stderr
    assert sorted(dags.rglob("*")) == before


def test_the_starter_and_the_examples_pass_the_check(tmp_path):
    write_starter(tmp_path)
    assert [c.dag_id for c in check_definitions(tmp_path)] == ["parse_inbox", "retrain_tuned"]
    assert faults(tmp_path) == faults(ROOT / "dags") == {}
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(UsageError, match="is there already"):
        write_starter(tmp_path)
    assert not (tmp_path / "data").exists()
