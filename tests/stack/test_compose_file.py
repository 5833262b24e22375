import json
import re
import shutil
import stat
import subprocess
import sys

import pytest
import yaml
from packaging.requirements import Requirement

from tests.stack.compose import FILE, generate_secrets, read_services
from tests.support import ROOT


@pytest.fixture(scope="module")
def env_file(tmp_path_factory):
    return tmp_path_factory.mktemp("compose") / ".env"


@pytest.fixture(scope="module")
def secrets(env_file):
    return generate_secrets(env_file)


@pytest.fixture(scope="module")
def services(secrets):
    return read_services(secrets)


def test_every_secret_is_required_and_none_is_written_in_the_file(secrets, services):
    assert set(re.findall(r"\$\{(\w+):\?", FILE.read_text())) == set(secrets)
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            if name.endswith(("PASSWORD", "SECRET", "KEY", "TOKEN")) or "@" in value:
                assert any(secret in value for secret in secrets.values()), name


def test_secrets_are_private_differ_and_outlast_a_second_make(tmp_path, secrets):
    file = tmp_path / ".env"
    file.write_text("WORKERS=8")
    first = generate_secrets(file)
    assert generate_secrets(file) == first
    assert first.pop("WORKERS") == "8"
    assert len({*first.values(), *secrets.values()}) == 2 * len(secrets)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_only_the_web_interfaces_are_published_and_on_loopback(services):
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert published == {
        "airflow-api-server": ["127.0.0.1:8080:8080"],
        "explorer": ["127.0.0.1:8040:8040"],
        "mlflow": ["127.0.0.1:5000:5000"],
    }


def test_the_explorer_can_only_read_the_corpora(services):
    assert services["explorer"]["volumes"] == ["data:/opt/arcmill/var:ro"]


def test_no_service_is_root_and_each_that_stays_up_has_a_health_check(services):
    assert {service["user"] for service in services.values()} == {"postgres", "10001:10001"}
    assert [name for name, s in services.items() if "healthcheck" not in s] == ["airflow-init"]


def test_named_volumes_are_writable_and_the_clone_is_read_only(services):
    dockerfile = (ROOT / "docker/Dockerfile").read_text()
    owned = dockerfile.partition("install --directory")[2].partition("USER")[0].split()
    named = yaml.safe_load(FILE.read_text())["volumes"]
    for name, service in services.items():
        for source, target, *mode in (volume.split(":") for volume in service.get("volumes", [])):
            if source in named:
                assert name == "postgres" or target in owned
            else:
                assert mode == ["ro"]
                assert source == "./var/inbox" or (ROOT / source).exists()


def test_every_service_has_a_memory_limit_and_rotates_its_log(services):
    for service in services.values():
        assert service["mem_limit"] and service["logging"]["options"]["max-size"]


def test_workers_see_every_file_of_the_clone_that_a_task_does(services):
    seen = {name: set(services[name]["volumes"]) for name in ("airflow-scheduler", "worker")}
    assert seen["airflow-scheduler"] - seen["worker"] == {"airflow:/var/lib/airflow"}


def test_the_builder_gets_only_files_that_exist():
    ignore = (ROOT / "docker/Dockerfile.dockerignore").read_text()
    assert "\n*\n" in ignore
    assert all((ROOT / source).exists() for source in re.findall(r"^!(.+)$", ignore, re.M))


def test_the_worker_is_spared_torch_and_airflow(tmp_path):
    script = [sys.executable, ROOT / "docker/requirements.py"]
    subprocess.run([*script, ROOT, tmp_path / "lists"], check=True)
    worker, full = (
        {
            Requirement(line).name
            for line in (tmp_path / f"lists/{image}.txt").read_text().splitlines()
        }
        for image in ("worker", "full")
    )
    assert full - worker == {
        "torch",
        "apache-airflow",
        "mlflow",
        "transformers",
        "starlette",
        "uvicorn",
    }
    assert worker - full == {"mlflow-skinny"}


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_compose_accepts_the_file_and_reads_it_as_the_stack_test_does(env_file, services):
    command = ["docker-compose", "--file", FILE, "--env-file", env_file, "--profile", "gpu"]
    output = subprocess.check_output([*command, "config", "--format", "json"])
    theirs = json.loads(output)["services"]
    assert theirs.keys() == services.keys()
    for name, service in services.items():
        assert theirs[name]["command"] == service["command"]
        assert theirs[name].get("environment") == service.get("environment")
