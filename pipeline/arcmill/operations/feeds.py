"""A feed: what to parse, where to, and when. Its other keys are `arcmill parse`'s options."""

import glob
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator

from arcmill.corpus.options import STAGES, ModelChange, ParseOptions, RunOptions
from arcmill.operations.alerts import FeedAlertSettings
from arcmill.operations.definitions import (
    Definition,
    Location,
    Strings,
    beside,
    is_url,
    model_beside,
)
from arcmill.storage.urls import remember_passwords

# The Dask scheduler of feeds that name none.
SCHEDULER_VARIABLE = "ARCMILL_SCHEDULER"
# Options whose default in a feed is not that of the command.
_OWN_DEFAULTS = {"on_model_change", "compact_above"}
_OF_A_REPARSE = ("model_for", "precision", "shard_mb", "compact_above")


class Feed(Definition, ParseOptions):
    folder = "feeds"
    dag_prefix = "parse"
    identifying_keys = "inputs|output"

    inputs: Strings = Field(min_length=1)
    output: Location
    # A promotion must not stop the schedule.
    on_model_change: ModelChange = "keep"
    compact_above: int | None = Field(100, ge=0)
    # One task, `parse`, in place of the five.
    fused: bool = False
    # Adds a last task that fails while a fault is listed.
    fail_on_faults: bool = False
    # For node_exporter's textfile collector.
    metrics_file: Location | None = None
    alerts: FeedAlertSettings = Field(default_factory=FeedAlertSettings)

    @property
    def task_ids(self) -> tuple[str, ...]:
        return (("parse",) if self.fused else ("plan", *STAGES)) + ("review",) * self.fail_on_faults

    @field_validator("metrics_file")
    @classmethod
    def _local(cls, file: str | None) -> str | None:
        if file and is_url(file):
            raise ValueError("give a local file")
        return file

    @field_validator("model", "udpipe")
    @classmethod
    def _not_empty(cls, name: str | None) -> str | None:
        if name == "":
            raise ValueError("give a name, or leave the key out")
        return name

    def anchored(self, file: Path) -> Self:
        located: dict[str, Any] = {
            "inputs": tuple(_input_beside(file, location) for location in self.inputs),
            "output": beside(file, self.output),
        }
        if self.udpipe:
            located["udpipe"] = beside(file, self.udpipe)
        if self.metrics_file:
            located["metrics_file"] = beside(file, self.metrics_file)
        return (
            super().anchored(file).renaming(partial(model_beside, file)).model_copy(update=located)
        )

    def overridden(self, params: Mapping[str, Any], file: Path) -> Self:
        """The feed with a manual run's values. One that is empty leaves the file's in place."""
        given = {key: value for key, value in params.items() if value not in (None, "", [])}
        values = self.model_dump(exclude_unset=True) | given
        return self.checked(values, "the run's parameters").anchored(file)

    def command(self, stage: str, run_id: str) -> list[str]:
        """The arguments of `arcmill` for a command of `arcmill stage`, `parse` or `reparse`."""
        # The plan stores no password, so each stage inherits those of the inputs.
        for location in self.inputs:
            remember_passwords(location)
        common = [f"--run-id={run_id}", "--json"]
        if stage == "release":
            return ["stage", stage, f"--out={self.output}", *common]
        if not self.scheduler and (scheduler := os.environ.get(SCHEDULER_VARIABLE)):
            common.append(f"--scheduler={scheduler}")
        where = ("device", *RunOptions.model_fields)
        if stage == "reparse":
            # With no model of the feed's, the corpus's own applies.
            own = (*_OF_A_REPARSE, *where, *self.model_fields_set & {"model"})
            return [stage, *common, *self.arguments(*own), "--", self.output]
        name = [stage, "--allow-empty"] if stage == "parse" else ["stage", stage]
        arguments = [*name, f"--out={self.output}", *common]
        if stage not in ("plan", "parse"):
            # The plan holds the rest, so a later edit or promotion cannot reach this run.
            return [*arguments, *self.arguments(*where)]
        chosen = (self.model_fields_set & set(ParseOptions.model_fields)) | _OWN_DEFAULTS
        return [*arguments, *self.arguments(*chosen), "--", *self.inputs]


def _input_beside(file: Path, location: str) -> str:
    """A pattern's folder is escaped, since its name may hold characters that a glob reads."""
    path, folder = beside(file, location), str(file.absolute().parent.resolve())
    if path == location or not glob.has_magic(location) or Path(path).exists():
        return path
    shared = os.path.commonpath([path, folder])
    return glob.escape(shared) + path.removeprefix(shared)
