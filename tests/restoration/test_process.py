"""The parts of `restore`, against dense algebra on the whole table."""

import networkx as nx
import numpy as np
import pytest

import gsp
from gsp.restoration import Estimate, Network, Posterior, Settings, held_out
from gsp.timevertex import fit_log_power, hats
from tests.restoration.support import outages, rms, treat_every_graph_as_large, world
from tests.support import assert_close

WORLD = world(8, 24)
GAPS = outages(WORLD.x.shape, 4, 0.3)
MODELS = {
    "graph": Settings(),
    "learned": Settings(0.5),
    "learned basis": Settings(0.5, learns_basis=True),
    "seasonal": Settings(periods=(6.0,)),
    "polynomial": Settings(),
}


@pytest.fixture(scope="module", params=MODELS)
def estimate(request):
    settings = MODELS[request.param]
    x = WORLD.x + len(settings.periods) * np.sin(np.arange(24) * np.pi / 3) / 4
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "polynomial":
            treat_every_graph_as_large(patch)
        network = Network.of(WORLD.graph.adjacency, x.shape)
    return Estimate.of(network, x, np.random.default_rng(0), settings)


@pytest.fixture(scope="module")
def precision(estimate):
    impulses = np.eye(GAPS.size, dtype=np.float32).reshape(-1, *GAPS.shape)
    return np.array([estimate.process.times(impulse).ravel() for impulse in impulses], float)


def test_the_precision_is_positive_definite_with_the_stated_diagonal(estimate, precision):
    assert_close(precision, precision.T, 1e-5)
    assert np.linalg.eigvalsh(precision)[0] > 0
    rtol = 0.05 if estimate.process.season.gains.size else 1e-5  # a season's part is approximate
    assert_close(Posterior(estimate.process, GAPS).diagonal.ravel(), precision.diagonal(), rtol)


@pytest.mark.slow
def test_draws_have_the_precision_as_their_covariance(estimate, precision, rng):
    draws = np.array([estimate.process.draw(rng).ravel() for _ in range(600)])
    whitened = np.linalg.solve(np.linalg.cholesky(precision), draws.T)
    assert rms(np.cov(whitened) - np.eye(GAPS.size)) == pytest.approx(600**-0.5, rel=0.03)


@pytest.mark.slow
def test_the_mean_and_the_variances_are_those_of_the_conditional_normal(estimate, precision, rng):
    g, k = GAPS.ravel(), ~GAPS.ravel()
    covariance = np.linalg.inv(precision[g][:, g])
    posterior, table = Posterior(estimate.process, GAPS), estimate.completed
    mean = posterior.mean(np.where(GAPS, 0, table))
    expected = -covariance @ precision[g][:, k] @ table[~GAPS]
    assert abs((mean[GAPS] - expected) / np.sqrt(covariance.diagonal())).max() < 0.02

    variances = posterior.variances(200, rng)
    marginal = precision[k][:, k] - precision[k][:, g] @ covariance @ precision[g][:, k]
    assert rms(variances[GAPS] / covariance.diagonal() - 1) < 0.2
    assert rms(variances[~GAPS] * marginal.diagonal() - 1) < 0.1


def test_whittle_follows_a_steep_spectrum_without_bias():
    positions = np.linspace(0, 1, 200)
    basis = hats(positions, np.linspace(0, 1, 5))
    log_power = fit_log_power(basis, np.exp(-20 * positions), 1000)
    np.testing.assert_allclose(log_power, [0, -5, -10, -15, -20], atol=0.01)


@pytest.mark.slow
def test_periods_are_found_without_their_side_lobes(rng):
    times = np.arange(700)
    table = 9 * np.sin(2 * np.pi * times / 33.3) + (-1) ** times + rng.standard_normal((20, 700))
    assert sorted(gsp.restore(None, table, quick=True).periods) == pytest.approx(
        [2, 33.3], rel=1e-3
    )


def test_held_out_values_take_the_shapes_of_the_gaps(rng):
    gaps = np.zeros((20, 1000), bool)
    gaps[:5, 100:130] = True
    hidden = held_out(gaps, 0, rng)
    assert not (hidden & gaps).any()
    assert not hidden[5:].any()
    assert (hidden[0] == hidden[4]).mean() > 0.95
    assert hidden[0].sum() / np.count_nonzero(np.diff(hidden[0])) > 10  # two edges to a run


def test_a_sensor_without_readings_is_mimicked_by_others(rng):
    gaps = np.zeros((50, 20), bool)
    gaps[7] = True
    assert set(held_out(gaps, 0, rng).sum(axis=1)) == {0, 20}


def test_the_leaves_of_a_hub_still_have_neighbours():
    star = gsp.Graph.from_networkx(nx.star_graph(700))
    assert Network.of(star.adjacency, (701, 3)).family.entrywise_products[1, 1].diagonal().all()


def test_a_hub_does_not_make_the_square_of_the_laplacian_dense():
    wheel = gsp.Graph.from_networkx(nx.wheel_graph(700))
    family = Network.of(wheel.adjacency, (700, 3)).family
    assert family.entrywise_products[2, 2].nnz < 10 * 700
