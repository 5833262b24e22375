"""A run in separate stages, and the claim that holds them together."""

import gzip
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from botocore.exceptions import EndpointConnectionError

from arcmill.corpus.format import claim
from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.format.state import corpus_status
from arcmill.corpus.options import STAGES, RunOptions
from arcmill.corpus.run import commands as run
from arcmill.corpus.worker import stages
from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.folders import Storage
from tests.corpus.support import LINES, fail_on_call
from tests.support import SAMPLE_TREEBANK


def plan(space, run_id="one", **values):
    return run.plan_stage([str(space.inbox)], str(space.out), run_id, space.options(**values))


def stage(space, name, run_id="one"):
    return run.later_stage(name, str(space.out), run_id, RunOptions(), None)


@pytest.mark.parametrize("engine", ["network", "udpipe"])
@pytest.mark.parametrize("shard_mb", [None, 0.001])
def test_stages_give_exactly_the_rows_of_parse(space, engine, shard_mb):
    space.write("a.jsonl.gz", gzip.compress("".join([*LINES, "{broken\n"]).encode()))
    space.write("b.conllu", SAMPLE_TREEBANK.read_bytes())
    space.write("c.jsonl", *LINES)
    space.write("d.jsonl", {"text": " " * 5000})
    options = {"segmenter": engine, "tagger": engine, "keep": "topic", "shard_mb": shard_mb}
    plan(space, **options)
    for name in STAGES:
        assert not space.query("arcs", "word")
        summary = stage(space, name)
    assert space.rows() == space.fresh_rows(**options)
    assert not list(space.out.glob("_arcmill/work/*"))
    assert stage(space, "publish").figures() == summary.figures()


def test_a_retried_stage_does_only_what_is_missing(space, monkeypatch):
    space.write("a.jsonl", *LINES)
    shards = plan(space, shard_mb=0.0001)["shards"]
    with pytest.raises(UsageError, match="'segment' has not finished"):
        stage(space, "predict")
    stage(space, "segment")
    fail_on_call(monkeypatch, stages, "predict", 3)
    with pytest.raises(OSError):
        stage(space, "predict")
    progress = corpus_status(open_folder(space.out))["run"]["staged_shards"]
    assert progress == {"segment": shards, "predict": 2, "decode": 0}
    assert [stage(space, name)["shards"] for name in STAGES[:3]] == [0, shards - 2, shards]


def test_an_empty_inbox_is_a_run_with_nothing_to_do(space):
    assert plan(space)["shards"] == 0
    assert not [stage(space, name) for name in STAGES][-1].faults()
    assert not any(space.rows().values())


def test_old_rows_stay_until_publish(space):
    space.write("a.jsonl", *LINES)
    space.parse()
    space.write("a.jsonl", LINES[0])
    plan(space, on_overwrite="replace")
    for name in STAGES:
        assert len(space.query("documents", "doc_id")) == len(LINES)
        stage(space, name)
    assert len(space.rows()["documents"]) == 1


def test_a_model_that_is_swapped_in_mid_run_is_refused(space, other_model):
    space.write("a.jsonl", *LINES)
    model = shutil.copytree(space.model, space.folder / "model")
    plan(space, model=str(model))
    shutil.copytree(other_model, model, dirs_exist_ok=True)
    with pytest.raises(ArcmillError, match="has changed since the run was planned"):
        stage(space, "segment")


def test_the_claim_holds_between_stages_until_it_is_released(space):
    space.write("a.jsonl", *LINES)
    plan(space)
    for rival in (space.parse, lambda: plan(space, "two"), lambda: stage(space, "segment", "two")):
        with pytest.raises(ArcmillError, match="in use by the run 'one'"):
            rival()
    assert [claim.release(Storage(space.out), name) for name in ("two", "one")] == [False, True]
    space.parse()
    with pytest.raises(UsageError, match="no plan for the run 'one'"):
        stage(space, "segment")


def test_a_claim_lapses_with_its_lease_and_a_live_one_is_renewed(space):
    space.write("a.jsonl", *LINES)
    plan(space, lease=0.05)
    time.sleep(0.1)
    with claim.claimed(Storage(space.out), "two", lease=2):
        first = claim.holder_of(Storage(space.out))
        time.sleep(2.2)
        assert claim.holder_of(Storage(space.out)).expires > first.expires
    assert claim.holder_of(Storage(space.out)) is None


def test_a_process_elsewhere_is_never_taken_for_dead():
    own = claim.Process.current()
    reused = own._replace(started=own.started - 100)
    assert (own.seen_dead(), reused.seen_dead()) == (False, True)
    assert not reused._replace(machine="elsewhere").seen_dead()


def test_a_claim_whose_maker_died_while_writing_it_blocks_nothing(space):
    space.write("a.jsonl", LINES[0])
    Storage(space.out).create("_arcmill/claims/7.json", b"")
    assert space.parse().figures()["documents"] == 1


def test_of_many_rivals_one_gets_the_claim(tmp_path):
    def contend(name):
        try:
            return bool(held.enter_context(claim.claimed(Storage(tmp_path), name, 60)))
        except ArcmillError:
            return False

    for _ in range(5):
        with ExitStack() as held, ThreadPoolExecutor(8) as threads:
            assert sum(threads.map(contend, "abcdefgh")) == 1


def test_a_worker_whose_run_lost_the_claim_publishes_nothing(space, monkeypatch):
    space.write("a.jsonl", *LINES)
    decode = stages.decode

    def overtaken(*arguments):
        Storage(space.out).create("_arcmill/claims/99.json", b"{}")
        return decode(*arguments)

    monkeypatch.setattr(stages, "decode", overtaken)
    with pytest.raises(ArcmillError, match="another run has taken over"):
        space.parse()
    assert not space.query("arcs", "word")


def test_the_lease_is_renewed_after_an_outage(tmp_path, monkeypatch):
    storage, save, failures = Storage(tmp_path), Storage.save, []

    def unreachable(*arguments):
        if len(failures) < 2:
            failures.append(arguments)
            raise EndpointConnectionError(endpoint_url="http://127.0.0.1:9")
        save(*arguments)

    with claim.claimed(storage, "one", lease=1):
        monkeypatch.setattr(Storage, "save", unreachable)
        time.sleep(2)
        assert len(failures) == 2 and claim.holder_of(storage).run_id == "one"
