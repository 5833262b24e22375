"""`arcmill --help` and `--version`."""

import pytest
import typer

from arcmill import __version__
from arcmill.cli import app
from tests.support import call_arcmill


def test_the_version():
    assert call_arcmill("--version").stdout == f"arcmill {__version__}\n"


@pytest.mark.parametrize("path", [(), ("stage",), ("schedule",)])
def test_the_help_gives_every_command_its_whole_summary(path):
    group = typer.main.get_command(app)
    for name in path:
        group = group.commands[name]
    shown = "".join(call_arcmill(*path, "--help").stdout.split())
    for name, command in group.commands.items():
        assert shown.count("".join([name, *command.help.partition("\n\n")[0].split()])) == 1


def test_the_help_groups_commands_by_job():
    sections = {s.partition(":")[0]: s for s in call_arcmill("--help").stdout.split("\n\n")}
    assert "\n  parse " in sections["Make a corpus"]
    assert "\n  sql " in sections["Query a corpus"]
