"""The main job works with the lowest release of each dependency: `make lowest-test`."""

import json

from tests.languages.test_shipped import TEXTS
from tests.release.installing import Environment, build_wheel, commit_afresh


def test_the_lowest_dependencies(tmp_path):
    environment = Environment(tmp_path / "environment", lowest=True)
    environment.install("--no-deps", build_wheel(commit_afresh(tmp_path / "repository"), tmp_path))
    environment.check_main_job(tmp_path / "corpus")
    dump, out = tmp_path / "mixed.jsonl", tmp_path / "mixed"
    dump.write_text("".join(json.dumps({"text": text}) + "\n" for text, _ in TEXTS.values()))
    said = environment.arcmill("parse", dump, "--out", out, "--enhanced", "--dedup")
    assert f"{len(TEXTS)} documents" in said
    for command in ("export", "compact", "verify"):
        environment.arcmill(command, out)
