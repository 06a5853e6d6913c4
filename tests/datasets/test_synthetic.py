import tracemalloc

import numpy as np
import pytest

from gsp.datasets import csbm, homophily


@pytest.mark.parametrize("phi", [-1, -0.25, 0, 0.5, 1])
def test_csbm_has_the_expected_degree_homophily_and_separation(phi):
    n, f = 20_000, 200
    data = csbm(phi, n_nodes=n, n_features=f)
    assert np.bincount(data.labels).tolist() == [n / 2, n / 2]
    assert data.graph.degrees.mean() == pytest.approx(5, abs=0.1)
    inside = (1 + np.sqrt(4.25 / 5) * np.sin(np.pi * phi / 2)) / 2
    assert homophily(data.graph, data.labels, kind="edge") == pytest.approx(inside, abs=0.01)
    # The mean of y x is √(m/n) u, plus noise whose squared norm is 1/n.
    signal = (2 * data.labels - 1) @ data.features / n
    m = np.sqrt(4.25 * n / f) * np.cos(np.pi * phi / 2)
    assert n * signal @ signal == pytest.approx(m + 1, rel=0.3)


def test_csbm_is_seeded():
    first, again, other = (csbm(0.5, n_nodes=50, n_features=4, rng=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.features, again.features)
    assert not (first.graph.adjacency != again.graph.adjacency).nnz
    assert (first.graph.adjacency != other.graph.adjacency).nnz


def test_impossible_models_are_refused():
    with pytest.raises(ValueError, match="phi must be at most 1"):
        csbm(2)
    with pytest.raises(ValueError, match=r"must be at least 4\.25"):
        csbm(1, degree=2)


@pytest.mark.parametrize(
    "sizes",
    [
        {"n_nodes": 10**12, "n_features": 1},
        {"n_nodes": 10**400},
        {"n_features": 10**12},
        {"n_nodes": 10**7, "n_features": 1, "degree": 10**6},
    ],
    ids=["nodes", "absurd", "features", "degree"],
)
def test_an_oversized_model_is_refused_at_once(sizes):
    with pytest.raises(MemoryError, match="Ask for fewer"):
        csbm(0, **sizes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "f", "degree"), [(50_000, 1, 0.01), (20_000, 1, 5), (2000, 500, 1), (2000, 1, 41)]
)
def test_whatever_is_let_through_fits_the_budget(n, f, degree, monkeypatch):
    csbm(0, n_nodes=20, n_features=1)  # imports are not counted
    tracemalloc.start()
    csbm(0, n_nodes=n, n_features=f, degree=degree)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: peak - 1)
    with pytest.raises(MemoryError):
        csbm(0, n_nodes=n, n_features=f, degree=degree)
