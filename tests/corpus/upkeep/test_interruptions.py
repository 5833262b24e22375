"""A command stops at each of its steps in turn, and is then run again."""

import shutil
import threading

import pytest

from arcmill import open_corpus
from arcmill.storage.folders import Storage
from benchmarks.faults import check_whole_and_single, read_rows
from benchmarks.upkeep_faults import UpkeepTrial, check_query
from tests.corpus.support import FORMAT_1, assert_same_rows, records


@pytest.mark.parametrize("name", ["compact", "delete", "reparse", "upgrade"])
def test_at_every_step(space, other_model, monkeypatch, name):
    command = {
        "delete": ["delete", "--where=position = 1"],
        "reparse": ["reparse", "--model", other_model, "--where=doc_id != 'a1'"],
    }.get(name, ["compact"])
    if name == "upgrade":
        shutil.copytree(FORMAT_1 / "corpus", space.out)
    for file in "" if name == "upgrade" else "ab":
        space.write(f"{file}.jsonl", *records(f"{file}1", f"{file}2"), "{broken\n")
        space.parse()
    # Bundles are rewritten side by side, and a copy must fall between two steps.
    copies, one_step = [], threading.RLock()

    def copying(original):
        def step(storage, *arguments):
            # Each of the files that go is a step of its own.
            for own in (
                [[[n]] for n in arguments[0]] if original.__name__ == "remove" else [arguments]
            ):
                with one_step:
                    original(storage, *own)
                    copies.append(shutil.copytree(space.out, space.folder / f"step-{len(copies)}"))

        return step

    with monkeypatch.context() as patch:
        for method in ("write", "move", "remove"):
            patch.setattr(Storage, method, copying(getattr(Storage, method)))
        space.command(*command)
    expected = space.rows()
    assert len(copies) > 10
    for copy in copies:
        check_whole_and_single(read_rows(str(copy)))
        check_query(open_corpus(copy))
        shutil.rmtree(copy / "_arcmill/claims")
        space.command(*command, out=copy)
        assert_same_rows(space.rows(copy), expected)
        assert not [*copy.glob("_arcmill/staged/*"), *copy.glob("_arcmill/work/*")]


def test_kills_at_random_moments(tmp_path, tiny_model, other_model):
    trial = UpkeepTrial(
        tmp_path, str(tmp_path), (str(tiny_model), other_model), FORMAT_1 / "corpus"
    )
    assert trial.kill("reparse", 2).queries
