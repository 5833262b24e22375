"""`arcmill models`."""

import json

import typer

from arcmill.cli.runs import FiguresAsJson

app = typer.Typer()

_SCORES = ("tokens", "sentences", "upos", "lemmas", "las", "entities")


@app.command()
def models(as_json: FiguresAsJson = False) -> None:
    """List the shipped models, with their F1 on test data from raw text, and their licences."""
    from arcmill.cli.reports import figure_table, print_tables
    from arcmill.models.folder import RECORD_FILE, ModelConfig
    from arcmill.models.locate import shipped_models

    listed = []
    for name, folder in shipped_models().items():
        record = json.loads((folder / RECORD_FILE).read_bytes())
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        listed.append(
            {
                "name": name,
                "id": ModelConfig.load(folder).id,
                "megabytes": round(size / 1e6, 1),
                "scores": {score: record["scores"].get(f"test_{score}") for score in _SCORES},
                "licence": record["recipe"]["card"]["licence"].strip(),
                "folder": str(folder),
            }
        )
    if as_json:
        print(json.dumps(listed))
        return
    table = figure_table(["model"], ["MB", *_SCORES], [])
    table.add_column("licence")
    for each in listed:
        scores = (f"{score:.1f}" if score else "-" for score in each["scores"].values())
        table.add_row(each["name"], f"{each['megabytes']:.1f}", *scores, each["licence"])
    print_tables(table)
