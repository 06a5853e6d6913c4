"""What the check of Proposition 1 says about a signal, beyond "holds"."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

import gsp
from tests.support import GRAPHS, assert_close, graphs, seeds

SINE = np.sin(np.arange(34))
CLUBS = gsp.datasets.load("karate").labels


def report(check):
    return " ".join(str(check).split())


@pytest.mark.parametrize(
    ("p", "scale", "regime"),
    [
        (1.5, 10, "low-high-pass"),
        (1.5, 1, "low-high-pass"),
        (1, 0.1, "low-pass"),
        (2, 1, "low-high-pass"),
        (4, 1, "low-high-pass"),
        (1.5, 0.1, None),
        (4, 10, None),
    ],
)
def test_it_says_when_all_nodes_get_one_prediction(karate, p, scale, regime):
    check = gsp.verify_proposition1(karate, scale * SINE, p=p, mu=0.1)
    assert check.holds
    assert ("for every node" in report(check)) == check.is_empty == (regime is not None)
    assert regime is None or f"predicts {regime} for every node" in report(check)


def test_it_names_the_nodes_that_smooth_most_and_least():
    graph = gsp.Graph.from_edges([("a", "b"), ("b", "c"), ("c", "d"), ("d", "e")])
    x = np.sqrt(graph.degrees) * [0, 0.01, 0.1, 1, 10]
    check = gsp.verify_proposition1(graph, x, p=1.5, mu=1)
    assert_close(check.neighbour_share, 1 - gsp.message_weights(graph, x, p=1.5, mu=1).beta, 1e-8)
    assert "smooth most: 'a'" in report(check)
    assert "Least: 'e'" in report(check)
    assert "each takes 50 % from" in report(gsp.verify_proposition1(graph, x, p=2, mu=1))


def test_nodes_outside_the_guarantee_do_not_fill_a_check():
    check = gsp.verify_proposition1(GRAPHS["disconnected"], 100 * np.arange(7), p=1.5, mu=1)
    assert check.predicted.any()  # an isolated node has no gradient
    assert check.is_empty


@pytest.mark.slow
def test_the_plot_says_so_too(karate):
    for scale, is_empty in [(10, True), (0.1, False)]:
        ax = gsp.plot.verification(gsp.verify_proposition1(karate, scale * SINE, p=1.5, mu=0.1))
        assert ("for all" in ax.get_legend().get_title().get_text()) == is_empty


def test_the_spread_is_that_of_the_frozen_laplacians_diagonal(karate):
    check = gsp.verify_proposition1(karate, SINE, p=1.5, mu=0.1)
    cutoffs = gsp.frozen_laplacian(karate, SINE, p=1.5).diagonal() / np.sqrt(2 * 17)
    assert_close(check.cutoff_spread, np.percentile(cutoffs, [0, 5, 50, 95, 100]), 1e-9)
    assert f"median cut-off is {np.median(cutoffs):.3g}" in report(check)


@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_at_the_parting_scale_half_the_nodes_are_low_pass(karate, p):
    check = gsp.verify_proposition1(karate, 1e3 * SINE, p=p, mu=0.1)
    scaled = gsp.verify_proposition1(karate, check.parting_scale * 1e3 * SINE, p=p, mu=0.1)
    assert scaled.measured.sum() == 17
    assert f"multiplied by {check.parting_scale:.3g}" in report(check)


@settings(max_examples=15)
@given(graphs, st.sampled_from([1, 1.5, 2.5, 4]), seeds)
def test_a_node_changes_regime_at_its_switching_scale(graph, p, seed):
    x = np.random.default_rng(seed).normal(size=graph.n_nodes)
    check = gsp.verify_proposition1(graph, x, p=p, mu=1, eps=0.01)
    assume(check.applies[0])
    for factor in (0.999, 1.001):
        t = factor * check.switching_scales[0]
        is_low_pass = gsp.filter_regimes(graph, t * x, p=p, mu=1, eps=t * 0.01).low_pass[0]
        assert is_low_pass == ((factor < 1) == (p < 2))


def test_the_correlation_with_local_homophily_is_spearmans(karate):
    x = np.sqrt(karate.degrees) * CLUBS + 0.1 * SINE
    check = gsp.verify_proposition1(karate, x, p=1.5, mu=0.1, labels=CLUBS)
    club = nx.karate_club_graph()
    shares = [np.mean([CLUBS[j] == CLUBS[i] for j in club[i]]) for i in range(34)]
    assert_close(check.homophily, shares)
    assert check.homophily.mean() == pytest.approx(gsp.datasets.homophily(karate, CLUBS))
    expected = spearmanr(check.regimes.cutoff, shares).statistic
    assert check.homophily_correlation == pytest.approx(expected)
    assert f"local homophily is {expected:+.2f}. The controls give" in report(check)


def test_classes_in_the_signal_beat_noise_and_noise_does_not(rng):
    labels = np.arange(600) % 2
    graph = gsp.Graph.from_edges(rng.integers(600, size=(1500, 2)), nodes=range(600))
    noise = rng.normal(size=(600, 8))
    options = {"p": 1.5, "mu": 0.1, "labels": labels, "rng": 1}
    classes = np.sqrt(graph.degrees)[:, None] * labels[:, None] + 0.1 * noise
    check = gsp.verify_proposition1(graph, classes, **options)
    assert check.homophily_correlation > check.noise_correlation + 0.5
    check = gsp.verify_proposition1(graph, noise, **options)
    assert abs(check.homophily_correlation - check.noise_correlation) < 0.15


@pytest.mark.parametrize(
    "labels",
    [
        [0, 0, 1, -1],
        [1, 1, -1, None],
        ["x", "x", "y", np.nan],
        np.ma.masked_array([5, 5, 7, 7], [0, 0, 0, 1]),
        {"c": "y", "b": "x", "a": "x"},
        pd.Series([pd.NA, 1, 0, 0], list("dcba"), dtype="Int64"),
    ],
)
def test_labels_come_in_any_form_and_may_have_gaps(labels):
    graph = gsp.Graph.from_edges([("a", "b"), ("b", "c"), ("c", "d"), ("b", "b")])
    check = gsp.verify_proposition1(graph, [1, 2, 4, 8], p=1.5, mu=1, labels=labels)
    np.testing.assert_array_equal(check.homophily, [1, 0.5, 0, np.nan])


@pytest.mark.parametrize(("p", "labels"), [(2, CLUBS), (1.5, np.zeros(34)), (1.5, {0: "a"})])
def test_what_does_not_vary_has_no_correlation(karate, p, labels):
    check = gsp.verify_proposition1(karate, SINE, p=p, mu=0.1, labels=labels)
    assert check.homophily_correlation is None
    assert "no correlation is defined" in report(check)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (CLUBS[1:], "an entry for each of the 34 nodes"),
        (np.eye(34), "a vector of classes"),
        (SINE, "fractions"),
        (pd.Series([0, 1], [3, 3]), "more than one class for node 3"),
        ({99: 0}, "99"),
    ],
)
def test_bad_labels_are_refused(karate, labels, message):
    with pytest.raises((KeyError, TypeError, ValueError), match=message):
        gsp.verify_proposition1(karate, SINE, p=1.5, mu=0.1, labels=labels)
