"""One step and its weights at every node, against mpmath, for weights of any range."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from tests.scales import KINDS, wide_graph
from tests.support import path, seeds


@pytest.mark.slow
@settings(max_examples=25)
@given(st.sampled_from(KINDS), seeds, st.sampled_from([1, 1.5, 2, 3, 8]), st.integers(-9, 6))
def test_every_node_is_right_relative_to_its_own_terms(kind, seed, p, log_mu):
    graph, x = wide_graph(kind, 10, seed), np.random.default_rng(seed).normal(size=10)
    options = {"p": p, "mu": 10.0**log_mu}
    weights = gsp.message_weights(graph, x, **options)
    with mpmath.workdps(40):
        w = np.vectorize(mpmath.mpf)(graph.adjacency.toarray())
        roots = w.sum(axis=1) ** 0.5
        m = w * (w * np.subtract.outer(x / roots, x / roots) ** 2 + weights.eps**2) ** (p / 2 - 1)
        cutoffs = (m.sum(axis=1) / roots**2).astype(float)
        neighbours = (m / np.outer(roots, roots)).astype(float)
    kappa = 2 * options["mu"] / p
    step = (neighbours + kappa * np.eye(10)) / (cutoffs + kappa)[:, None]
    shares = neighbours / neighbours.sum(axis=1, keepdims=True)

    error = gsp.message_passing(graph, x, steps=1, **options) - step @ x
    assert (abs(error) <= 1e-9 * step @ abs(x)).all()
    np.testing.assert_allclose(weights.alpha, 1 / (cutoffs + kappa), rtol=1e-9)
    frozen = gsp.frozen_laplacian(graph, x, p=p).toarray()
    np.testing.assert_allclose(frozen, np.diag(cutoffs) - neighbours, rtol=1e-9, atol=1e-300)
    entropy = -(shares * np.log(shares + 1e-300)).sum(axis=1)
    np.testing.assert_allclose(gsp.aggregation_entropy(graph, weights), entropy, atol=1e-9)
    verification = gsp.verify_proposition1(graph, x, **options)
    assert verification.holds
    np.testing.assert_allclose(verification.regimes.cutoff, cutoffs, rtol=1e-9)
    np.testing.assert_allclose(verification.measured_cutoff, cutoffs, rtol=1e-9)


def test_more_probes_than_memory_can_hold_are_refused_at_once():
    with pytest.raises(MemoryError, match="Lower n_probes"):
        gsp.verify_proposition1(path(3), [1, 2, 4], p=1.5, mu=1, n_probes=10**13)
