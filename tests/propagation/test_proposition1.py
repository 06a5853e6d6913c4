import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsp
from gsp._kernels import message
from tests import dense
from tests.support import assert_close, exponents, graphs, public_dataset, random_graph, seeds

SINE = np.sin(np.arange(34))


def counts(verification):
    assert verification.holds
    np.testing.assert_array_equal(verification.measured, verification.regimes.low_pass)
    return verification.predicted.sum(), verification.measured.sum()


@pytest.mark.parametrize(
    ("p", "scale", "expected"),
    [
        (1, 1, (1, 19)),
        (1.5, 1, (0, 1)),
        (2, 1, (0, 0)),
        (2.5, 1, (0, 0)),
        (4, 1, (0, 0)),
        (1, 0.1, (34, 34)),
        (1.5, 0.1, (4, 22)),
        (2.5, 10, (14, 2)),
        (4, 10, (31, 22)),
    ],
)
@pytest.mark.parametrize("eps", [0, None])
def test_low_pass_nodes_on_karate(karate, p, scale, expected, eps):
    assert counts(gsp.verify_proposition1(karate, scale * SINE, p=p, mu=0.1, eps=eps)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("p", "expected"), [(1, (0, 0)), (2.5, (134, 45)), (4, (183, 183))])
def test_low_pass_nodes_on_texas(p, expected):
    texas = public_dataset("texas")
    assert counts(gsp.verify_proposition1(texas.graph, texas.features, p=p, mu=0.1)) == expected


@pytest.mark.parametrize("p", [1, 1.5, 2, 2.5, 4])
def test_the_response_is_the_gain_on_each_eigenvector(graph, p, rng):
    x, options = rng.normal(size=graph.n_nodes), {"p": p, "mu": 0.3, "eps": 0.01}
    frequencies, vectors = np.linalg.eigh(gsp.frozen_laplacian(graph, x, p=p, eps=0.01).toarray())
    m, alpha, _ = dense.message_weights(graph, x, **options)
    sigma = dense.parts(graph, 2, "symmetric")[1]
    passed = np.diag(alpha * sigma) @ m @ np.diag(sigma) @ vectors
    regimes = gsp.filter_regimes(graph, x, **options)
    assert_close(regimes.response(frequencies) * vectors, passed, 1e-11)
    assert (regimes.cutoff < frequencies[-1]).all()  # on its own spectrum, no node is low-pass


def test_the_thresholds_are_the_papers(karate):
    def threshold(p):
        return gsp.filter_regimes(karate, SINE, p=p, mu=1).threshold

    for p in (1, 1.5):
        assert threshold(p) == pytest.approx(2 * (2 * 17**0.5) ** (1 / (p - 2)))
    for p in (2.5, 4):
        assert threshold(p) == pytest.approx(2 ** ((p - 1) / (p - 2)))
    assert threshold(2) == threshold(2 + 1e-9) == np.inf


@pytest.mark.slow
@given(graphs, exponents, seeds, st.integers(-6, 6), st.integers(-3, 3))
def test_the_proposition_holds_and_the_measurement_finds_the_cutoff(graph, p, seed, size, mu):
    x = 10.0**size * np.random.default_rng(seed).normal(size=(graph.n_nodes, 2))
    verification = gsp.verify_proposition1(graph, x, p=p, mu=10.0**mu)
    assert verification.holds
    np.testing.assert_allclose(verification.measured_cutoff, verification.regimes.cutoff, rtol=1e-9)


@pytest.mark.parametrize("p", [1, 2, 4])
@pytest.mark.parametrize("decades", [12, 60])
def test_it_holds_for_weights_over_many_decades(p, decades, rng):
    graph = random_graph(300, density=0.01, decades=decades)
    assert gsp.verify_proposition1(graph, rng.normal(size=300), p=p, mu=0.1).holds


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("x", [np.zeros(34), np.ones(34), np.eye(34)[0], np.float32(SINE)])
def test_it_holds_for_flat_and_float32_signals(karate, p, x):
    assert gsp.verify_proposition1(karate, x, p=p, mu=0.1).holds


@pytest.mark.parametrize(
    ("fault", "holds"),
    [({}, True), ({"p": 1.51}, False), ({"mu": 0.2}, False), ({"eps": 0.1}, False)],
)
def test_it_fails_on_a_wrong_step(karate, fault, holds):
    options = {"p": 1.5, "mu": 0.1, "eps": 1e-3}
    verification = gsp.verify_proposition1(
        karate, SINE, **options, step=lambda f, x: dense.step(karate, f, x, **options | fault)
    )
    assert verification.holds == holds
    assert ("FAILS" in str(verification)) != holds


@pytest.mark.parametrize("step", [lambda f, x: 0 * f, lambda f, x: f, lambda f, x: f * np.nan])
def test_it_fails_on_a_step_that_passes_no_messages(karate, step):
    assert not gsp.verify_proposition1(karate, SINE, p=1.5, mu=0.1, step=step).holds


def test_it_measures_the_real_kernel(karate, monkeypatch):
    real = message.forward
    monkeypatch.setattr(
        message, "forward", lambda s, f, x, p, *rest: real(s, f, x, p + 0.01, *rest)
    )
    assert gsp.verify_proposition1(karate, SINE, p=1.5, mu=0.1).misfit > 1e-3


def test_loops_and_isolated_nodes_are_outside_the_guarantee():
    graph = gsp.Graph([[3, 1, 0], [1, 0, 0], [0, 0, 0]])
    verification = gsp.verify_proposition1(graph, [0, 0.1, 1], p=1.5, mu=0.1)
    assert verification.holds
    assert verification.applies.tolist() == [False, True, False]
    assert verification.predicted[0] > verification.measured[0]  # the guarantee would be broken
    assert "Outside the guarantee (a self-loop, or no neighbour): 2" in str(verification)


@pytest.mark.slow
def test_a_graph_too_large_for_a_spectrum(rng):
    graph = gsp.Graph.from_edges(rng.integers(100_000, size=(300_000, 2)))
    x = 0.05 * rng.normal(size=graph.n_nodes)
    predicted, measured = counts(gsp.verify_proposition1(graph, x, p=1.5, mu=0.1))
    assert 0 < predicted < measured < graph.n_nodes


def test_the_report_gives_the_counts_and_the_guaranteed_half(karate):
    verification = gsp.verify_proposition1(karate, 0.1 * SINE, p=1.5, mu=0.1)
    report = " ".join(str(verification).split())
    assert "predicted low-pass 4 0 4 predicted low-high-pass 18 12 30 total 22 12 34" in report
    assert "Guaranteed: a node predicted low-pass is low-pass." in report
    above = gsp.verify_proposition1(karate, SINE, p=3, mu=0.1)
    assert "Guaranteed: a node predicted low-high-pass is" in str(above)
    frozen = gsp.frozen_laplacian(karate, 0.1 * SINE, p=1.5).toarray()
    assert verification.largest_frequency == pytest.approx(np.linalg.eigvalsh(frozen)[-1])


@pytest.mark.parametrize("n", [0, 1])
def test_the_smallest_graphs(n):
    verification = gsp.verify_proposition1(gsp.Graph(np.zeros((n, n))), np.ones(n), p=1.5, mu=1)
    assert "holds" in str(verification)
