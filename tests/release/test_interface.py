"""A program written against a release keeps working: its names, arguments and flags remain."""

import argparse
import json

import pytest

from tests.release import interface
from tests.release.record import FILES

RELEASES = sorted(path.parent for path in FILES.glob("*/names.json"))
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
NOT_GIVEN = {"None", argparse.SUPPRESS}  # two ways to say that a flag has no default


def broken_calls(then, now):
    """The parameters through which a call that worked then would fail now, or mean another."""
    current = {name: (place, kind, default) for place, (name, kind, default) in enumerate(now)}
    broken = []
    for place, (name, kind, default) in enumerate(then):
        new_place, new_kind, new_default = current.pop(name, (None, None, None))
        moved = kind in POSITIONAL and new_place != place
        if new_kind != kind or moved or default not in (None, new_default):
            broken.append(name)
    required = [name for name, (_, kind, default) in current.items() if not default]
    return broken + [name for name in required if not current[name][1].startswith("VAR")]


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        (lambda graph, x, *, p=2, more=None: None, []),
        (lambda x, graph, *, p=2: None, ["graph", "x"]),
        (lambda graph, *, x, p=2: None, ["x"]),
        (lambda graph, x, *, p=1: None, ["p"]),
        (lambda graph, x: None, ["p"]),
        (lambda graph, x, *, p=2, more: None, ["more"]),
    ],
)
def test_the_comparison_sees_each_kind_of_break(now, broken):
    then = interface._parameters(lambda graph, x, *, p=2: None)
    assert broken_calls(then, interface._parameters(now)) == broken


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_name_remains_and_takes_the_same_calls(release):
    then, now = json.loads((release / "names.json").read_text("utf-8")), interface.names()
    assert then.keys() - now.keys() == set()
    broken = {name: broken_calls(then[name], now[name]) for name in then if then[name] is not None}
    assert {name: parameters for name, parameters in broken.items() if parameters} == {}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_flag_remains_and_takes_the_same_values(release):
    then, now = json.loads((release / "flags.json").read_text("utf-8")), interface.flags()
    for flag, accepted in then.items():
        accepts = now[flag]
        assert accepts["nargs"] == accepted["nargs"], flag
        defaults = {accepts["default"], accepted["default"]}
        assert len(defaults) == 1 or defaults == NOT_GIVEN, flag
        assert accepted["required"] or not accepts["required"], flag
        if accepts["choices"]:
            assert set(accepted["choices"]) <= set(accepts["choices"]), flag

    commands = {flag.split()[1] for flag in then}
    added = [flag for flag in now.keys() - then.keys() if flag.split()[1] in commands]
    assert [flag for flag in added if now[flag]["required"]] == []
