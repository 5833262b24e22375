"""An Airflow DAG `parse_<feed>` for each file in feeds/."""

from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

from airflow.sdk import Asset, Context, Param, get_current_context, task

from arcmill.corpus.options import ModelChange
from arcmill.models.options import Device
from arcmill.operations.feeds import Feed, Stage
from arcmill.operations.tasks import load_dags, run_arcmill, scheduled_dag

STAGES: dict[Stage, str] = {
    "plan": "Finds the new and changed files, cuts them into shards, and fixes the model.",
    "segment": "Splits the text into sentences and words, with their offsets.",
    "predict": "Gives each word a label, on a CPU or a GPU.",
    "decode": "Turns the labels into trees.",
    "publish": "Adds the rows to the corpus, and tells downstream DAGs how many.",
}


def parameters(feed: Feed) -> dict[str, Param]:
    return {
        "inputs": Param(
            None,
            type=["array", "null"],
            items={"type": "string"},
            title="Inputs",
            description="Files, folders or patterns, one a line. Empty means the feed's own.",
        ),
        "model": Param(
            feed.model,
            type="string",
            title="Model",
            description="A shipped model, a folder, or models:/NAME@ALIAS.",
        ),
        "on_model_change": Param(
            feed.on_model_change,
            type="string",
            enum=list(get_args(ModelChange)),
            title="Rows of another model",
            description="Keep them, or parse their files again.",
        ),
        "device": Param(feed.device, type="string", enum=list(get_args(Device)), title="Device"),
        "workers": Param(
            feed.workers,
            type=["integer", "null"],
            minimum=1,
            title="Workers",
            description="Processes on this machine. Empty means the feed's own, or one a core.",
        ),
    }


def build(feed: Feed, file: Path) -> None:
    corpus = Asset(f"corpus_{file.stem}")

    def run_id(context: Context) -> str:
        return f"parse_{file.stem}/{context['run_id']}"

    def release(context: Context) -> None:
        """After a task's last try, so that the next run need not wait for the lease to lapse."""
        run_arcmill(feed.command("release", run_id(context)))

    def run(stage: Stage) -> dict[str, Any]:
        context = get_current_context()
        chosen = feed.overridden({key: context["params"][key] for key in params}, file)
        counts = run_arcmill(chosen.command(stage, run_id(context)))
        if stage == "publish":
            context["outlet_events"][corpus].extra = {"output": feed.output, **counts}
        return counts

    params = parameters(feed)
    with scheduled_dag(feed, file, f"Parses new files into {feed.output}", params=params):
        tasks = [
            task(
                task_id=stage,
                doc_md=purpose,
                outlets=[corpus] if stage == "publish" else [],
                on_failure_callback=release,
                multiple_outputs=False,
            )(run)(stage)
            for stage, purpose in STAGES.items()
        ]
        for earlier, later in pairwise(tasks):
            earlier >> later


load_dags(Feed, Path(__file__).parent, build)
