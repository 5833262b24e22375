"""`arcmill stage`: one stage of a run over every shard, as a scheduler's task."""

import json
from typing import Annotated, Any

import typer

from arcmill.cli.flags import ALL_FLAGS, chosen_options, with_flags
from arcmill.cli.runs import FiguresAsJson, Inputs, Output, end_run, running
from arcmill.corpus.options import RunOptions, Stage

app = typer.Typer(help="Run one stage of a parse over every shard.", no_args_is_help=True)

RunId = Annotated[str, typer.Option(help="The same for each stage of a run; it holds the claim.")]
_RUN_ID = "manual"
_LATER_STAGES: dict[Stage, str] = {
    "segment": "Split the text into sentences and words.",
    "predict": "Give each word its labels, on CPUs or GPUs.",
    "decode": "Turn the labels into trees.",
    "publish": "Add the rows to the corpus, and remove the intermediate files.",
}


@app.command()
@with_flags(ALL_FLAGS)
def plan(
    inputs: Inputs,
    out: Output,
    run_id: RunId = _RUN_ID,
    as_json: FiguresAsJson = False,
    **flags: Any,
) -> None:
    """Claim the corpus, find what is new, cut it into shards, and fix the model and options."""
    options = chosen_options(flags)
    with running():
        from arcmill.corpus.run.commands import plan_stage

        _print(plan_stage(inputs, out, run_id, options), as_json)


def _add_stage(stage: Stage, summary: str) -> None:
    @app.command(stage, help=summary)
    @with_flags(["device", *RunOptions.model_fields])
    def command(
        out: Output, run_id: RunId = _RUN_ID, as_json: FiguresAsJson = False, **flags: Any
    ) -> None:
        options = chosen_options(flags)
        with running():
            from arcmill.corpus.run.commands import later_stage

            result = later_stage(stage, out, run_id, options, flags["device"])
        if isinstance(result, dict):
            _print(result, as_json)
        else:
            end_run(result, as_json)


for _stage, _summary in _LATER_STAGES.items():
    _add_stage(_stage, _summary)


@app.command()
def release(
    out: Output,
    run_id: RunId = _RUN_ID,
    force: Annotated[
        bool, typer.Option("--force", help="End any run's claim. If it still lives, it stops.")
    ] = False,
    as_json: FiguresAsJson = False,
) -> None:
    """Give up the claim of a run that stopped between two stages."""
    from arcmill.corpus.format import claim
    from arcmill.storage.folders import Storage

    _print({"released": claim.release(Storage(out), run_id, force)}, as_json)


def _print(figures: dict[str, Any], as_json: bool) -> None:
    plain = ", ".join(f"{name} {value}" for name, value in figures.items() if name != "notes")
    print(json.dumps(figures) if as_json else plain)
