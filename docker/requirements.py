"""Write what each image installs, from pyproject.toml: requirements.py CLONE FOLDER."""

import re
import shutil
import sys
import tomllib
from pathlib import Path

FULL_EXTRAS = ("airflow", "mlflow", "postgres", "s3", "serve", "train", "transformers")


def main(clone: Path, folder: Path) -> None:
    project = tomllib.loads((clone / "pyproject.toml").read_text("utf-8"))["project"]
    needed, extras = project["dependencies"], project["optional-dependencies"]
    # MLflow's client alone, for models:/ names.
    client = [re.sub(r"^mlflow\b", "mlflow-skinny", line) for line in extras["mlflow"]]
    full = [line for extra in FULL_EXTRAS for line in extras[extra]]
    lists = {
        "worker": [*needed, *extras["s3"], *client],
        "full": [*needed, *(line for line in full if not line.startswith("arcmill["))],
    }
    folder.mkdir(parents=True)
    shutil.copyfile(clone / "constraints.txt", folder / "constraints.txt")
    for name, lines in lists.items():
        (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines), "utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
