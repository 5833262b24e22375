"""A model in format version 3, with a scan, opens whole. Its files and rows must never change."""

import json
from pathlib import Path

import pytest

import arcmill
from arcmill.errors import ArcmillError
from arcmill.models.folder import ModelConfig
from arcmill.versions import MODEL_FORMAT, StoredFormat

STORED = Path(__file__).parent / "version_3"
TEXT = "The crew can't mend the nets. Owls hunt."


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_the_model_keeps_its_id_and_gives_the_rows_that_it_gave(precision):
    parser = arcmill.load(STORED / "model", device="cpu", precision=precision)
    assert parser.model == "sample-8de7bbedab00"
    stored = [json.loads(line) for line in (STORED / f"{precision}.jsonl").read_text().splitlines()]
    for row, expected in zip(parser(TEXT).to_arrow().to_pylist(), stored, strict=True):
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_a_reader_of_version_2_refuses_a_scan_and_still_takes_a_new_bilstm(tmp_path):
    def saved(version):
        ModelConfig.load(STORED.with_name(f"version_{version}") / "model").save(tmp_path)
        return json.loads((tmp_path / "config.json").read_text())

    earlier = StoredFormat("model", MODEL_FORMAT.versions[:2])
    assert earlier.upgraded(saved(2), "here")["network"]["encoder"]["kind"] == "bilstm"
    with pytest.raises(ArcmillError, match=r"format version 3.*upgrade Arcmill to 0\.3\.0"):
        earlier.upgraded(saved(3), "here")
