"""A DAG folder to start from, whose feed works as it is."""

import json
from pathlib import Path

from arcmill.errors import UsageError

_DAG_FILE = '''\
"""A DAG for each TOML file in feeds/ and retraining/."""

from arcmill.airflow import parse_dags, retrain_dags

# Both take `notifiers`, and the arguments of Airflow's DAG, such as `default_args` and `tags`.
parse_dags("feeds")
retrain_dags("retraining")
'''
_FEED = """\
# A feed. Its DAG is parse_inbox, after the file's name. Paths start from this file's folder.
inputs = "../data/inbox"
output = "../data/corpus"
schedule = "@hourly"

# By language. Or "models:/tuned@champion", once the retraining has made one.
model = "auto"

# One task for the whole run. Take this out to send `predict` to GPU workers.
fused = true
# A damaged file turns the run red, after its good rows are published.
fail_on_faults = true

# Any option of `arcmill parse`, with _ for -.
text_field = "text"

[alerts]
# webhook = "https://chat.example.org/hooks/..."
silent_hours = 48
"""
_RETRAINING = """\
# A retraining. Its DAG is retrain_tuned, and its best model is models:/tuned@champion.
# It waits for corrected sentences. To get some to correct:
#     arcmill export data/corpus --least-confident 500 --out to-correct.conllu
corrections = "../data/corrections"
start_from = "en"
work = "../data/retraining"
schedule = "@daily"

# With no `dev`, a tenth of the corrections is held out.
# dev = "../data/dev.conllu"
min_las = 70

# Once the feed's model is this champion, a promotion can renew its rows.
# reparse = "../feeds/inbox.toml"
"""
_SAMPLE = (
    "The ferry left the harbour at noon. Two gulls followed it out to sea.",
    "A storm closed the bridge on Monday, and the council sent buses.",
)
_FILES = {
    "arcmill_dags.py": _DAG_FILE,
    "feeds/inbox.toml": _FEED,
    "retraining/tuned.toml": _RETRAINING,
    "data/inbox/sample.jsonl": "".join(json.dumps({"text": text}) + "\n" for text in _SAMPLE),
    # Or Airflow would walk through every dump and part in search of DAGs.
    "data/.airflowignore": "*\n",
}


def write_starter(folder: Path) -> list[Path]:
    """Writes nothing if any of its files is there already."""
    files = {folder / name: text for name, text in _FILES.items()}
    for file in files:
        if file.exists():
            raise UsageError(f"{file} is there already: name another folder")
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
    (folder / "data/corrections").mkdir(exist_ok=True)
    return list(files)
