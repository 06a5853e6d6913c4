"""What a release pickled opens whole, and what is pickled today names no private module."""

import importlib
import io
import json
import pickle
import pkgutil
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.release.modules import MODULES
from tests.release.record import FILES
from tests.release.values import USES, contents, values

RELEASES = sorted(path.parent for path in FILES.glob("*/values.pkl"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def assert_holds(actual, expected):
    """Everything expected is there. An object may have gained attributes."""
    if isinstance(expected, dict):
        for key in expected:
            assert_holds(actual[key], expected[key])
    elif isinstance(expected, list):
        for item, expected_item in zip(actual, expected, strict=True):
            assert_holds(item, expected_item)
    elif isinstance(expected, float):
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-14)
    else:
        assert actual == expected


@each_release
def test_stored_values_keep_their_contents_and_their_answers(release):
    stored = pickle.loads((release / "values.pkl").read_bytes())
    uses = json.loads((release / "uses.json").read_text("utf-8"))
    for opened in (stored, pickle.loads(pickle.dumps(stored))):
        assert_holds(contents(opened), json.loads((release / "contents.json").read_text("utf-8")))
        assert_holds({name: contents(USES[name](opened[name])) for name in uses}, uses)
        assert all(repr(value) for value in opened.values())


@each_release
def test_a_stored_class_or_function_is_todays(release):
    class Opening(pickle.Unpickler):
        def find_class(self, module, name):
            return None if name == "fit_graphs" else super().find_class(module, name)

    references = Opening(io.BytesIO((release / "references.pkl").read_bytes())).load()
    del references["gsp.torch.fit_graphs"]  # a function that is gone, and that held no data
    for path, value in references.items():
        assert value is pkgutil.resolve_name(path.replace("gsp.nonlinear", "gsp"))


def modules_named(value):
    """The modules of gsp that a pickle of the value asks for."""
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Watching(io.BytesIO(pickle.dumps(value))).load()
    return {module for module in named if module.split(".")[0] == "gsp"}


def test_new_pickles_name_only_public_modules():
    made = values()
    assert modules_named(made) == {"gsp", "gsp.datasets", "gsp.filters"}
    assert_holds(contents(pickle.loads(pickle.dumps(made))), contents(made))


@pytest.mark.parametrize("module", MODULES)
def test_public_functions_and_classes_claim_a_public_module(module):
    module = importlib.import_module(module)
    offered = [getattr(module, name) for name in module.__all__]
    assert modules_named([value for value in offered if callable(value)]) <= set(MODULES)


@pytest.mark.slow
@each_release
def test_pickles_open_and_stay_public_in_a_process_that_has_not_imported_gsp(release):
    code = "import pickle, sys; pickle.dump(pickle.load(sys.stdin.buffer), sys.stdout.buffer)"
    stored = (release / "values.pkl").read_bytes()
    again = subprocess.check_output([sys.executable, "-c", code], input=stored)
    assert_holds(contents(pickle.loads(again)), contents(pickle.loads(stored)))
    assert not re.search(rb"gsp[.\w]*\._(?!responses|banks)", again)
