import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given

import gsp
from tests.support import assert_close, graphs, normalizations

LARGE = {
    "sensor": gsp.graphs.sensor(700),
    "grid": gsp.graphs.grid(25),
    "star": gsp.Graph.from_networkx(nx.star_graph(400)),
    "blocks": gsp.graphs.block_model([300, 300], p_in=0.2, p_out=0.01).with_self_loops(),
}


def eigenvalues(graph, normalization):
    form = "none" if normalization == "none" else "symmetric"
    return np.linalg.eigvalsh(gsp.laplacian(graph, normalization=form).toarray())


@given(graphs, normalizations)
def test_small_graphs_get_exact_answers(graph, normalization):
    values = eigenvalues(graph, normalization)
    bound = gsp.spectral_bound(graph, normalization=normalization)
    assert values[-1] <= bound <= values[-1] * (1 + 1e-12)
    assert_close(gsp.spectral_density(graph, normalization=normalization).values, values)


@pytest.mark.parametrize("name", LARGE)
def test_the_bound_is_above_the_spectrum_and_close(name, normalization):
    top = eigenvalues(LARGE[name], normalization)[-1]
    assert top <= gsp.spectral_bound(LARGE[name], normalization=normalization) <= 1.021 * top


@pytest.mark.parametrize("normalization", ["symmetric", "none"])
@pytest.mark.parametrize("name", LARGE)
def test_the_density_is_within_its_error(name, normalization):
    values = eigenvalues(LARGE[name], normalization)
    density = gsp.spectral_density(LARGE[name], normalization=normalization, probes=30)
    at = np.linspace(-0.1, 1.1, 500) * values[-1]
    assert abs(density.cdf(at) - np.searchsorted(values, at) / len(values)).max() <= density.error
    assert density.error < 0.08 or name == "star"
    assert density.weights @ density.values == pytest.approx(values.mean(), rel=0.02)
    assert np.trapezoid(density.pdf(at), at) == pytest.approx(1, rel=1e-4)


def test_the_density_of_a_long_ring_is_the_arcsine_law():
    density, at = gsp.spectral_density(gsp.graphs.ring(50_000)), np.linspace(0, 2, 41)
    assert abs(density.cdf(at) - np.arccos(1 - at) / np.pi).max() <= density.error < 0.02


def test_a_seed_fixes_the_density():
    a, b, c = (gsp.spectral_density(LARGE["grid"], probes=2, rng=seed) for seed in (1, 1, 2))
    assert a.values.tolist() == b.values.tolist() != c.values.tolist()


def test_a_graph_without_edges():
    dust = gsp.Graph(sp.csr_array((400, 400)))
    assert gsp.spectral_bound(dust) == 0
    assert gsp.spectral_density(dust).cdf(0) == pytest.approx(1)
    with pytest.raises(ValueError, match="no nodes"):
        gsp.spectral_density(gsp.Graph(np.zeros((0, 0))))


def test_the_cdf_at_a_repeated_eigenvalue_counts_all_its_copies():
    karate = gsp.datasets.load("karate").graph  # 12 eigenvalues lie below 1, and 10 equal it
    assert_close(34 * gsp.spectral_density(karate).cdf([0, 0.999, 1]), [1, 12, 22])
    ring = gsp.spectral_density(gsp.graphs.ring(12))
    assert_close(12 * ring.cdf([0.5, 1, 1.5, 2]), [5, 7, 9, 12])
