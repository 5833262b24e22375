import os
import socket
import sys

import psutil
import pytest

from arcmill.errors import ArcmillError, UsageError
from arcmill.operations.services import LOOPBACK, LocalStack, Services, is_alive

# Starts a child that outlives it, and ends when its stop file appears.
PARENT = """
import os, subprocess, sys, time
child = subprocess.Popen(["sleep", "900"], start_new_session=True)
print(child.pid, flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.05)
sys.exit(3)
"""


def start_parent(services, folder):
    services.start("parent", [sys.executable, "-c", PARENT, folder / "stop"], os.environ)
    log = folder / "parent.log"
    services.wait_until(lambda: log.read_text().endswith("\n"), "the child")
    return psutil.Process(int(log.read_text()))


def test_leaving_ends_the_services_and_their_children(tmp_path):
    with Services(tmp_path) as services:
        child = start_parent(services, tmp_path)
        family = [child, child.parent()]
    assert not any(map(is_alive, family))


def test_a_service_that_dies_is_reported_and_leaves_no_orphan(tmp_path):
    with Services(tmp_path) as services:
        child = start_parent(services, tmp_path)
        services.watch(0)
        (tmp_path / "stop").touch()
        with pytest.raises(ArcmillError, match=r"parent stopped with status 3: see .*parent\.log"):
            services.wait_until(lambda: False, "nothing")
    assert not is_alive(child)


def test_a_port_in_use_is_named_before_anything_starts(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        stack = LocalStack(tmp_path, tmp_path / "state", port, port - 1)
        with (
            pytest.raises(ArcmillError, match=f"{port} is in use.*--airflow-port"),
            stack.running(),
        ):
            pass
    assert not stack.state.exists()


def test_a_missing_dag_folder_is_named(tmp_path):
    stack = LocalStack(tmp_path / "dags", tmp_path / "state", 1, 2)
    with pytest.raises(UsageError, match=r"no folder .*dags"), stack.running():
        pass
