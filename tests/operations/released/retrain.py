"""An Airflow DAG `retrain_<name>` for each file in retraining/."""

from itertools import pairwise
from pathlib import Path
from typing import Any

from airflow.sdk import Param, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from arcmill.operations.retraining import Retraining, Step
from arcmill.operations.tasks import load_dags, run_arcmill, scheduled_dag

STEPS: dict[Step, str] = {
    "check": "Reads the treebanks. Skips the run if neither they nor the recipe have changed.",
    "train": "Trains the candidate and logs it to MLflow. A retry goes on from the last epoch.",
    "evaluate": "Scores the candidate and the champion on the same dev sentences, from raw text.",
    "throughput": "Times the candidate and the champion by turns on the same text.",
    "register": "Makes the candidate a new version in MLflow's registry.",
    "promote": "Moves @champion if the candidate is as accurate and nearly as fast, and says why.",
}


def parameters() -> dict[str, Param]:
    return {
        "force": Param(
            False,
            type="boolean",
            title="Force",
            description="Train from the start even if nothing has changed.",
        ),
        "set": Param(
            None,
            type=["array", "null"],
            items={"type": "string"},
            title="Changes to the recipe",
            description="One key=value a line, as for arcmill train --set.",
        ),
    }


def build(retraining: Retraining, file: Path) -> None:
    def run(step: Step) -> dict[str, Any]:
        params = get_current_context()["params"]
        options = [f"--set={change}" for change in params["set"] or []]
        options += ["--force"] if params["force"] else []
        figures = run_arcmill(["retrain", str(file), f"--step={step}", "--json", *options])
        if step == "check" and not figures["changed"]:
            raise AirflowSkipException("Neither the data nor the recipe has changed.")
        return figures

    summary = f"Trains a candidate for models:/{retraining.model_name}@champion"
    with scheduled_dag(retraining, file, summary, params=parameters()):
        tasks = [
            task(task_id=step, doc_md=purpose, multiple_outputs=False)(run)(step)
            for step, purpose in STEPS.items()
        ]
        for earlier, later in pairwise(tasks):
            earlier >> later


load_dags(Retraining, Path(__file__).parent, build)
