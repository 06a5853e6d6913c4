import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsp
from tests import dense
from tests.support import assert_close, exponents, graphs, normalizations, path, random_graph, seeds
from tests.uneven import uneven_graphs

PRECISIONS = [(np.float32, 2e-5), (np.float64, 1e-12)]


def measure(graph, normalization):
    return dense.parts(graph, 2, normalization)[2][:, None]


def signal(graph, seed, channels=3):
    return np.random.default_rng(seed).normal(size=(graph.n_nodes, channels))


@pytest.mark.parametrize(("dtype", "rtol"), PRECISIONS)
@pytest.mark.parametrize("p", [1, 1.3, 1.5, 2, 2.5, 3, 4, 7.5])
def test_operators_equal_the_dense_formulas(graph, normalization, p, dtype, rtol):
    x, options = signal(graph, 0).astype(dtype), {"p": p, "normalization": normalization}
    g = dense.gradient(graph, x, p, normalization)
    flow = gsp.gradient(graph, x, **options)
    for result, expected in [
        (flow, g[graph.adjacency.nonzero()]),
        (gsp.divergence(graph, flow, **options), dense.divergence(graph, g, p, normalization)),
        (gsp.local_variation(graph, x, **options), np.linalg.norm(g, axis=(1, 2))),
        (gsp.p_laplacian(graph, x, **options), dense.p_laplacian(graph, x, p, normalization)),
    ]:
        assert result.dtype == dtype
        assert_close(result, expected, rtol)
    assert_close(gsp.variation(graph, x, **options), dense.variation(graph, x, **options), rtol)


@pytest.mark.parametrize(("dtype", "rtol"), PRECISIONS)
def test_every_number_of_channels(dtype, rtol, rng):
    graph = random_graph(40, density=0.4, loops=True)
    for channels in [(), *((c,) for c in range(41))]:
        x = rng.normal(size=(40, *channels)).astype(dtype)
        assert_close(gsp.p_laplacian(graph, x, p=1.3), dense.p_laplacian(graph, x, 1.3), rtol)
        assert_close(gsp.variation(graph, x, p=1.3), dense.variation(graph, x, 1.3), rtol)


@given(graphs, exponents, normalizations, seeds)
def test_divergence_is_the_negative_adjoint_of_the_gradient(graph, p, normalization, seed):
    x, options = signal(graph, seed), {"p": p, "normalization": normalization}
    flow = np.random.default_rng(seed + 1).normal(size=(graph.adjacency.nnz, 3))
    adjoint = -np.vdot(measure(graph, normalization) * x, gsp.divergence(graph, flow, **options))
    assert np.vdot(gsp.gradient(graph, x, **options), flow) == pytest.approx(adjoint, rel=1e-9)


@given(graphs, exponents, normalizations, seeds)
def test_p_laplacian_is_the_derivative_of_the_variation(graph, p, normalization, seed):
    x, v, options = (
        signal(graph, seed),
        signal(graph, seed + 1),
        {"p": p, "normalization": normalization},
    )
    force = measure(graph, normalization) * gsp.p_laplacian(graph, x, **options)
    assert np.vdot(x, force) == pytest.approx(gsp.variation(graph, x, **options), rel=1e-11)
    ahead, behind = (gsp.variation(graph, x + t * v, **options) for t in (1e-6, -1e-6))
    assert (ahead - behind) / 2e-6 == pytest.approx(p * np.vdot(v, force), rel=1e-5)


@given(graphs, exponents, normalizations, seeds)
def test_p_laplacian_is_minus_half_the_divergence_of_the_flow(graph, p, normalization, seed):
    x, options = signal(graph, seed), {"p": p, "normalization": normalization}
    g = gsp.gradient(graph, x, **options)
    norms = np.linalg.norm(g, axis=1, keepdims=True)
    flow = np.where(norms > 0, norms, 1) ** (p - 2) * g
    assert_close(gsp.p_laplacian(graph, x, **options), -gsp.divergence(graph, flow, **options) / 2)


@pytest.mark.parametrize(
    ("dtype", "t", "rtol"),
    [("f8", -3.0, 1e-12), ("f8", 1e-180, 1e-12), ("f8", 1e180, 1e-12), ("f4", 1e-25, 1e-5)],
)
@pytest.mark.parametrize("p", [1, 1.3, 1.7])
def test_p_laplacian_is_homogeneous_at_any_scale(graph, normalization, p, dtype, t, rtol):
    x, options = signal(graph, 0), {"p": p, "normalization": normalization}
    scaled = (t * x).astype(dtype)
    expected = np.sign(t) * abs(t) ** (p - 1) * gsp.p_laplacian(graph, x, **options)
    assert_close(gsp.p_laplacian(graph, scaled, **options), expected, rtol)
    expected = abs(t) ** p * gsp.variation(graph, x, **options)
    assert_close(gsp.variation(graph, scaled, **options), expected, rtol)


@given(graphs, exponents, normalizations)
def test_the_null_vector_has_no_flow_even_at_p_1(graph, p, normalization):
    null = 3.7 / dense.parts(graph, p, normalization)[1]
    for x in (null, null.astype(np.float32)):
        assert not gsp.p_laplacian(graph, x, p=p, normalization=normalization).any()
        assert not gsp.gradient(graph, x, p=p, normalization=normalization).any()
        assert gsp.variation(graph, x, p=p, normalization=normalization) == 0


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_symmetric_operator_ignores_a_common_factor_in_the_weights(graph, factor):
    x, scaled = signal(graph, 0).astype(np.float32), gsp.Graph(factor * graph.adjacency)
    assert_close(gsp.p_laplacian(scaled, x, p=1.5), dense.p_laplacian(graph, x, 1.5), 1e-5)


def test_the_norm_couples_the_channels():
    edge = gsp.Graph.from_edges([(0, 1)])
    assert_close(gsp.p_laplacian(edge, [[3, 4], [0, 0]], p=1), [[0.6, 0.8], [-0.6, -0.8]])


def test_equal_neighbours_carry_no_flow():
    result = gsp.p_laplacian(path(3), [1, 1, 3], p=1.5, normalization="none")
    assert_close(result, [0, -(2**0.5), 2**0.5])


@pytest.mark.parametrize("n", [0, 1, 3])
def test_graphs_without_edges(n, normalization):
    graph, x = gsp.Graph(np.zeros((n, n))), np.ones((n, 2))
    options = {"p": 1.5, "normalization": normalization}
    assert_close(gsp.divergence(graph, gsp.gradient(graph, x, **options), **options), 0 * x)
    assert_close(gsp.p_laplacian(graph, x, **options), 0 * x)
    assert_close(gsp.local_variation(graph, x, **options), np.zeros(n))
    assert gsp.variation(graph, x, **options) == 0
    assert_close(gsp.laplacian(graph, normalization=normalization).toarray(), np.zeros((n, n)))


def test_strided_and_read_only_signals_are_read_right(graph):
    x = signal(graph, 0, 32)[::-1, ::2]
    x.flags.writeable = False
    assert_close(gsp.p_laplacian(graph, x, p=3), dense.p_laplacian(graph, x, 3))
    assert_close(gsp.gradient(graph, x), gsp.gradient(graph, x.copy()), 0)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (gsp.p_laplacian, {}),
        (gsp.variation, {}),
        (gsp.local_variation, {}),
        (gsp.message_passing, {"mu": 1, "steps": 2}),
        (gsp.message_weights, {"mu": 1}),
        (gsp.verify_proposition1, {"mu": 1}),
    ],
)
def test_no_array_of_entries_by_channels_is_allocated(function, options):
    graph = random_graph(200, density=1)
    x = signal(graph, 0, 128)
    function(graph, x, p=1.5, **options)  # compiles
    tracemalloc.start()
    function(graph, x, p=1.5, **options)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < graph.adjacency.nnz * x[0].nbytes / 8


@pytest.mark.parametrize(
    "function", [gsp.gradient, gsp.local_variation, gsp.variation, gsp.p_laplacian]
)
def test_bad_options_are_refused(function):
    for p in (0.5, np.nan, np.inf):
        with pytest.raises(ValueError, match="p must be"):
            function(path(2), [1, 2], p=p)
    with pytest.raises(ValueError, match="normalization must be one of"):
        function(path(2), [1, 2], p=2, normalization="sym")
    with pytest.raises(ValueError, match="x must have one row per node"):
        function(path(2), [1, 2, 3], p=2)


def test_a_bad_flow_is_refused():
    with pytest.raises(ValueError, match="each of the 4 stored entries"):
        gsp.divergence(path(3), [1, 2])
    with pytest.raises(ValueError, match=r"flow\[1\] is nan"):
        gsp.divergence(path(2), [1, np.nan])


def test_a_result_out_of_range_is_an_error():
    with pytest.raises(OverflowError, match="too large for float32"):
        gsp.p_laplacian(path(2), np.float32([0, 1e20]), p=4)
    with pytest.raises(OverflowError, match="too large for float64"):
        gsp.variation(path(2), [0, 1e200], p=2)
    assert gsp.variation(path(2), [1e200, 1e200], p=2) == 0


@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_the_variation_of_each_channel_is_that_of_the_channel_alone(graph, p, normalization, rng):
    x = rng.normal(size=(graph.n_nodes, 3)) * [1e-30, 1, 1e30]
    expected = [dense.variation(graph, channel, p, normalization) for channel in x.T]
    actual = gsp.variation(graph, x, p=p, normalization=normalization, by_channel=True)
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


@given(uneven_graphs, st.sampled_from([1, 1.5, 2, 4]))
def test_the_p_laplacian_is_right_at_every_node_of_an_uneven_graph(graph, p):
    x = np.random.default_rng(0).normal(size=(graph.n_nodes, 2))
    expected = dense.p_laplacian(graph, x, p, "random_walk")
    for dtype, rtol in [(np.float64, 1e-12), (np.float32, 1e-5)]:
        walk = gsp.p_laplacian(graph, x.astype(dtype), p=p, normalization="random_walk")
        assert_close(walk, expected, rtol)
    flow = gsp.gradient(graph, x, normalization="random_walk")
    outflow = -gsp.divergence(graph, flow, normalization="random_walk") / 2
    assert_close(outflow, gsp.laplacian(graph, normalization="random_walk") @ x)
