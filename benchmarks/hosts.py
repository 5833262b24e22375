"""Several hosts on one Linux machine: an S3 server, a Dask scheduler, workers and a main host.

Each has its own network, process and mount namespaces. It can write only to a disk of its own, and
cannot see the others'. Dask speaks TLS. The process that makes them is their switch, and moves into
namespaces of its own first, so the machine's network is left alone and nothing has a way out.
"""

import fcntl
import os
import random
import re
import select
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

import psutil

from arcmill.corpus.pools import ONE_THREAD

BUCKET = "arcmill"
STORE, SCHEDULER = "http://10.0.0.1:9000", "tls://10.0.0.2:8786"
_INSIDE = "ARCMILL_SWITCH"
_OWN = ("--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
_S3 = {
    "AWS_ENDPOINT_URL": STORE,
    "AWS_ACCESS_KEY_ID": "arcmill",
    "AWS_SECRET_ACCESS_KEY": "not-a-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
_MINIO = {
    "MINIO_ROOT_USER": _S3["AWS_ACCESS_KEY_ID"],
    "MINIO_ROOT_PASSWORD": _S3["AWS_SECRET_ACCESS_KEY"],
    "MINIO_PROMETHEUS_AUTH_TYPE": "public",
    "MINIO_BROWSER": "off",
    "MINIO_UPDATE": "off",
    # It would refuse a folder on the disk that the system is on.
    "MINIO_CI_CD": "on",
}
# Hosts that share a core should not spend it on watching themselves. Every timeout is Dask's own.
_UNWATCHED = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "10s",
    "DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
}
# With `bind`, only this host's view of a mount becomes read-only.
_BOOT = """
    hostname "$1" && mount --bind "$2/$1" "$2" && mount -t tmpfs none /dev/shm || exit
    for shared in / "$3" "$4"; do
        mount -o remount,bind,ro "$(findmnt -no TARGET -T "$shared" | tail -1)" || exit
    done
    echo up; exec sleep infinity
"""
_TUNSETIFF, _TAP_WITHOUT_HEADER = 0x400454CA, 0x1002


def become_switch() -> None:
    """Run this program again in namespaces of its own. All that it starts there ends with it."""
    if os.getenv(_INSIDE):
        # The first process of a namespace would ignore it.
        signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
        return
    for program in ("unshare", "nsenter", "ip", "openssl", "minio"):
        if not shutil.which(program):
            sys.exit(f"{program} is needed, and is not on the PATH")
    own = {name: value for name, value in os.environ.items() if not _leads_outside(name)}
    command = ["unshare", "--user", "--map-root-user", *_OWN, *sys.orig_argv]
    os.execvpe("unshare", command, own | _S3 | ONE_THREAD | {_INSIDE: "1"})


def _leads_outside(variable: str) -> bool:
    return variable.startswith(("AWS_", "DASK_", "FSSPEC_")) or variable.lower().endswith("_proxy")


def wait_until(holds: Callable[[], object], what: str, seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if holds():
                return
        time.sleep(0.5)
    raise TimeoutError(f"waited {seconds:g} s for {what}")


def _ip(*commands: str, inside: tuple[str, ...] = ()) -> None:
    subprocess.run([*inside, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Usage(NamedTuple):
    # The sum of its processes' peaks.
    peak_mib: int
    cpu_seconds: float
    sent_mb: float
    received_mb: float


class Host:
    def __init__(self, name: str, number: int, folder: Path, environment: dict[str, str]) -> None:
        self.name, self.address, self.disk = name, f"10.0.0.{number}", folder / name
        self.log, self._environment = folder.parent / f"{name}.log", environment
        self._processes: list[psutil.Popen] = []
        # For each process that it has had: its peak in KiB, and its CPU seconds.
        self._used: dict[psutil.Process, tuple[int, float]] = {}
        self._bridge = "near"
        arguments = [name, str(folder), str(folder.parent), str(Path.cwd())]
        boot = ["unshare", *_OWN, "--uts", "sh", "-c", _BOOT, "sh", *arguments]
        self._power = psutil.Popen(boot, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if (said := self._power.stdout.readline().decode()) != "up\n":
            raise RuntimeError(f"the host {name} did not start: {said}")
        self._init = init = self._power.children()[0]
        spaces = ("--net", "--mount", "--pid", "--uts")
        self._inside = ("nsenter", f"--target={init.pid}", *spaces, "--wd")
        _ip(f"link add name {name} up type veth peer name eth0 netns {init.pid}")
        address = f"address add {self.address}/24 dev eth0"
        _ip("link set dev lo up", address, "link set dev eth0 up", inside=self._inside)
        self.plug()

    def start(self, *command: str, output: int | None = None) -> psutil.Popen:
        with self.log.open("a") as log:
            process = psutil.Popen(
                [*self._inside, *command],
                stdin=subprocess.DEVNULL,
                stdout=output or log,
                stderr=log,
                env=self._environment,
            )
        self._processes.append(process)
        return process

    def _send(self, number: signal.Signals) -> None:
        """To all that runs on it."""
        self.sample()
        for process in self._running():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def stop(self, number: signal.Signals) -> None:
        self._send(number)
        while self._processes:
            self._processes.pop().wait(300)

    def plug(self, bridge: str | None = None) -> None:
        self._bridge = bridge or self._bridge
        _ip(f"link set dev {self.name} master {self._bridge}")

    def unplug(self) -> None:
        """Its packets are lost, and nobody is told."""
        _ip(f"link set dev {self.name} nomaster")

    def power_off(self) -> None:
        self.sample()
        with suppress(psutil.NoSuchProcess):
            self._init.kill()
        self._power.wait()

    def sample(self) -> None:
        for process in self._running():
            with suppress(psutil.Error, OSError, IndexError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0])
                self._used[process] = peak, sum(process.cpu_times()[:2])

    def usage(self) -> Usage:
        self.sample()
        port = psutil.net_io_counters(pernic=True)[self.name]
        peak, cpu = (sum(column) for column in zip(*self._used.values(), (0, 0), strict=True))
        traffic = (round(size / 1e6, 1) for size in (port.bytes_recv, port.bytes_sent))
        return Usage(int(peak) // 1024, round(cpu, 1), *traffic)

    def _running(self) -> Iterator[psutil.Process]:
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                yield from process.children(recursive=True)


class Site:
    """The hosts, with the store, the scheduler and the workers running. Logs go into `folder`."""

    def __init__(self, folder: Path, workers: int) -> None:
        from arcmill.compiling import cache_root

        self._disk = disk = folder.resolve() / "disk"
        names = ["store", "scheduler", "main", *(f"worker{n + 1}" for n in range(workers))]
        tls = {"CA_FILE": "cert"} | {
            f"{role}__{part.upper()}": part
            for role in ("SCHEDULER", "WORKER", "CLIENT")
            for part in ("cert", "key")
        }
        environment = os.environ | _MINIO | _UNWATCHED
        environment |= dict.fromkeys(("HOME", "TMPDIR", "NUMBA_CACHE_DIR"), str(disk))
        environment |= {f"DASK_DISTRIBUTED__COMM__TLS__{k}": f"{disk}/{v}" for k, v in tls.items()}
        environment["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] = "True"
        _write_certificate(image := disk / "image")
        if kernels := cache_root():
            shutil.copytree(kernels, image / "kernels")
        _ip(
            *("link set dev lo up", "link add name near up type bridge"),
            *("link add name far up type bridge", "address add 10.0.0.254/24 dev near"),
        )
        self.hosts = []
        for number, name in enumerate(names, 1):
            shutil.copytree(image, disk / name)
            self.hosts.append(Host(name, number, disk, environment))
        self.store, self.scheduler, self.main, *self.workers = self.hosts
        self.start_store()
        self.start_scheduler()
        for host in self.workers:
            options = ["--host", host.address, "--nthreads=1", "--no-nanny", "--no-dashboard"]
            options += ["--preload", "arcmill.corpus.pools.process"]
            worker = [sys.executable, "-m", "distributed.cli.dask_worker", SCHEDULER, *options]
            # A worker ends when it loses its scheduler. This stands for systemd or Kubernetes.
            host.start("sh", "-c", 'while true; do "$@"; sleep 2; done', "sh", *worker)
        wait_until(
            lambda: self.scheduler.log.read_text().count("Register worker") >= workers, "workers"
        )

    def close(self) -> None:
        for host in reversed(self.hosts):
            host.power_off()
        shutil.rmtree(self._disk)

    def start_store(self) -> None:
        address = f"--address={STORE.removeprefix('http://')}"
        self.store.start("minio", "server", "--quiet", address, f"{self._disk}/objects")
        wait_until(lambda: urlopen(f"{STORE}/minio/health/cluster", timeout=10), "the store")

    def start_scheduler(self) -> None:
        quiet = ("--no-dashboard", "--dashboard-address=127.0.0.1:0")
        module = "distributed.cli.dask_scheduler"
        self.scheduler.start(sys.executable, "-m", module, f"--host={SCHEDULER}", *quiet)

    def parse(self, *arguments: str) -> psutil.Popen:
        command = [sys.executable, "-m", "arcmill", "parse", f"--scheduler={SCHEDULER}", "--json"]
        return self.main.start(*command, *arguments, output=subprocess.PIPE)

    def requests(self) -> dict[str, int]:
        """How many of each kind the store has had since it started."""
        with urlopen(f"{STORE}/minio/metrics/v3/api/requests") as answer:
            text = answer.read().decode()
        found = re.findall(r'^minio_api_requests_total\{.*?name="(\w+)".*\} (\S+)', text, re.M)
        return {kind: int(float(count)) for kind, count in found}

    @contextmanager
    def bad_network(self, delay: float, loss: float, seed: int) -> Iterator["Relay"]:
        """Between the workers and the rest, in each direction."""
        relay = Relay(delay, loss, seed)
        for host in self.workers:
            host.plug("far")
        try:
            yield relay
        finally:
            relay.delay = relay.loss = 0


class Relay:
    """Carries frames between the two bridges. Not `tc netem`, which many kernels leave out."""

    def __init__(self, delay: float, loss: float, seed: int) -> None:
        self.delay, self.loss, self._random = delay, loss, random.Random(seed)
        self.carried = self.lost = 0
        near, far = self._tap("near"), self._tap("far")
        self._other = {near: far, far: near}
        threading.Thread(target=self._carry, daemon=True).start()

    @staticmethod
    def _tap(bridge: str) -> int:
        tap, name = os.open("/dev/net/tun", os.O_RDWR), f"to-{bridge}"
        fcntl.ioctl(tap, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _TAP_WITHOUT_HEADER))
        _ip(f"link set dev {name} master {bridge} up")
        return tap

    def _carry(self) -> None:
        flying = deque[tuple[float, int, bytes]]()
        while True:
            wait = max(flying[0][0] - time.monotonic(), 0) if flying else None
            for tap in select.select(list(self._other), [], [], wait)[0]:
                frame = os.read(tap, 65536)
                if self._random.random() < self.loss:
                    self.lost += 1
                else:
                    flying.append((time.monotonic() + self.delay, self._other[tap], frame))
            while flying and flying[0][0] <= time.monotonic():
                os.write(*flying.popleft()[1:])
                self.carried += 1


def _write_certificate(folder: Path) -> None:
    """One that is its own authority. Dask checks that a peer has it, and not the peer's name."""
    folder.mkdir(parents=True)
    options = "-x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=arcmill -keyout key -out cert"
    subprocess.run(
        ["openssl", "req", *options.split()], cwd=folder, check=True, capture_output=True
    )
