"""`make stack-test`: the Compose stack in its images. `make test` does not collect this."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
import requests

from arcmill.operations.services import LOOPBACK, Services
from tests.operations.corpora import DOCUMENTS, assert_same_rows, models_in, query
from tests.operations.servers import Airflow, listening
from tests.stack.compose import generate_secrets, read_services
from tests.stack.images import built_images
from tests.stack.running import ComposeStack
from tests.support import run_arcmill

pytestmark = pytest.mark.timeout(3600)

FEED = """
inputs = "../../var/inbox"
output = "../../var/corpora/inbox"
model = "models:/harbour@champion"
"""


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    return generate_secrets(tmp_path_factory.mktemp("secrets") / ".env")


@pytest.fixture(scope="module")
def containers(secrets):
    with built_images(read_services(secrets)) as found:
        yield found


@pytest.fixture(scope="module")
def stack(secrets, containers, tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    print(f"\nThe services log to {logs}")
    # Not under pytest's folder, which PostgreSQL's own user cannot enter.
    with tempfile.TemporaryDirectory() as root, Services(logs) as processes:
        Path(root).chmod(0o755)
        stack = ComposeStack(Path(root), secrets, containers, processes)
        (stack.clone / "dags/feeds/inbox.toml").write_text(FEED)
        # A run that the schedule starts would take the work from the one that a test starts.
        for example in stack.clone.glob("dags/*/harbour.toml"):
            example.write_text(example.read_text().replace("\nschedule =", "\n# schedule ="))
        stack.up()
        yield stack
        shutil.copytree(stack.volumes / "airflow/logs", logs / "airflow")


@pytest.fixture(scope="module")
def airflow(stack, secrets):
    return Airflow(stack.native("http://127.0.0.1:8080"), secrets["AIRFLOW_ADMIN_PASSWORD"])


def test_the_images_hold_what_they_should_and_no_source(containers):
    script = (
        "import importlib.util as u, os;"
        "print(*filter(u.find_spec, ('arcmill', 'torch', 'airflow')), os.getuid(),"
        "*filter(os.path.exists, ('dags/parse.py', '/src/models', '/built/lists')))"
    )
    found = {
        image: subprocess.check_output(["buildah", "run", name, "python", "-c", script], text=True)
        for image, name in containers.items()
    }
    assert found == {
        "arcmill:local": "arcmill torch airflow 10001 dags/parse.py\n",
        "arcmill-worker:local": "arcmill 10001\n",
    }


def test_only_the_generated_password_opens_airflow(airflow):
    assert requests.get(f"{airflow.url}/api/v2/dags").status_code == 401
    with pytest.raises(requests.HTTPError, match="401"):
        Airflow(airflow.url, "admin")


def test_mlflow_answers_to_its_name_in_the_stack(stack):
    url = stack.native("http://mlflow:5000/api/2.0/mlflow/experiments/get?experiment_id=0")
    assert requests.get(url, headers={"Host": "mlflow:5000"}).ok


def test_the_example_feed_is_parsed_by_the_workers(stack, airflow, tmp_path):
    run = airflow.run("parse_harbour").succeeded()
    assert stack.native("--scheduler=tcp://dask-scheduler:8786") in run.log("predict")
    options = ["--segmenter=udpipe", "--tagger=udpipe", "--keep=topic", "--workers=1"]
    run_arcmill("parse", stack.clone / "examples/harbour.jsonl", "--out", tmp_path, *options)
    assert_same_rows(stack.volumes / "data/corpora/harbour", tmp_path, "source")


def test_the_explorer_shows_that_corpus_to_whoever_has_the_token(stack, secrets):
    url = stack.native("http://127.0.0.1:8040/search?q=ferry")
    assert requests.get(url).status_code == 401
    assert "<mark>ferry</mark>" in requests.get(f"{url}&token={secrets['EXPLORER_TOKEN']}").text


def test_a_feed_follows_the_retrained_champion_after_a_run_that_found_no_gpu(stack, airflow):
    assert airflow.run("retrain_harbour").succeeded().figures("promote")["champion"] == 1
    (stack.clone / "var/inbox/monday.jsonl").write_text("".join(DOCUMENTS))

    failed = airflow.run("parse_inbox", device="cuda")
    assert (failed.states["predict"], failed.tries["predict"]) == ("failed", 1)
    assert "GPU" in failed.log("predict")

    # The failed run's claim must not hold this one up.
    run = airflow.run("parse_inbox").succeeded()
    assert set(run.tries.values()) == {1}
    corpus = stack.volumes / "data/corpora/inbox"
    assert len(query(corpus, "documents")) == len(DOCUMENTS)
    assert models_in(corpus).isdisjoint(models_in(stack.volumes / "data/corpora/harbour"))


def test_both_keep_their_records_in_postgresql(stack):
    for database, statement, expected in (
        ("airflow", "SELECT DISTINCT state FROM dag_run WHERE dag_id = 'parse_harbour'", "success"),
        ("mlflow", "SELECT name, alias FROM registered_model_aliases", "harbour|champion"),
    ):
        rows = stack.execute("postgres", "psql", "-At", "-c", statement, database, text=True)
        assert rows.stdout.strip() == expected


def test_the_gpu_worker_joins_with_its_resource(stack):
    from distributed import Client

    stack.start("gpu-worker")
    with Client(stack.native("tcp://dask-scheduler:8786")) as client:
        client.wait_for_workers(3)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
    assert sorted(worker["resources"].get("GPU", 0) for worker in workers) == [0, 0, 1]


def test_nothing_listens_beyond_loopback(stack):
    servers = listening(psutil.Process().children(recursive=True))
    assert {host for host, _ in servers} == {LOOPBACK}
