"""The life of one registered model, in the order of the tests."""

import json
from typing import get_args

import pytest
from typer.testing import CliRunner

from arcmill.cli import app
from arcmill.errors import ArcmillError, UsageError
from arcmill.models.options import ParserOptions
from arcmill.models.routes import check_model
from arcmill.operations.candidates.candidate import open_candidate
from arcmill.operations.candidates.champions import RELATIONS_ARTIFACT, RegisteredParser
from arcmill.operations.candidates.steps import run_steps
from arcmill.operations.retraining import Retraining, Step
from arcmill.training.tracking import TrainingProgress
from tests.support import SAMPLE_TREEBANK

pytestmark = pytest.mark.xdist_group("mlflow")

STEPS = get_args(Step)


@pytest.fixture(scope="module")
def file(tmp_path_factory, mlflow_store):
    file = tmp_path_factory.mktemp("retraining") / "life.toml"
    file.write_text(
        f'recipe = "tiny"\ntrain = "{SAMPLE_TREEBANK}"\nwork = "work"\nthroughput_words = 50\n'
        'set = ["training.epochs=3", "udpipe.tagger=false"]\nmin_throughput_ratio = 0\n'
        # Every candidate here is the same toy, so one that is no worse has to do.
        "min_las = 0\nmin_gain = -0.01\n"
    )
    return file


@pytest.fixture(scope="module")
def registered(mlflow_store):
    return RegisteredParser(mlflow_store, "life")


def arcmill(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run(file, *steps, force=False, **changes):
    retraining = Retraining.read(file).model_copy(update=changes)
    return dict(run_steps(retraining, steps or STEPS, force=force))


def test_a_step_out_of_turn_names_the_one_that_is_missing(file):
    with pytest.raises(ArcmillError, match="run the step 'check' first"):
        run(file, "train")
    with pytest.raises(ArcmillError, match="run the step 'train' first"):
        run(file, "check", "evaluate")


def test_two_retrainings_cannot_share_a_candidate(file):
    held = open_candidate(str(file.parent / "work"), "life")
    with held, pytest.raises(ArcmillError, match="another retraining is at work"):
        run(file)


def test_a_recipe_that_cannot_be_trained_stops_at_the_check(file):
    with pytest.raises(UsageError, match=r"unknown key 'training\.epocs'"):
        run(file, "check", set=("training.epocs=1",))
    with pytest.raises(UsageError, match="bracketed trees"):
        run(file, "check", set=("constituency=true",))


def test_an_interrupted_training_goes_on_in_the_same_run(file, mlflow_store, monkeypatch):
    log_epoch = TrainingProgress.epoch

    def interrupt(self, number, *rest):
        log_epoch(self, number, *rest)
        if number == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("arcmill.training.parser.loop.CHECKPOINT_SECONDS", 0)
        patched.setattr(TrainingProgress, "epoch", interrupt)
        run(file)
    resumed = arcmill("retrain", file, "--json")
    assert "going on from step" in resumed.stderr
    figures = json.loads(resumed.stdout)
    assert (figures["promoted"], figures["champion"]) == (True, 1)

    [only] = mlflow_store.search_runs([mlflow_store.get_experiment_by_name("life").experiment_id])
    assert (only.info.run_id, only.info.status) == (figures["run_id"], "FINISHED")
    epochs = [m.step for m in mlflow_store.get_metric_history(only.info.run_id, "epoch_loss")]
    assert epochs == [1, 2, 3]
    assert only.data.metrics["candidate_dev_las"] == pytest.approx(only.data.metrics["dev_las"])
    assert only.data.tags["decision"] == "promoted"


def test_nothing_is_trained_when_nothing_has_changed(file):
    assert [(name, report["changed"]) for name, report in run(file).items()] == [("check", False)]


def test_the_first_champion_has_nothing_to_roll_back_to(registered):
    with pytest.raises(ArcmillError, match="no champion came before version 1"):
        arcmill("rollback", "life")
    with pytest.raises(ArcmillError, match="no models:/lief@champion"):
        arcmill("rollback", "lief")


def test_a_candidate_that_is_too_slow_is_registered_and_not_promoted(file, mlflow_store):
    # The same model again, so it cannot be a million times as fast.
    reports = run(file, force=True, min_throughput_ratio=1e6)
    assert reports["evaluate"]["candidate_dev_las"] == reports["evaluate"]["champion_dev_las"]
    assert (reports["promote"]["promoted"], reports["promote"]["champion"]) == (False, 1)
    version = mlflow_store.get_model_version("life", "2")
    assert "words/s is below" in version.description
    assert version.tags["decision"] == "not promoted"
    logged = mlflow_store.get_run(version.run_id)
    assert logged.data.metrics["least_las_gain"] == 0
    table = mlflow_store.load_table(logged.info.experiment_id, RELATIONS_ARTIFACT, [version.run_id])
    assert list(table) == ["relation", "words", "candidate", "champion", "gain"]
    assert table["words"].sum() == reports["check"]["dev_words"]
    assert "\n| nsubj | " in logged.data.tags["mlflow.note.content"]


def test_a_comparison_with_a_champion_that_has_since_moved_is_void(file, registered):
    run(file, *STEPS[:-1], force=True)
    arcmill("rollback", "life", "--to", 2)
    with pytest.raises(ArcmillError, match="moved while version 3 was being measured"):
        run(file, "promote")
    assert registered.champion() == 2


def test_the_next_run_measures_that_candidate_again_and_promotes_it(file, registered):
    reports = run(file)
    assert reports["evaluate"]["champion_version"] == 2
    assert reports["register"] == {"registered": "models:/life/3"}
    assert registered.champion() == 3
    assert not (file.parent / "work/candidate-life/files").exists()


def test_one_command_rolls_back_and_nothing_undoes_it(file, registered):
    said = arcmill("rollback", "life").stdout
    assert said == "models:/life@champion is version 2; it was version 3\n"
    run(file, "register", "promote")
    assert run(file)["check"]["rolled_back"]
    assert registered.champion() == 2
    with pytest.raises(ArcmillError, match="not found"):
        arcmill("rollback", "life", "--to", 9)
    assert registered.champion() == 2


def test_corrections_start_one_fine_tuning_of_the_champion(file, mlflow_store, registered):
    folder = file.parent / "corrections"
    folder.mkdir()
    keys = {"train": None, "dev": str(SAMPLE_TREEBANK), "corrections": str(folder)}
    keys |= {"start_from": "models:/life@champion", "min_gain": -100}
    assert run(file, **keys) == {
        "check": {"changed": False, "corrected_sentences": 0, "rolled_back": True}
    }

    blocks = SAMPLE_TREEBANK.read_text("utf-8").split("\n\n")
    (folder / "monday.conllu").write_text("\n\n".join(blocks[:9]) + "\n\n", "utf-8")
    start = check_model(ParserOptions(model="models:/life/2")).id
    reports = run(file, **keys)
    assert (reports["check"]["train_sentences"], registered.champion()) == (9, 4)
    assert mlflow_store.get_run(reports["train"]["run_id"]).data.params["started_from"] == start
    assert reports["check"]["dev_sentences_also_in_train"] == 9
    again = run(file, **keys)["check"]
    assert not again["changed"] and "rolled_back" not in again
