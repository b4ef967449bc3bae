import configparser
import shlex
from pathlib import Path

import click
import pytest

from rtavsr.cli.main import cli

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(("unit", "name"), [("rtavsr", "listen"), ("rtavsr-serve", "serve")])
def test_a_unit_runs_a_valid_command_beside_the_users_sound_server(unit, name):
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_string((DOCS / f"{unit}.service").read_text("utf-8"))
    _, given, *arguments = shlex.split(settings["Service"]["ExecStart"])
    assert given == name
    cli.get_command(click.Context(cli), name).make_context(name, arguments)
    assert settings["Install"]["WantedBy"] == "default.target"
    assert not {"user", "dynamicuser", "protecthome"} & set(settings["Service"])
