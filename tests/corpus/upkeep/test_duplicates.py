"""Files and texts that the corpus already has, and keys that keep their meaning."""

import shutil
from datetime import UTC, datetime

import pytest

from tests.corpus.support import LINES, assert_same_rows, records


def test_a_moved_or_copied_file_is_not_parsed_again(space):
    source = space.write("a.jsonl", *LINES)
    space.parse()
    before = space.rows()
    moved = source.rename(space.inbox / "b.jsonl")
    figures = space.parse().figures()
    assert (figures["moved"], figures["files"]) == (1, 0)
    shutil.copy(moved, space.inbox / "c.jsonl")
    figures = space.parse().figures()
    assert (figures["copies"], figures["files"], space.rows()) == (1, 0, before)
    assert space.parse(keep_copies=True).figures()["documents"] == len(LINES)


@pytest.mark.parametrize("own_ids", [True, False])
def test_keys_outlive_a_line_that_is_deleted_or_put_in(space, own_ids):
    def keys(*names):
        space.write("a.jsonl", *records(*names))
        space.parse(id_field="id" if own_ids else "", on_overwrite="replace")
        found = space.query("sentences", "text, doc_key")
        return {text.split()[1]: key for text, key in found if text.startswith("Boat")}

    first = keys("a", "b", "c")
    assert keys("b", "c") == {"b": first["b"], "c": first["c"]}
    third = keys("d", "c", "b")
    assert third.pop("d") not in first.values() and third.items() < first.items()


@pytest.mark.parametrize("workers", [None, 2])
def test_dedup_keeps_the_first_of_each_text_for_any_number_of_workers(space, workers):
    for name in "ab":
        texts = (f"Boat {number % 7} left." for number in range(20))
        space.write(
            f"{name}.jsonl", *({"id": f"{name}{i}", "text": t} for i, t in enumerate(texts))
        )
    figures = space.parse(dedup=True, workers=workers, shard_mb=0.0003).figures()
    assert (figures["duplicates"], set(space.ids())) == (33, {f"a{i}" for i in range(7)})

    space.write(
        "c.jsonl", {"id": "c0", "text": "Boat 0 left."}, {"id": "c1", "text": "Boat 0 left"}
    )
    assert space.parse(dedup=True).figures()["documents"] == 1
    assert space.command("verify")["duplicates"] == 34


def test_a_duplicate_comes_in_when_the_text_that_it_leaned_on_goes(space):
    space.write("a.jsonl", {"id": "first", "text": "Bees hum."})
    space.write("b.jsonl", {"id": "second", "text": "Bees hum."})
    space.parse(dedup=True)
    space.write("a.jsonl", {"id": "first", "text": "Owls hunt at night."})
    space.parse(dedup=True)
    assert space.query("sentences", "doc_id, text")[1] == ("second", "Bees hum.")
    space.rows()


def test_a_document_names_its_run_and_time_and_status_lists_the_runs(space):
    started, runs = datetime.now(UTC).timestamp(), []
    for name in "ab":
        space.write(f"{name}.jsonl", *records(name))
        runs.append(space.parse().figures())
    found = space.query("documents", "doc_id, parse_run, epoch(ingested_at), model_version")
    assert found == [
        (name, run["run_id"], pytest.approx(run["started"], abs=1e-3), None)
        for name, run in zip("ab", runs, strict=True)
    ]
    assert started <= runs[0]["started"] and space.command("status")["runs"] == runs
    assert_same_rows(space.rows(), space.fresh_rows())


def test_a_kept_field_has_the_first_right_to_its_name(space):
    space.write("a.jsonl", *records("a", spacing="wide"))
    space.parse()
    space.parse(keep="spacing")
    [(kept, own)] = space.query("documents", "spacing, arcmill_spacing")
    assert kept == "wide" and own.endswith("\n")
