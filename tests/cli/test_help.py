"""Each command's help leads with examples, which the command accepts."""

import argparse
import shlex
from unittest import mock

import pytest

from gsp.cli import main


def parsers():
    with mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True) as parse:
        main([])
    [top, _] = parse.call_args.args
    [commands] = [a.choices for a in top._actions if isinstance(a, argparse._SubParsersAction)]
    return {"gsp": top, **commands}


PARSERS = parsers()


@pytest.mark.parametrize("command", PARSERS)
def test_examples_come_first_and_verbatim(command):
    parser = PARSERS[command]
    before, _, _ = parser.format_help().partition("\noptions:")
    lines = parser.examples.strip().splitlines()
    assert any(line.startswith("gsp ") for line in lines)
    assert all(f"  {line}\n" in before for line in lines if line)


@pytest.mark.parametrize("command", PARSERS)
def test_every_example_parses_and_every_flag_is_listed(command):
    parser = PARSERS[command]
    for line in parser.examples.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["gsp"] and "--help" not in words:
            assert PARSERS["gsp"].parse_args(words[1:]).run
    text = parser.format_help()
    assert all(flag in text for flag in parser._option_string_actions)
