"""What cannot fit is refused before anything is allocated."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import gsp
from gsp.datasets import csbm, split
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    GraphRegressor,
    LanczosConv,
    LanczosNet,
    fit,
    functional,
)
from tests.support import path

HUGE = 10**9
STEPS = {"p": 1.5, "mu": 0.1, "steps": 2}


@pytest.fixture(autouse=True)
def budget(monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**27)


@pytest.mark.parametrize(
    ("build", "advice"),
    [
        (lambda: PGNN(34, HUGE, 2, **STEPS), "fewer channels"),
        (lambda: PGNN(np.int32(2**16), np.int32(2**16), 2, **STEPS), "fewer channels"),
        (lambda: LanczosConv(34, HUGE), "fewer channels"),
        (lambda: LanczosNet(34, HUGE, 2), "fewer channels"),
        (lambda: LanczosNet(34, 10**30, 2), "fewer channels"),
        (lambda: LanczosNet(1, 1, 1, n_layers=HUGE), "layers"),
        (lambda: LanczosNet(3, 1000, 2, n_layers=20), "layers"),  # each of which would fit
        (lambda: AdaLanczosNet(34, HUGE, 2), "fewer channels"),
        (lambda: AdaLanczosNet(34, 16, 2, n_ritz=10**5), "Lower n_ritz"),
        (lambda: AdaLanczosNet(34, 16, 2, kernel_channels=HUGE), "kernel_channels"),
        (lambda: AdaLanczosNet(34, 16, 2, n_nodes=HUGE), "n_nodes"),
        (lambda: GraphRegressor(LanczosNet(8, 8, 8), HUGE), "targets"),
        (lambda: GraphRegressor(LanczosNet(8, 8, 8), 1, n_node_types=HUGE), "node types"),
    ],
)
def test_a_huge_model_is_refused_by_its_constructor(build, advice):
    with pytest.raises(MemoryError, match=advice):
        build()


def test_the_meta_device_holds_a_model_of_any_size():
    with torch.device("meta"):
        assert PGNN(34, HUGE, 2, **STEPS).encoder.weight.shape == (HUGE, 34)


@pytest.mark.parametrize(
    ("build", "advice"),
    [
        (lambda: PGNN(1, 10**5, 2, **STEPS), "Lower hidden_channels"),
        (lambda: PGNN(1, 2, 2, **STEPS | {"steps": HUGE}), "fewer steps"),
        (lambda: LanczosNet(1, 10**5, 2), "fewer channels"),
        (lambda: LanczosNet(1, 2, 2, n_ritz=HUGE), "Lower n_ritz"),
        (lambda: AdaLanczosNet(1, 2, 2, long_scales=[HUGE], learn_filters=False), "long_scales"),
    ],
)
def test_so_is_a_huge_forward_pass(build, advice):
    with pytest.raises(MemoryError, match=advice):
        build()(torch.ones(300, 1), path(300))


@pytest.mark.slow
def test_so_are_huge_lanczos_runs_and_training():
    with pytest.raises(MemoryError, match="Lower k"):
        functional.lanczos(torch.eye(3), torch.ones(3), HUGE)
    data = csbm(0.6, n_nodes=60, n_features=3, degree=4)
    with pytest.raises(MemoryError, match="Training"):
        fit(PGNN(3, 2 * 10**6, 2, **STEPS), data, split(data, "random"))


@pytest.mark.slow
def test_adalanczosnet_on_a_million_lone_nodes_is_refused(monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**34)
    n = 10**6
    with pytest.raises(MemoryError, match=r"1,000,000 nodes in 1,000,000 components.*LanczosNet"):
        AdaLanczosNet(1, 16, 2)(torch.ones(n, 1), gsp.Graph(sp.csr_array((n, n))))
