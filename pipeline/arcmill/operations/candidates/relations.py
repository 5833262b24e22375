"""A comparison by relation, where MLflow's web interface shows it."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlflow import MlflowClient

RELATIONS_ARTIFACT = "comparison/relations.json"


def log_relations(client: "MlflowClient", run_id: str, rows: list[dict[str, Any]]) -> None:
    """As `log_table` has it, which would add the rows again when a step is repeated."""
    table = {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
    client.log_dict(run_id, table, RELATIONS_ARTIFACT)
    listed = f'[{{"path": "{RELATIONS_ARTIFACT}", "type": "table"}}]'
    client.set_tag(run_id, "mlflow.loggedArtifacts", listed)


def relations_markdown(rows: Sequence[dict[str, Any]], most_chars: int) -> str:
    """The rarest relations are left out if the table would be longer than `most_chars`."""
    if not rows:
        return ""
    lines = [list(rows[0]), ["---"] * len(rows[0])]
    lines += [[re.sub(r"[^\w:.-]", "?", str(cell)) for cell in row.values()] for row in rows]
    table = "F1 by relation, on dev:\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    return table[: table.rfind("\n", 0, most_chars) + 1]
