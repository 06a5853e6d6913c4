from functools import cache, partial
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import gsp
from tests import dense
from tests.support import (
    GRAPHS,
    assert_close,
    exponents,
    graphs,
    normalizations,
    path,
    public_dataset,
    random_graph,
    seeds,
)

P = 1, 1.1, 1.2, 1.5, 2, 2.5, 4
SECOND = {
    "symmetric": (
        0.29312571,
        0.29016425,
        0.2808307,
        0.22761935,
        0.13227233,
        0.06997181,
        0.00894526,
    ),
    "none": (10 / 17, 0.62793853, 0.64440231, 0.61240048, 0.46852523, 0.33121483, 0.09823862),
}
LARGEST = {
    "symmetric": (17**0.5, 3.57850854, 3.10640946, 2.17046903, 1.71461135, 1.58466074, 1.83712287),
    "none": (17, 17, 17.00002812, 17.03962733, 18.13669597, 21.47344677, 50.20213364),
}
connected = st.builds(
    random_graph, st.integers(2, 9), seeds, st.just(1), st.floats(0, 3), st.booleans()
)


def phi(x, p):
    return np.sign(x) * abs(x) ** (p - 1)


def assert_eigenpairs(graph, spectrum):
    """Check the defining equations afresh, with the public calculus."""
    p, options = spectrum.p, {"p": spectrum.p, "normalization": spectrum.normalization}
    nu = graph.degrees if spectrum.normalization == "random_walk" else np.ones(graph.n_nodes)
    nu = np.where(nu > 0, nu, 1)
    assert (np.diff(spectrum.values) >= 0).all()
    assert (spectrum.residuals < 1e-8).all()
    assert_close(nu @ abs(spectrum.vectors) ** p, np.ones(len(spectrum.values)))
    for value, u, y in zip(spectrum.values, spectrum.vectors.T, spectrum.flows.T, strict=True):
        g, outflow = gsp.gradient(graph, u, **options), -gsp.divergence(graph, y, **options) / 2
        if not value:
            assert abs(g).max(initial=0) < 1e-14
        elif p == 1:
            assert abs(y).max() <= 1
            assert y @ g == pytest.approx(abs(g).sum())
            signs = np.where(u == 0, np.clip(outflow / value, -1, 1), np.sign(u))
            assert_close(outflow, value * signs, 1e-7)
        else:
            assert_close(outflow, value * phi(u, p), 1e-7)
            assert_close(*((phi(y, p / (p - 1)), g) if p < 2 else (y, phi(g, p))), 1e-7)
    for u, v in combinations(spectrum.vectors.T, 2):
        assert abs(u @ v) < 0.999 * np.linalg.norm(u) * np.linalg.norm(v)


def extreme(graph, p, normalization, which="largest"):
    k = 1 if which == "largest" else 2
    spectrum = gsp.p_eigenpairs(graph, k, p=p, which=which, normalization=normalization)
    assert_eigenpairs(graph, spectrum)
    return spectrum.values[-1]


def followed(graph, start, p, **options):
    """The pairs of `start` at another p. A search in their place would draw random starts."""
    rng = np.random.default_rng(0)
    spectrum = gsp.p_eigenpairs(graph, len(start.values), p=p, start=start, rng=rng, **options)
    assert rng.random() == np.random.default_rng(0).random()
    return spectrum


@cache
def largest_component(name):
    return gsp.Graph(public_dataset(name).graph.adjacency.sign()).largest_component()


@pytest.mark.slow
@pytest.mark.parametrize("normalization", SECOND)
@pytest.mark.parametrize("column", range(len(P)))
def test_the_ends_of_karates_spectrum(karate, normalization, column):
    second = extreme(karate, P[column], normalization, "smallest")
    assert second == pytest.approx(SECOND[normalization][column], abs=1e-8)
    largest = extreme(karate, P[column], normalization)
    assert largest == pytest.approx(LARGEST[normalization][column], rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1.5, 2.5, 4])
@pytest.mark.parametrize("name", ["karate", "minnesota", "cora"])
def test_six_distinct_pairs(karate, name, p):
    graph = karate if name == "karate" else largest_component(name)
    spectrum = gsp.p_eigenpairs(graph, 6, p=p)
    assert len(spectrum.values) == 6
    assert_eigenpairs(graph, spectrum)
    known = {1.5: [0.405948, 0.579227, 0.825269], 2.5: [0.178575, 0.254388, 0.434842]}
    if name == "karate" and p in known:
        assert spectrum.values[2:5] == pytest.approx(known[p], abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["minnesota", "cora"])
def test_the_second_pair_near_p_1(name):
    graph = largest_component(name)
    second = extreme(graph, 1.2, "symmetric", "smallest")
    assert 0 < second < gsp.p_eigenpairs(graph, p=1).values[1]


@pytest.mark.slow
@pytest.mark.parametrize("p", [1.2, 1.5, 3, 8])
def test_closed_forms(p):
    r, close = 1 / (p - 1), lambda value: pytest.approx(value, rel=1e-9)
    edge = gsp.Graph.from_edges([(0, 1)], [3])
    assert extreme(edge, p, "symmetric", "smallest") == close(2 ** (p - 1))
    assert extreme(edge, p, "none") == close(3 * 2 ** (p - 1))
    assert extreme(path(7), p, "random_walk") == close(2 ** (p - 1))
    for normalization, t in ("none", r), ("symmetric", (1 - p / 2) * r):
        for a, b in (1, 2), (1, 5), (2, 3):
            graph = gsp.Graph.from_networkx(nx.complete_bipartite_graph(a, b))
            value = (a**t + b**t) ** (p - 1)
            assert extreme(graph, p, normalization) == close(value)
            assert gsp.p_eigenvalue_bound(graph, p=p, normalization=normalization) == close(value)
        assert extreme(GRAPHS["star"], p, normalization, "smallest") == close(1)
    assert gsp.p_eigenpairs(path(4), 4, p=p, normalization="none").values[2] == close(2 ** (p - 1))


def test_the_second_value_of_a_longer_path():
    assert extreme(path(10), 4, "none", "smallest") == pytest.approx(0.007266164, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1.5, 3])
def test_a_complete_graph_has_more_than_n_values_and_only_those_are_found(p):
    n, r = 6, 1 / (p - 1)
    sizes = [(a, b) for a in range(1, n) for b in range(a, n - a + 1)]
    exact = np.array([n - a - b + (a**r + b**r) ** (p - 1) for a, b in sizes])
    graph = gsp.Graph.from_networkx(nx.complete_graph(n))
    values = gsp.p_eigenpairs(graph, n, p=p, normalization="none").values[1:]
    assert len(np.unique(exact.round(9))) > n
    assert abs(values[:, None] - exact).min(axis=1).max() < 1e-9
    assert values[0] == pytest.approx(exact.min())
    assert extreme(graph, p, "none") == pytest.approx(exact.max())


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_on_a_regular_graph_the_normalizations_differ_by_a_factor(p):
    graph = gsp.Graph.from_networkx(nx.circular_ladder_graph(6))
    plain = extreme(graph, p, "none", "smallest")
    assert extreme(graph, p, "symmetric", "smallest") == pytest.approx(plain / 3 ** (p / 2))
    assert extreme(graph, p, "random_walk", "smallest") == pytest.approx(plain / 3)


@pytest.mark.parametrize("which", ["smallest", "largest"])
def test_at_p_2_it_is_eigenpairs(graph, normalization, which):
    options = {"which": which, "normalization": normalization}
    spectrum, linear = (
        gsp.p_eigenpairs(graph, 6, p=2, **options),
        gsp.eigenpairs(graph, 6, **options),
    )
    np.testing.assert_array_equal(spectrum.values, linear.values)
    np.testing.assert_array_equal(spectrum.vectors, linear.vectors)
    assert_eigenpairs(graph, spectrum)


@pytest.mark.slow
@settings(max_examples=15)
@given(connected, exponents, normalizations, seeds)
def test_the_ends_enclose_every_centred_quotient(graph, p, normalization, seed):
    _, sigma, nu = dense.parts(graph, p, normalization)
    x = np.random.default_rng(seed).normal(size=graph.n_nodes)
    shifted = x - np.r_[np.linspace(-1, 1, 2001) * abs(sigma * x).max(), sigma * x][:, None] / sigma
    quotient = dense.variation(graph, x, p, normalization) / (abs(shifted) ** p @ nu).min()
    assert extreme(graph, p, normalization, "smallest") <= quotient * (1 + 1e-4)
    bound = gsp.p_eigenvalue_bound(graph, p=p, normalization=normalization)
    assert quotient * (1 - 1e-9) <= extreme(graph, p, normalization) <= bound * (1 + 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1.5, 3])
def test_components_are_merged(p, normalization):
    graph, options = GRAPHS["disconnected"], {"p": p, "normalization": normalization}
    parts = [gsp.p_eigenpairs(part, part.n_nodes, **options).values for part in graph.components()]
    expected = np.sort(np.concatenate(parts))
    for k in 2, 5, 7:
        for which, values in ("smallest", expected[:k]), ("largest", expected[-k:]):
            spectrum = gsp.p_eigenpairs(graph, k, which=which, **options)
            assert_close(spectrum.values, values, 1e-9)
            assert_eigenpairs(graph, spectrum)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.5, 4])
@pytest.mark.parametrize("t", [1e-12, 1e12])
def test_scaling_the_weights_scales_the_values(p, t):
    graph = GRAPHS["weighted"]
    scaled = extreme(gsp.Graph(t * graph.adjacency), p, "none", "smallest")
    assert scaled == pytest.approx(t * extreme(graph, p, "none", "smallest"), rel=1e-8, abs=0)


@pytest.mark.parametrize("grid", [[1.8, 1.6, 1.4, 1.2], [2.5, 3, 4, 6]])
def test_every_branch_of_a_path_can_be_followed(grid):
    spectrum = gsp.eigenpairs(path(6), normalization="none")
    for p in grid:
        spectrum = followed(path(6), spectrum, p, normalization="none")
        assert_eigenpairs(path(6), spectrum)
        assert spectrum.values[3] == pytest.approx(2 ** (p - 1))


@pytest.mark.slow
def test_branches_of_a_road_map_are_followed_towards_p_1():
    graph = largest_component("minnesota")
    start = gsp.p_eigenpairs(graph, p=1.5, n_starts=1)
    spectrum = followed(graph, start, 1.2)
    assert_eigenpairs(graph, spectrum)
    assert abs(np.corrcoef(spectrum.vectors[:, 1], start.vectors[:, 1])[0, 1]) > 0.9


@pytest.mark.slow
def test_a_start_may_come_from_or_go_to_p_1_and_may_be_short(karate):
    cut = gsp.p_eigenpairs(karate, p=1, start=gsp.p_eigenpairs(karate, p=1.5))
    assert cut.values[1] == pytest.approx(0.29312571)
    values = gsp.p_eigenpairs(karate, 3, p=1.5, start=cut).values
    assert values == pytest.approx([0, 0.227619, 0.405948], abs=1e-6)


def test_fewer_pairs_come_with_a_warning(karate):
    with pytest.warns(gsp.ConvergenceWarning, match="Found 2 of the k=4 .* At p=1 only"):
        spectrum = gsp.p_eigenpairs(karate, 4, p=1)
    assert spectrum.vectors.shape == (34, 2)


@pytest.mark.slow
def test_a_guess_that_is_not_certified_is_not_returned(karate, monkeypatch):
    monkeypatch.setattr("gsp.p_spectrum._newton._STEP_LENGTHS", [])
    monkeypatch.setattr("gsp.p_spectrum._problem.Eigenproblem.can_be_factorised", False)
    with pytest.warns(gsp.ConvergenceWarning, match="Found 1 of the k=2"):
        assert gsp.p_eigenpairs(karate, p=1.5, n_starts=1, rtol=1e-13).values.tolist() == [0]


@pytest.mark.slow
def test_a_lower_pair_that_misses_its_certificate_is_reported(karate, monkeypatch):
    monkeypatch.setattr("gsp.p_spectrum._multistart._ALLOWED_SETBACK", -1e-3)  # no minimum passes
    with pytest.warns(gsp.ConvergenceWarning, match="eigenvalue of at most 0.2276"):
        gsp.p_eigenpairs(karate, p=1.5, n_starts=1)


@pytest.mark.slow
def test_the_second_pair_of_a_grid_cuts_its_short_side():
    # A vector that is constant along the short side makes the grid a path.
    second = extreme(gsp.graphs.grid(100, 107), 1.2, "none", "smallest")
    assert second == pytest.approx(extreme(path(107), 1.2, "none", "smallest"), rel=1e-8)


@pytest.mark.slow
def test_the_second_pair_of_a_power_law_graph_is_found():
    graph = gsp.Graph.from_networkx(nx.barabasi_albert_graph(5000, 4, seed=0))
    second = extreme(graph, 1.8, "symmetric", "smallest")
    fiedler, null = gsp.eigenpairs(graph, 2).vectors[:, 1], np.sqrt(graph.degrees)
    least_norm = minimize_scalar(lambda t: np.sum(abs(fiedler - t * null) ** 1.8)).fun
    assert 0 < second < gsp.variation(graph, fiedler, p=1.8) / least_norm


@pytest.mark.slow
@pytest.mark.parametrize("p", [1.1, 1.3, 1.8, 4])
@pytest.mark.parametrize(
    "network",
    [
        nx.barabasi_albert_graph(150, 2, seed=0),
        nx.random_labeled_tree(150, seed=0),
        nx.connected_watts_strogatz_graph(150, 4, 0.1, seed=0),
        nx.random_regular_graph(4, 150, seed=0),
    ],
)
def test_the_second_value_is_found_between_cheegers_bounds(network, p):
    graph = gsp.Graph.from_networkx(network)
    spectrum = gsp.p_eigenpairs(graph, p=p, normalization="random_walk", n_starts=6)
    assert_eigenpairs(graph, spectrum)
    conductance = gsp.cheeger_cut(graph, n_starts=6).ratio
    assert 2 ** (p - 1) * (conductance / p) ** p <= spectrum.values[1] <= 2 ** (p - 1) * conductance


def test_a_single_node():
    spectrum = gsp.p_eigenpairs(gsp.Graph([[0]]), 1, p=1.5, which="largest")
    assert (spectrum.values.tolist(), spectrum.vectors.tolist()) == ([0], [[1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 4}, "at most the number of nodes, 3"),
        ({"p": 11}, "p must be at most 10"),
        ({"which": "middle"}, "which must be one of"),
        ({"n_starts": 0}, "n_starts must be at least 1"),
        ({"start": gsp.eigenpairs(path(4))}, "other nodes"),
        ({"start": gsp.p_eigenpairs(path(3), 1, p=3, normalization="none")}, "normalization"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gsp.p_eigenpairs(path(3), **{"p": 1.5} | options)


@given(graphs, exponents, seeds)
def test_the_edge_bound_lies_between_every_quotient_and_the_papers_bound(graph, p, seed):
    x = np.random.default_rng(seed).normal(size=graph.n_nodes) ** 3
    bound = gsp.p_eigenvalue_bound(graph, p=p)
    assert dense.variation(graph, x, p) / (abs(x) ** p).sum() <= bound * (1 + 1e-12)
    assert bound <= gsp.p_eigenvalue_bound(graph, p=p, method="paper") * (1 + 1e-12)


def test_the_papers_bound_at_p_1_is_false(karate):
    claimed = np.sqrt(karate.degrees.min())
    spectrum = gsp.p_eigenpairs(karate, 3, p=1, which="largest")
    assert_eigenpairs(karate, spectrum)
    assert spectrum.values == pytest.approx(np.sqrt([12, 16, 17]))
    assert spectrum.values[-1] > 4 * claimed
    for method in "edge", "paper":
        assert gsp.p_eigenvalue_bound(karate, p=1, method=method) == pytest.approx(17**0.5)
    with pytest.raises(ValueError, match="only under 'symmetric'"):
        gsp.p_eigenvalue_bound(karate, p=1, method="paper", normalization="none")


@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_the_ends_of_a_stars_spectrum(p):
    star = GRAPHS["star"]
    assert extreme(star, p, "none", "smallest") == pytest.approx(1)
    assert extreme(star, p, "random_walk") == pytest.approx(2 ** (p - 1))


def test_more_starts_than_memory_can_hold_are_refused_at_once(karate):
    for search in gsp.cheeger_cut, partial(gsp.p_eigenpairs, p=3, which="largest"):
        with pytest.raises(MemoryError, match="Lower n_starts"):
            search(karate, n_starts=10**12)
