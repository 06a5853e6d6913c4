"""Each command's help leads with examples, which the command accepts."""

import re
import shlex
import subprocess
import sys

import pytest

from gsp.cli import main

COMMANDS = ["demo", "analyze", "restore", "train", "predict", "reproduce", "search"]


def help_of(words, capsys):
    with pytest.raises(SystemExit):
        main([*words, "--help"])
    return capsys.readouterr().out


def test_the_top_level_lists_every_command(capsys):
    assert re.findall(r"^    (\w+)", help_of([], capsys), re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("words", [[], *([command] for command in COMMANDS)], ids=str)
def test_examples_come_before_the_flags_and_are_accepted(words, capsys, monkeypatch):
    for command in COMMANDS:
        monkeypatch.setattr(f"gsp.cli._{command}.run", lambda _: 7)
    introduction, _, _ = help_of(words, capsys).partition("\noptions:")
    examples = re.findall(r"^  gsp (.*)", introduction.replace("\\\n", " "), re.MULTILINE)
    assert examples
    for example in examples:
        if "--help" not in example:
            assert main(shlex.split(example, comments=True)) == 7


@pytest.mark.slow
def test_the_top_level_help_loads_no_solver():
    command = [sys.executable, "-X", "importtime", "-m", "gsp", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "gsp.cli" in imports
    assert not re.search("numba|scipy|pandas", imports)
