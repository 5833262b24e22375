"""Stored formats can grow: by keys that a reader may ignore, and by versions."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import arcmill
from arcmill.errors import ArcmillError
from arcmill.versions import StoredFormat, Version
from tests.support import run_arcmill

STORED = Path(__file__).parent / "version_1"
GROWN = StoredFormat(
    "thing",
    (
        Version("0.1.0"),
        Version("0.4.0", lambda old: {"sizes": [old["size"]]}),
        Version("1.0.0", lambda old: {"total": sum(old["sizes"])}),
    ),
)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    "stored",
    [
        {"format_version": 1, "size": 5},
        {"format_version": 2, "sizes": [2, 3]},
        {"format_version": 3, "total": 5},
    ],
)
def test_each_earlier_version_is_upgraded_step_by_step(stored):
    expected = {"format_version": 3, "needs_release": "1.0.0", "total": 5}
    assert GROWN.upgraded(stored, "here") == expected


@pytest.mark.parametrize("stored", [[], {}, {"format_version": "1"}, {"format_version": 0}])
def test_a_description_with_no_version_is_damaged(stored):
    with pytest.raises(ArcmillError, match="the thing in here is damaged"):
        GROWN.upgraded(stored, "here")


@pytest.mark.parametrize(
    ("name", "file", "load"),
    [
        ("model", "config.json", arcmill.load),
        ("corpus", "_arcmill/corpus.json", arcmill.open_corpus),
    ],
)
def test_a_later_version_names_the_release_that_it_needs(tmp_path, name, file, load):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    edit(folder / file, format_version=99, needs_release="7.1.0")
    with pytest.raises(ArcmillError, match=r"version 99.*upgrade Arcmill to 7\.1\.0 or later"):
        load(folder)


def test_a_model_with_keys_of_a_later_release_parses_as_before(tmp_path):
    folder = shutil.copytree(STORED / "model", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    for name in ("vocabularies.json", "segmenter.json"):
        edit(folder / name, added=1)
        config["checksums"][name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    changes = {"network": config["network"] | {"added": 1}, "checksums": config["checksums"]}
    edit(folder / "config.json", added=1, **changes)
    found, expected = (arcmill.load(model)("Bees hum.") for model in (folder, STORED / "model"))
    assert found.words == expected.words


def test_a_corpus_with_keys_of_a_later_release_is_sound(tmp_path):
    folder = shutil.copytree(STORED / "corpus", tmp_path / "corpus")
    for path in folder.glob("_arcmill/**/*.json"):
        if path.read_text().startswith("{"):
            edit(path, added=1)
    assert json.loads(run_arcmill("verify", folder, "--json").stdout)["documents"] == 2
