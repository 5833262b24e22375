import gzip

import pytest

from arcmill.errors import ArcmillError
from arcmill.operations.candidates.candidate import take_snapshot
from arcmill.operations.retraining import Retraining
from arcmill.training.recipe import load_recipe
from tests.support import SAMPLE_TREEBANK

TEXT = SAMPLE_TREEBANK.read_text("utf-8")
BLOCKS = [f"{block}\n\n" for block in TEXT.strip().split("\n\n")]


@pytest.fixture
def snapshot(tmp_path):
    def take(content, name="train.conllu", changes=(), **keys):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        retraining = Retraining(train=str(tmp_path / name), work="work", **keys)
        return take_snapshot(retraining, load_recipe("tiny", changes))

    return take


def test_holding_out_loses_no_sentence_and_shares_none(snapshot):
    taken = snapshot(TEXT)
    held = [block for block in BLOCKS if block in taken.splits["dev"]]
    assert 0 < len(held) == taken.counts["dev_sentences"] < len(BLOCKS) / 4
    assert taken.splits["train"] == "".join(block for block in BLOCKS if block not in held)


def test_a_sentence_stays_on_its_side_as_the_treebank_grows(snapshot):
    early, late = snapshot("".join(BLOCKS[20:])), snapshot(TEXT)
    assert all(late.splits[side].endswith(early.splits[side]) for side in ("train", "dev"))


def test_dev_sentences_that_were_trained_on_are_counted(snapshot):
    taken = snapshot("".join(BLOCKS[:5]), dev=str(SAMPLE_TREEBANK))
    assert taken.counts["dev_sentences_also_in_train"] == 5


def test_the_fingerprint_follows_the_trees_and_recipe_but_not_the_packing(snapshot):
    original = snapshot(TEXT).fingerprint
    repacked = gzip.compress(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert snapshot(repacked, "other.conllu.gz").fingerprint == original
    assert snapshot(TEXT, changes=["seed=2"]).fingerprint != original
    assert snapshot(TEXT.replace("\tobl\t", "\tobj\t", 1)).fingerprint != original


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no sentences"),
        (BLOCKS[1], "too few sentences"),
        (TEXT.replace("\t2\tcompound", "\t9\tcompound", 1), "line"),
    ],
    ids=["empty", "one sentence", "head outside"],
)
def test_a_treebank_that_cannot_be_trained_on_is_refused(snapshot, content, cause):
    with pytest.raises(ArcmillError, match=f"train.conllu.*{cause}"):
        snapshot(content)


def test_a_correction_replaces_the_tree_of_its_sentence_and_the_last_one_stands(snapshot, tmp_path):
    folder, dev = tmp_path / "corrections", str(SAMPLE_TREEBANK)
    folder.mkdir()
    first, last = (BLOCKS[0].replace("\tcompound\t", f"\t{name}\t") for name in ("obj", "iobj"))
    (folder / "1.conllu").write_text(first + BLOCKS[5], "utf-8")
    (folder / "2.conllu").write_bytes(last.replace("\n", "\r\n").encode("utf-8-sig"))
    for ignored in (".#3.conllu", "notes.txt", "3.conllu~"):
        (folder / ignored).write_text("not a treebank")
    taken = snapshot("".join(BLOCKS[:3]), corrections=str(folder), dev=dev)
    assert last != BLOCKS[0]
    assert taken.splits["train"] == "".join([*BLOCKS[1:3], last, BLOCKS[5]])
    assert taken.counts["corrected_sentences"] == 2
    with pytest.raises(ArcmillError, match="there is no folder"):
        snapshot(TEXT, corrections=str(tmp_path / "corections"))
