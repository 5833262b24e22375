"""What a retraining records in MLflow: the `@champion` alias, and why it moved."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from arcmill.errors import ArcmillError
from arcmill.operations.candidates.promotion import Decision

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import RegisteredModel

ALIAS = "champion"
# On a version: the champion it replaced, to which a rollback returns.
_PREVIOUS = "previous_champion"
# On the registered model: the fingerprint of the data and recipe that were last decided on.
_DECIDED = "last_decided_fingerprint"
# On the registered model: the version that the latest rollback made champion.
_RESTORED = "rolled_back_to"
RELATIONS_ARTIFACT = "comparison/relations.json"


class RegisteredParser:
    """The versions of one name in MLflow's registry."""

    def __init__(self, client: "MlflowClient", name: str) -> None:
        self._client = client
        self.name = name

    def uri(self, version: int) -> str:
        return f"models:/{self.name}/{version}"

    def champion(self) -> int | None:
        model = self._find()
        return int(model.aliases[ALIAS]) if model and ALIAS in model.aliases else None

    def last_decided(self) -> str | None:
        model = self._find()
        return model.tags.get(_DECIDED) if model else None

    def is_rolled_back(self) -> bool:
        """Whether a rollback chose the present champion."""
        model = self._find()
        return model is not None and model.tags.get(_RESTORED) == str(self.champion())

    def register(self, run_id: str, model_uri: str) -> int:
        """Register the model of `run_id`, unless an earlier try did. Returns its version."""
        from mlflow import register_model

        versions = self._client.search_model_versions(f"run_id = '{run_id}'")
        made = next((version for version in versions if version.name == self.name), None)
        return int((made or register_model(model_uri, self.name)).version)

    def tag(self, version: int, **tags: object) -> None:
        for key, value in tags.items():
            self._client.set_model_version_tag(self.name, str(version), key, str(value))

    def apply(self, version: int, decision: Decision, rival: int | None, fingerprint: str) -> None:
        """Record the decision on `version` against the champion `rival`, and carry it out."""
        # An earlier try may have moved the alias already.
        if self.champion() not in (rival, version):
            raise ArcmillError(
                f"{self.name}@{ALIAS} moved while version {version} was being measured: "
                "run the retraining again to compare it with the new champion"
            )
        self.tag(version, decision=decision.verdict)
        self._client.update_model_version(self.name, str(version), decision.summary)
        if decision.promote:
            if rival is not None:
                self.tag(version, **{_PREVIOUS: rival})
            self._client.set_registered_model_alias(self.name, ALIAS, str(version))
        self._client.set_registered_model_tag(self.name, _DECIDED, fingerprint)

    def roll_back(self, target: int | None = None) -> tuple[int, int]:
        """Give the alias to `target`, or to the champion before this one. Returns from and to."""
        current = self.champion()
        if current is None:
            raise ArcmillError(f"there is no models:/{self.name}@{ALIAS} to roll back")
        if target is None:
            tags = self._client.get_model_version(self.name, str(current)).tags
            if _PREVIOUS not in tags:
                raise ArcmillError(
                    f"no champion came before version {current} of {self.name}: "
                    "name a version with --to"
                )
            target = int(tags[_PREVIOUS])
        if target != current:
            self._client.set_registered_model_alias(self.name, ALIAS, str(target))
            self._client.set_registered_model_tag(self.name, _RESTORED, str(target))
            self.tag(current, rolled_back=f"to version {target}, {datetime.now(UTC):%F %R} UTC")
        return current, target

    def _find(self) -> "RegisteredModel | None":
        from mlflow import MlflowException

        try:
            return self._client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise


def log_relations(client: "MlflowClient", run_id: str, rows: list[dict[str, Any]]) -> None:
    """Log a table. MLflow's `log_table` would append the rows again on a retry."""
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
