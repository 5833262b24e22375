"""What the TOML files of feeds and retrainings share: a name, a schedule, and how tasks run."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator, model_validator

from arcmill.errors import UsageError, require_extra
from arcmill.operations.alerts import AlertSettings
from arcmill.settings import Settings
from arcmill.trees.files import read_text

Location = Annotated[str, Field(min_length=1)]
# In TOML, one of them needs no brackets.
Strings = Annotated[
    tuple[Location, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
_PRESETS = ("@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")


class StageSettings(Settings):
    """Where one task runs. All but `executable` are arguments of Airflow's operators."""

    pool: Location | None = None
    pool_slots: int | None = Field(None, ge=1)
    queue: Location | None = None
    executor: Location | None = None
    executor_config: dict[str, Any] | None = None
    executable: Strings = ()


class Definition(Settings):
    # The folder beside the DAG files that holds this kind, and how the ids of its DAGs begin.
    folder: ClassVar[str]
    dag_prefix: ClassVar[str]
    # Keys that identify a file of this kind outside that folder.
    identifying_keys: ClassVar[str]

    description: str | None = None
    # Cron or a preset. With none, runs are started by hand.
    schedule: str | None = None
    timezone: str = "UTC"
    retries: int = Field(2, ge=0, le=100)
    retry_delay_minutes: float = Field(1, ge=0, le=24 * 60)
    # For each try of each task.
    timeout_hours: float = Field(24, gt=0, le=24 * 365)
    # The `arcmill` program. By default, that of Airflow's own environment.
    executable: Strings = ()
    stages: dict[str, StageSettings] = Field(default_factory=dict)
    # Ids of Airflow connections.
    storage_connection: Location | None = None
    mlflow_connection: Location | None = None
    alerts: AlertSettings = Field(default_factory=AlertSettings)

    @property
    def task_ids(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def runs_elsewhere(self) -> bool:
        """Whether any task may run on another machine."""
        return any(s.queue or s.executor or s.executor_config for s in self.stages.values())

    @model_validator(mode="after")
    def _stages_are_tasks(self) -> Self:
        if unknown := [name for name in self.stages if name not in self.task_ids]:
            raise ValueError(f"stages.{unknown[0]}: the tasks are {', '.join(self.task_ids)}")
        return self

    @field_validator("schedule")
    @classmethod
    def _fires(cls, schedule: str | None) -> str | None:
        if schedule is None or schedule in _PRESETS:
            return schedule
        require_extra("croniter", "airflow")
        from croniter import croniter

        try:
            if len(schedule.split()) != 5:
                raise ValueError
            croniter(schedule).get_next()
        except ValueError:
            raise ValueError(
                f"'{schedule}' is not a cron line of five fields that ever fires, "
                f"nor one of {', '.join(_PRESETS)}"
            ) from None
        return schedule

    @field_validator("timezone")
    @classmethod
    def _known(cls, timezone: str) -> str:
        try:
            ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"'{timezone}' is not a time zone such as Europe/Madrid") from None
        return timezone

    @classmethod
    def files(cls, dags: Path) -> list[Path]:
        """The definitions of this kind under `dags`."""
        return toml_files(dags / cls.folder)

    @classmethod
    def loose_files(cls, dags: Path) -> list[Path]:
        """The definitions of this kind directly in `dags`, told from other TOML files by key."""
        key = re.compile(rf"^\W*({cls.identifying_keys})\W*=".encode(), re.MULTILINE)
        found = toml_files(dags)
        return [file for file in found if file.is_file() and key.search(file.read_bytes())]

    @classmethod
    def read(cls, file: Path) -> Self:
        """Validate `file`, and make its relative paths start from its folder."""
        if not NAME.fullmatch(file.stem):
            raise UsageError(
                f"{file}: the file's name becomes a DAG's, "
                "so use up to 100 of A-Z, a-z, 0-9, _ and -"
            )
        try:
            values = tomllib.loads(read_text(str(file)))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f"{file} is not valid TOML: {error}") from None
        try:
            return cls.checked(values, str(file)).anchored(file)
        except (OSError, ValueError) as error:
            raise UsageError(f"{file}: {error}") from None

    def anchored(self, file: Path) -> Self:
        stages = {
            name: stage.model_copy(update={"executable": _program_beside(file, stage.executable)})
            for name, stage in self.stages.items()
        }
        own = _program_beside(file, self.executable)
        return self.model_copy(update={"executable": own, "stages": stages})

    def executable_of(self, task_id: str) -> tuple[str, ...]:
        stage = self.stages.get(task_id)
        return stage.executable if stage and stage.executable else self.executable


Kind = TypeVar("Kind", bound=Definition)


def toml_files(folder: Path) -> list[Path]:
    """The TOML files in `folder`, without hidden ones."""
    return sorted(folder.glob("[!.]*.[tT][oO][mM][lL]"))


def model_beside(file: Path, model: str) -> str:
    """A bare name is a shipped model, unless a folder of that name lies beside the file."""
    return beside(file, model) if "/" in model or (file.parent / model).is_dir() else model


def _program_beside(file: Path, command: tuple[str, ...]) -> tuple[str, ...]:
    """A bare name is looked for on the PATH."""
    return (beside(file, command[0]), *command[1:]) if command and "/" in command[0] else command


def is_url(location: str) -> bool:
    return re.match(r"[a-z0-9+]+:[/:]", location) is not None


def beside(file: Path, location: str) -> str:
    """A path written in `file`, made absolute. A URL stays as it is."""
    if is_url(location):
        return location
    return os.path.normpath(file.absolute().parent.resolve() / os.path.expanduser(location))  # noqa: PTH111
