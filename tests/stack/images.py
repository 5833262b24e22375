"""The images of docker-compose.yml, built by Buildah, which needs no engine."""

import os
import shlex
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support import ROOT


def buildah(*arguments):
    return subprocess.check_output(["buildah", *map(str, arguments)], text=True).strip()


@contextmanager
def built_images(services):
    """A working container of each image, by the image's name. BUILD_OPTIONS reach the builder."""
    containers = {}
    with ExitStack() as made:
        for service in services.values():
            if build := service.get("build"):
                file, image = ROOT / build["dockerfile"], service["image"]
                options = [f"--build-arg={name}={value}" for name, value in build["args"].items()]
                options += [f"--file={file}", f"--ignorefile={file}.dockerignore", f"--tag={image}"]
                options += [f"--target={build['target']}", "--layers"]
                options += shlex.split(os.environ.get("BUILD_OPTIONS", ""))
                subprocess.run(["buildah", "bud", *options, ROOT / build["context"]], check=True)
                containers[image] = buildah("from", "--pull-never", image)
                made.callback(buildah, "rm", containers[image])
        yield containers
