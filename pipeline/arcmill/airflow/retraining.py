"""The DAG of a retraining."""

from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Context, Param, chain
from airflow.sdk.exceptions import AirflowSkipException

from arcmill.airflow.commands import program_for, run_arcmill
from arcmill.airflow.dags import DagBuilder
from arcmill.operations.alerts import Alert
from arcmill.operations.feeds import Feed
from arcmill.operations.retraining import Retraining, Step

_PURPOSES: dict[Step, str] = {
    "check": "Reads the treebanks. Skips the run if neither they nor the recipe have changed.",
    "train": "Trains the candidate and logs it to MLflow. A retry goes on from the last epoch.",
    "evaluate": "Scores the candidate and the champion on the same dev sentences, from raw text.",
    "throughput": "Times the candidate and the champion by turns on the same text.",
    "register": "Makes the candidate a new version in MLflow's registry.",
    "promote": "Moves @champion if the candidate is better and nearly as fast, and says why.",
}
# An XCom of its own, since a task that skips returns nothing.
_ROLLED_BACK = "rolled_back"


def build_retraining(retraining: Retraining, file: Path, **arguments: Any) -> DAG:
    summary = f"Trains a candidate for {retraining.champion}"
    builder = DagBuilder(retraining, file, summary, _parameters(), arguments)

    def run(step: str, context: Context) -> dict[str, Any]:
        params = context["params"]
        options = [f"--set={change}" for change in params["set"] or []]
        options += ["--force"] if params["force"] else []
        command = ["retrain", str(file), f"--step={step}", "--json", *options]
        figures = run_arcmill(command, program_for(retraining, step))
        if figures.get("rolled_back"):
            context["ti"].xcom_push(_ROLLED_BACK, True)
        if step == "check" and not figures["changed"]:
            raise AirflowSkipException("Neither the data nor the recipe has changed.")
        if step == "promote" and not figures["promoted"]:
            message = f"the candidate was not promoted: {figures['reason']}"
            builder.alerter.send(Alert("not_promoted", message, figures), context)
        return figures

    with builder.dag as dag:
        steps = [builder.task(step, purpose, run) for step, purpose in _PURPOSES.items()]
        chain(*steps)
        for feed in retraining.reparse:
            steps[-1] >> _reparse_task(builder, Path(feed).stem)
    return dag


def _reparse_task(builder: DagBuilder, feed: str) -> Any:
    """It goes through the feed's own DAG, so that it takes its turn among the scheduled runs."""
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator

    def only_if_the_champion_moved(context: Any) -> None:
        pull = context["ti"].xcom_pull
        if not (pull("check", key=_ROLLED_BACK) or (pull("promote") or {}).get("promoted")):
            raise AirflowSkipException("The champion is the same.")

    return TriggerDagRunOperator(
        task_id=f"reparse_{feed}",
        doc_md=f"Has the feed {feed} parse its rows again after a promotion or a rollback.",
        trigger_dag_id=f"{Feed.dag_prefix}_{feed}",
        logical_date=None,
        conf={"reparse": True},
        pre_execute=only_if_the_champion_moved,
        trigger_rule="none_failed",
        **builder.placement(f"reparse_{feed}"),
    )


def _parameters() -> dict[str, Param]:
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
