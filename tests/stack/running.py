"""The services of docker-compose.yml in their images, with no engine.

Commands, settings, users, volumes, health checks and order are the file's. They share this
machine's network, so hosts and ports change. PostgreSQL is this machine's own.
"""

import os
import re
import shutil
import subprocess
import time
from graphlib import TopologicalSorter
from pathlib import Path

from arcmill.operations.services import LOOPBACK
from tests.operations.servers import QUIET_AIRFLOW, free_ports
from tests.stack.compose import read_services
from tests.stack.images import buildah
from tests.support import ROOT

_PORTS = ("5432", "5000", "8040", "8080", "8786", "8787", "8790")
# Each worker has this port of its container to itself.
_WORKER_PORT = "8790"


def postgres_programs():
    """Debian keeps the server's programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    assert found[-1], "PostgreSQL 15 or later is needed: apt-get install postgresql"
    return Path(found[-1]).parent


class ComposeStack:
    """`containers` names a container of each image. `root` takes the clone and the volumes."""

    def __init__(self, root, secrets, containers, processes):
        self._containers, self._processes = containers, processes
        self._services = read_services(secrets)
        self._ports = dict(zip(_PORTS, map(str, free_ports(len(_PORTS))), strict=True))
        self.clone, self.volumes = root / "clone", root / "volumes"
        for folder in ("dags", "examples", "docker"):
            shutil.copytree(ROOT / folder, self.clone / folder)
        for folder in (self.clone / "var/inbox", self.volumes / "postgres"):
            folder.mkdir(parents=True)

    def native(self, text):
        names = "|".join(self._services)
        text = re.sub(rf"(?<=[/@])({names})(?=:\d{{4}}\b)|0\.0\.0\.0", LOOPBACK, text)
        return re.sub(r"(^|(?<=[:=]))\d{4}\b", lambda port: self._ports.get(port[0], port[0]), text)

    def up(self):
        """As `docker compose up --wait`, with no profile."""
        needs = {name: service.get("depends_on", ()) for name, service in self._services.items()}
        for name in TopologicalSorter(needs).static_order():
            if "profiles" not in self._services[name]:
                self.start(name)

    def start(self, name):
        service = self._services[name]
        if name == "postgres":
            self._create_cluster()
        for replica in range(service.get("deploy", {}).get("replicas", 1)):
            self._ports[_WORKER_PORT] = str(*free_ports(1))
            process, (prefix, options) = f"{name}-{replica + 1}", self._way_into(name)
            command = [*prefix, *map(self.native, service["command"])]
            if name == "postgres":
                command += ["-k", options["env"]["PGDATA"]]
            self._processes.start(process, command, options.pop("env"), **options)
            if "healthcheck" in service:
                self._processes.wait_until(lambda: self._is_healthy(name), process)
            else:
                self._processes.finish(process)
            print(f"{process} is ready", flush=True)
        if name == "postgres":
            script = self.clone / "docker/init-databases.sql"
            self.execute(name, "psql", "--set=ON_ERROR_STOP=1", f"--file={script}", check=True)

    def execute(self, name, *command, **given):
        """As `docker compose exec`."""
        prefix, options = self._way_into(name)
        return subprocess.run([*prefix, *command], stdout=subprocess.PIPE, **options, **given)

    def _is_healthy(self, name):
        time.sleep(3)
        _, *command = self._services[name]["healthcheck"]["test"]
        check = self.execute(name, *map(self.native, command), stderr=subprocess.DEVNULL)
        return check.returncode == 0

    def _way_into(self, name):
        """What goes before a command that is to run in the service, and options for `Popen`."""
        service = self._services[name]
        settings = {
            key: self.native(value) for key, value in service.get("environment", {}).items()
        }
        if name == "postgres":
            settings |= {"PGHOST": LOOPBACK, "PGPORT": self._ports["5432"], "PGUSER": "postgres"}
            settings |= {"PGPASSWORD": settings["POSTGRES_PASSWORD"]}
            settings |= {"PGDATA": str(self.volumes / "postgres")}
            settings |= {"PATH": f"{postgres_programs()}:{os.environ['PATH']}"}
            return [], {"env": settings, "cwd": self.volumes, "user": service["user"]}
        settings |= QUIET_AIRFLOW
        settings |= {"AIRFLOW__CORE__HOSTNAME_CALLABLE": "arcmill.operations.services.loopback"}
        container = self._containers[service["image"]]
        options = [f"--env={key}={value}" for key, value in settings.items()]
        options += [f"--volume={self._mount(container, v)}" for v in service.get("volumes", [])]
        options += [f"--user={service['user']}", "--network=host"]
        return ["buildah", "run", *options, container, "--"], {"env": os.environ}

    def _create_cluster(self):
        """What the entry point of PostgreSQL's image does on an empty volume."""
        shutil.chown(self.volumes / "postgres", self._services["postgres"]["user"])
        initdb = (
            "initdb -U postgres -E UTF8 -A scram-sha-256 --pwfile=<(printenv POSTGRES_PASSWORD)"
        )
        self.execute("postgres", "bash", "-c", initdb, check=True)

    def _mount(self, container, volume):
        """As in Docker, a named volume begins as a copy of the image's folder, owner and all."""
        source, target, *mode = volume.split(":")
        path = (self.clone if source.startswith("./") else self.volumes) / source
        if not path.exists():
            subprocess.run(
                ["cp", "--archive", buildah("mount", container) + target, path], check=True
            )
        return ":".join([str(path), target, *mode])
