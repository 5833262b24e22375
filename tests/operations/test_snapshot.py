import gzip

import pytest

from arcmill.errors import ArcmillError
from arcmill.models.locate import locate_model
from arcmill.operations.candidates.candidate import source_versions, take_snapshot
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


def test_dev_sentences_that_are_trained_on_judge_no_candidate(snapshot, tmp_path):
    (tmp_path / "corrections").mkdir()
    (tmp_path / "corrections/a.conllu").write_text(BLOCKS[5], "utf-8")
    (tmp_path / "more.conllu").write_text(BLOCKS[6], "utf-8")
    first = BLOCKS[0].split("\n1\t")[1].split("\t")[0]
    train = "".join([BLOCKS[0].replace(first, first.upper()), *BLOCKS[1:5]])
    assert not train.startswith(BLOCKS[0])
    taken = snapshot(
        train,
        changes=[f'mixture.treebanks=[{{file="{tmp_path}/more.conllu"}}]'],
        dev=str(SAMPLE_TREEBANK),
        corrections=str(tmp_path / "corrections"),
    )
    assert taken.splits == {"train": train + BLOCKS[5], "dev": "".join(BLOCKS[7:])}
    assert taken.counts["dev_sentences_also_in_train"] == 7
    with pytest.raises(ArcmillError, match="every dev sentence is also trained on"):
        snapshot(TEXT, dev=str(SAMPLE_TREEBANK))


@pytest.mark.parametrize(
    "change",
    [
        "distillation.corpus=FOLDER/a.txt",
        "distillation.corpus=FOLDER/*.txt",
        "network.subwords.source=FOLDER",
        "network.words.vectors=FOLDER/a.txt",
        "lexicon.words=FOLDER/a.txt",
    ],
)
def test_a_change_to_a_file_that_the_recipe_names_is_noticed(tmp_path, change):
    retraining = Retraining(train=str(SAMPLE_TREEBANK), work="work")
    recipe = load_recipe("tiny", [change.replace("FOLDER", str(tmp_path))])

    def fingerprint():
        return take_snapshot(retraining, recipe, source_versions(retraining, recipe)).fingerprint

    (tmp_path / "a.txt").write_text("one")
    before = fingerprint()
    assert fingerprint() == before
    (tmp_path / "a.txt").write_text("one more")
    assert fingerprint() != before


def test_another_starting_model_under_the_same_name_is_noticed(tmp_path):
    retraining = Retraining(train="t", work="work", start_from=str(tmp_path / "start"))
    versions = []
    for name in ("de", "sv"):
        (tmp_path / "start").unlink(missing_ok=True)
        (tmp_path / "start").symlink_to(locate_model(name))
        versions.append(source_versions(retraining, load_recipe("tiny")))
    assert versions[0] != versions[1]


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
