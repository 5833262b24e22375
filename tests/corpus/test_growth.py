"""Running again over the same output."""

import gzip
from itertools import groupby

import pytest

from arcmill import open_corpus
from arcmill.corpus.format import parts
from arcmill.corpus.format.folder import open_folder
from arcmill.corpus.format.state import corpus_status
from arcmill.corpus.worker import stages
from arcmill.errors import UsageError
from arcmill.storage.folders import Storage
from benchmarks.faults import by_position, check_whole_and_single, read_rows
from tests.corpus.support import LINES, assert_same_rows, fail_on_call


def written(space):
    return {part: part.stat().st_mtime_ns for part in space.out.glob("*/*.parquet")}


def models(space):
    found = space.query("documents", "DISTINCT parse_filename(source), split_part(model, '-', 1)")
    return dict(found)


def test_only_new_files_are_parsed_and_keys_stay(space):
    space.write("monday.jsonl", *LINES[:5])
    space.parse()
    before, keys = written(space), space.query("documents", "doc_key, doc_id")
    nothing = space.parse()
    assert (nothing.figures()["documents"], nothing.faults(), written(space)) == (0, [], before)

    space.write("friday.jsonl", *LINES[5:])
    assert space.parse().figures()["documents"] == 3
    assert before.items() <= written(space).items()
    assert space.query("documents", "doc_key, doc_id")[:5] == keys
    space.rows()


@pytest.mark.parametrize("shard_mb", [None, 0.001])
def test_a_changed_file_is_replaced_and_its_neighbours_stay_even_when_gone(space, shard_mb):
    for name in "abc":
        space.write(f"{name}.jsonl", *LINES, f"{{broken {name}\n")
    space.parse(shard_mb=shard_mb)
    space.write("b.jsonl", *LINES[:2])
    expected = space.fresh_rows()
    (space.inbox / "a.jsonl").unlink()
    assert space.parse(shard_mb=shard_mb, on_overwrite="replace").figures()["records"] == 2
    assert_same_rows(space.rows(), expected)
    assert corpus_status(open_folder(space.out))["reasons"] == {"invalid_json": 2}


def test_a_file_that_became_empty_can_give_up_its_rows(space):
    space.write("a.jsonl", *LINES)
    space.parse()
    space.write("a.jsonl")
    space.parse(on_overwrite="replace")
    assert not any(space.rows().values())


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_an_interrupted_run_goes_on_with_its_own_cut(space, monkeypatch, name):
    content = "".join(LINES * 2).encode()
    space.write(name, gzip.compress(content) if name.endswith("gz") else content)
    fail_on_call(monkeypatch, stages, "predict", 4)
    with pytest.raises(OSError):
        space.parse(shard_mb=0.0005)
    status, before = corpus_status(open_folder(space.out)), written(space)
    assert (status["state"], status["run"]["shards"]) == ("interrupted", 3)

    assert space.parse(shard_mb=5).totals.shards == status["run"]["planned_shards"] - 3
    assert {p: t for p, t in before.items() if p.stem != "empty"}.items() <= written(space).items()
    assert_same_rows(space.rows(), space.fresh_rows())
    assert not list(space.out.glob("_arcmill/work/*"))


def test_a_full_disk_at_any_write_leaves_a_run_that_can_be_finished(space, monkeypatch):
    for name in "abc":
        space.write(f"{name}.jsonl", LINES[0], f"{{broken {name}\n")
    original, failures = (space.inbox / "b.jsonl").read_bytes(), 0
    space.write("b.jsonl", LINES[1])
    expected = space.fresh_rows()
    while True:
        out = space.folder / f"corpus-{failures}"
        space.write("b.jsonl", original)
        space.parse(out)
        space.write("b.jsonl", LINES[1])
        with monkeypatch.context() as patch:
            fail_on_call(patch, Storage, "write", failures + 1)
            try:
                space.parse(out, on_overwrite="replace")
                break
            except OSError:
                failures += 1
        check_whole_and_single(read_rows(str(out)))
        space.parse(out, on_overwrite="replace")
        assert_same_rows(by_position(space.rows(out)), by_position(expected))
    assert failures > 12


def test_at_each_step_of_a_replacement_every_reader_sees_whole_documents(space, monkeypatch):
    space.write("a.jsonl", *LINES)
    space.parse()
    space.write("a.jsonl", LINES[0])
    seen = []

    def watched(original):
        def step(*arguments):
            original(*arguments)
            check_whole_and_single(read_rows(str(space.out)))
            seen.append(open_corpus(space.out).to_arrow("documents").count_rows())

        return step

    for name in ("write", "move", "remove"):
        monkeypatch.setattr(Storage, name, watched(getattr(Storage, name)))
    space.parse(on_overwrite="replace")
    assert [count for count, _ in groupby(seen)] == [len(LINES), 1]


@pytest.mark.parametrize("fault", ["vanished", "changed"])
def test_an_input_lost_in_mid_run_costs_no_other_and_fails_the_run(space, monkeypatch, fault):
    for name, lines in zip("abc", (LINES[2:4], LINES[:2], LINES[6:]), strict=True):
        space.write(f"{name}.jsonl", *lines)
    expected, reach = space.fresh_rows(), parts.drafting

    def disturbed(corpus):
        victim = space.inbox / "b.jsonl"
        victim.unlink(missing_ok=True) if fault == "vanished" else victim.write_text(LINES[5])
        return reach(corpus)

    with monkeypatch.context() as patch:
        patch.setattr("arcmill.corpus.worker.shard.drafting", disturbed)
        [message] = space.parse().faults()
    assert f"b.jsonl {fault} during the run" in message
    assert models(space).keys() == {"a.jsonl", "c.jsonl"}

    space.write("b.jsonl", *LINES[:2])
    assert space.parse().figures()["documents"] == 2
    assert_same_rows(space.rows(), expected)


def test_another_model_needs_a_choice(space, other_model):
    space.write("a.jsonl", LINES[0])
    space.parse()
    space.write("b.jsonl", LINES[1])
    with pytest.raises(UsageError, match="--on-model-change"):
        space.parse(model=other_model)
    space.parse(model=other_model, on_model_change="keep")
    assert models(space) == {"a.jsonl": "tiny", "b.jsonl": "other"}
    assert space.parse(model=other_model).figures()["files"] == 0

    assert space.parse(model=other_model, on_model_change="reparse").figures()["files"] == 1
    assert models(space) == {"a.jsonl": "other", "b.jsonl": "other"}
    assert_same_rows(space.rows(), space.fresh_rows(model=other_model))


def test_other_options_need_a_choice_unless_they_gave_nothing(space):
    space.write("a.txt", b"The caf\xe9 opens.\nIt is late.")
    assert space.parse().faults()
    assert space.parse(encoding="latin-1").figures()["documents"] == 1
    assert not space.rows()["rejects"]
    with pytest.raises(UsageError, match="read with other options"):
        space.parse(encoding="latin-1", documents="line")
    space.parse(encoding="latin-1", documents="line", on_model_change="reparse")
    assert len(space.rows()["documents"]) == 2


def test_the_kept_columns_of_a_corpus_do_not_change(space):
    space.write("a.jsonl", LINES[0])
    space.parse(keep="topic")
    with pytest.raises(UsageError, match="keeps topic:string"):
        space.parse(keep="topic:int", on_model_change="reparse")


def test_a_folder_of_other_tables_is_left_alone(space):
    space.write("a.jsonl", LINES[0])
    (space.out / "arcs").mkdir(parents=True)
    (space.out / "arcs" / "mine.parquet").write_text("mine")
    with pytest.raises(UsageError, match="not an Arcmill corpus"):
        space.parse()
    assert [path.name for path in space.out.rglob("*")] == ["arcs", "mine.parquet"]
