"""The main job works with the lowest release of each dependency: `make lowest-test`."""

from tests.release.installing import Environment, build_wheel, commit_afresh


def test_the_lowest_dependencies(tmp_path):
    environment = Environment(tmp_path / "environment", lowest=True)
    environment.install("--no-deps", build_wheel(commit_afresh(tmp_path / "repository"), tmp_path))
    environment.check_main_job(tmp_path / "corpus")
