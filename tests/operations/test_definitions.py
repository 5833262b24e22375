import glob
import tomllib

import pytest

from arcmill.corpus.options import ParseOptions
from arcmill.errors import ArcmillError, UsageError
from arcmill.operations.alerts import FeedAlertSettings
from arcmill.operations.definitions import StageSettings
from arcmill.operations.feeds import Feed
from arcmill.operations.retraining import Retraining
from tests.support import ROOT

FEED = 'inputs = "inbox"\noutput = "corpus"\n'
RETRAINING = 'train = "train.conllu"\nwork = "work"\n'


def write(folder, text, name="news.toml"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def test_the_examples_point_at_files_that_exist():
    feed = Feed.read(ROOT / "dags/feeds/harbour.toml")
    assert feed.inputs == (str(ROOT.resolve() / "examples/harbour.jsonl"),)
    assert (feed.segmenter, feed.tagger, feed.on_model_change) == ("udpipe", "udpipe", "keep")
    retraining = Retraining.read(ROOT / "dags/retraining/harbour.toml")
    assert retraining.train == str(ROOT.resolve() / "examples/treebank.conllu")
    assert (retraining.model_name, retraining.min_throughput_ratio) == ("harbour", 0.9)


def test_paths_start_from_the_file_and_urls_stay(tmp_path):
    text = 'inputs = ["../a.jsonl", "s3://dumps/*.gz"]\noutput = "out"\nudpipe = "x.udpipe"\n'
    feed = Feed.read(write(tmp_path / "feeds", text))
    assert feed.inputs == (f"{tmp_path}/a.jsonl", "s3://dumps/*.gz")
    assert (feed.output, feed.udpipe) == (f"{tmp_path}/feeds/out", f"{tmp_path}/feeds/x.udpipe")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("en", "en"),
        ("mine", "{}/mine"),
        ("./later", "{}/later"),
        ("models:/news@champion", "models:/news@champion"),
    ],
)
def test_a_model_is_a_name_a_folder_or_a_uri(tmp_path, model, expected):
    (tmp_path / "mine").mkdir()
    assert Feed.read(write(tmp_path, f'{FEED}model = "{model}"')).model == expected.format(tmp_path)


def test_a_pattern_works_in_a_folder_whose_name_looks_like_one(tmp_path):
    file = write(tmp_path / "feeds [2031]", 'inputs = "*.jsonl"\noutput = "out"')
    dump = write(file.parent, "", "a.jsonl")
    for feed in (Feed.read(file), Feed.read(file).overridden({}, file)):
        assert glob.glob(feed.inputs[0]) == [str(dump)]  # noqa: PTH207


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean = Feed.read(write(tmp_path, FEED))
    assert Feed.read(write(tmp_path, FEED.replace("\n", "\r\n").encode("utf-8-sig"))) == clean


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        (Feed, "", "inputs: Field required; output: Field required"),
        (Feed, 'inputs = []\noutput = "out"', "inputs: .*at least 1"),
        (Feed, 'inputs = "a"\noutput = ""', "output: .*at least 1"),
        (Feed, f'{FEED}model = ""', "model: give a name"),
        (Feed, f"{FEED}segmentr = 1", "unknown key 'segmentr'"),
        (Feed, f'{FEED}tagger = "spacy"', "tagger: .*'udpipe' or 'network'"),
        (Feed, f'{FEED}schedule = "daily"', "'daily' is not a cron line"),
        (Feed, f'{FEED}schedule = "61 * * * *"', "not a cron line"),
        (Feed, f'{FEED}schedule = "0 0 31 2 *"', "that ever fires"),
        (Feed, f'{FEED}timezone = "Europe"', "not a time zone"),
        (Feed, f"{FEED}timeout_hours = nan", "timeout_hours"),
        (Feed, f'{FEED}model = "{"x" * 300}"', "File name too long"),
        (Feed, 'inputs = "C:\\dumps"', "not valid TOML.*line 1"),
        (Feed, "inputs = " + "[" * 5000, "not valid TOML"),
        (Feed, FEED.encode("utf-16"), "not UTF-8"),
        (Feed, f"{FEED}stages.predikt.pool = 'gpu'", "stages.predikt: the tasks are plan, segm"),
        (Feed, f"{FEED}fused = true\nstages.predict.pool = 'gpu'", "the tasks are parse$"),
        (Feed, f"{FEED}alerts.webhook = 'file:///hook'", "starts with http"),
        (Feed, f"{FEED}alerts.mute = ['noise']", "alerts.mute"),
        (Retraining, 'work = "work"', "give `train`, `corrections` or both"),
        (Retraining, f'{RETRAINING}reparse = "news"', "not a feed's file"),
        (Retraining, 'train = "t"\nwork = "s3://bucket/work"', "needs a local folder"),
        (Retraining, f'{RETRAINING}model_name = "a/b"', "model_name"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_broken_file_gets_one_line_that_names_it_and_the_cause(tmp_path, kind, text, cause):
    with pytest.raises(ArcmillError, match=f"news.toml.*{cause}") as raised:
        kind.read(write(tmp_path, text))
    assert "\n" not in str(raised.value)


def test_a_name_that_cannot_be_a_dags_is_refused(tmp_path):
    with pytest.raises(UsageError, match="name becomes a DAG's"):
        Feed.read(write(tmp_path, FEED, "news (copy).toml"))


def test_editors_leftovers_are_not_feeds(tmp_path):
    for name in ("news.toml", ".#news.toml", "._news.toml", "news.toml~", "README.md"):
        write(tmp_path / "feeds", FEED, name)
    assert [file.name for file in Feed.files(tmp_path)] == ["news.toml"]


def test_only_plan_hears_of_the_model(tmp_path):
    feed = Feed.read(write(tmp_path, f'{FEED}model = "models:/news@champion"\ndevice = "cuda"'))
    plan, predict = feed.command("plan", "run"), feed.command("predict", "run")
    assert {"--model=models:/news@champion", "--on-model-change=keep"} <= set(plan)
    assert "--device=cuda" in predict
    assert not [argument for argument in predict if "model" in argument.partition("=")[0]]


def test_a_parameter_is_one_argument_whatever_it_holds(tmp_path):
    file = write(tmp_path, f"{FEED}workers = 3")
    params = {"inputs": ["--help", "a b; $(c)"], "model": "--help me", "workers": None}
    plan = Feed.read(file).overridden(params, file).command("plan", "run")
    assert plan[-3:] == ["--", f"{tmp_path}/--help", f"{tmp_path}/a b; $(c)"]
    assert {"--model=--help me", "--workers=3"} <= set(plan)


def test_a_feeds_own_scheduler_comes_before_the_environments(tmp_path, monkeypatch):
    monkeypatch.setenv("ARCMILL_SCHEDULER", "tcp://shared:1")
    for own, used in (("", "shared"), ('scheduler = "tcp://own:1"', "own")):
        command = Feed.read(write(tmp_path, FEED + own)).command("decode", "run")
        assert [a for a in command if a.startswith("--sched")] == [f"--scheduler=tcp://{used}:1"]


def test_every_option_of_a_feed_is_a_flag_of_plan():
    from typer.main import get_command

    from arcmill.cli import app

    plan = get_command(app).commands["stage"].commands["plan"]
    flags = {flag for parameter in plan.params for flag in parameter.opts}
    assert {f"--{name.replace('_', '-')}" for name in ParseOptions.model_fields} <= flags


@pytest.mark.parametrize(("page", "kind"), [("scheduling", Feed), ("retraining", Retraining)])
def test_the_manuals_files_are_valid_and_it_names_every_key(page, kind):
    manual = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    kind.checked(tomllib.loads(manual.split("```toml\n")[1].split("```")[0]), page)
    own = set(kind.model_fields) - set(ParseOptions.model_fields)
    manual += (ROOT / "docs/monitoring.md").read_text("utf-8")
    own |= {*FeedAlertSettings.model_fields, *StageSettings.model_fields}
    assert not {key for key in own if f"`{key}`" not in manual}
