import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from demur.cli.main import app

COMMANDS = get_command(app).commands


def shown(*line):
    done = CliRunner().invoke(app, list(line))
    assert done.exit_code == 0
    return done.output


def flags_in(*line):
    return set(re.findall(r"--[a-z-]+", shown(*line)))


@pytest.mark.parametrize("line", [*COMMANDS, "serve --guard"])
def test_help_names_at_most_fifteen_flags(line):
    assert 0 < len(flags_in(*line.split(), "--help")) <= 15


@pytest.mark.parametrize("name", COMMANDS)
def test_the_whole_help_has_every_flag(name):
    taken = {flag for one in COMMANDS[name].params for flag in one.opts if flag.startswith("--")}
    assert taken <= flags_in(name, "--help-all")


@pytest.mark.parametrize("line", ["serve --guard --help-all", "serve --help-all --guard"])
def test_a_guard_is_not_offered_what_it_refuses(line):
    offered = flags_in(*line.split())
    assert "--varies" in offered
    assert offered.isdisjoint({"--trim", "--docs", "--variant", "--signal", "--top-k"})


def test_the_top_level_lists_every_command():
    assert set(re.findall(r"(?m)^  ([a-z]+)  ", shown("--help"))) == set(COMMANDS)
