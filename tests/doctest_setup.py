"""What examples and tests may assume. A plugin, so that the package ships no test code."""

import sys

import numpy as np
import pytest

import gsp

# doctest finds the examples of a top-level name only once it has been loaded.
for name in gsp.__all__:
    getattr(gsp, name)


@pytest.fixture(autouse=True)
def _docstring_examples(doctest_namespace):
    doctest_namespace.update(gsp=gsp, np=np)
    with np.printoptions(precision=4, suppress=True):
        yield


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
