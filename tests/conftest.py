import os

import numpy as np
import pytest
from hypothesis import settings

import gsp
from tests.support import GRAPHS

os.environ["MPLBACKEND"] = "Agg"

# No deadline: the first example pays for compiling a kernel.
settings.register_profile("gsp", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("gsp")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=GRAPHS)
def graph(request):
    return GRAPHS[request.param]


@pytest.fixture(params=["symmetric", "none", "random_walk"])
def normalization(request):
    return request.param


@pytest.fixture(scope="session")
def karate():
    return gsp.datasets.load("karate").graph


@pytest.fixture
def forbid_factors(monkeypatch):
    """Call it to make solvers behave as they do on a graph whose factor would not fit."""
    return lambda: monkeypatch.setattr("gsp._linalg._factors.memory_budget", lambda: 0)
