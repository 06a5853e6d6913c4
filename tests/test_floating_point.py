"""No answer depends on how the caller has told NumPy to treat underflow."""

import pickle
import warnings
from functools import partial

import numpy as np
import pytest
import torch

import gsp
import gsp.torch
from gsp import filters
from tests import uneven

POINTS = np.random.default_rng(2).standard_t(2, (40, 2))
WALK = {"normalization": "random_walk"}
BANK = filters.mexican_hat(3, bound=2)


def with_gaps(x):
    return np.where(np.arange(x.size).reshape(x.shape) % 3, x, np.nan)


def table(x):
    return np.outer(x, np.sin(np.arange(12)))


def trained(model, graph, x):
    """The output and the gradients of a model."""
    torch.manual_seed(0)
    model = model(1, 4, 2).eval()
    output = model(torch.tensor(x[:, None], dtype=torch.float32), graph)
    output.sum().backward()
    return [output.tolist(), *(weights.grad.tolist() for weights in model.parameters())]


CALLS = {
    "from_points": lambda g, x: gsp.Graph.from_points(POINTS, k=4, sigma=0.1),
    "learn_graph": lambda g, x: gsp.learn_graph(POINTS, k=4),
    "product": lambda g, x: gsp.graphs.product(g, g, kind="strong"),
    "matrices": lambda g, x: [gsp.laplacian(g), gsp.affinity(g, **WALK)],
    "calculus": lambda g, x: [
        gsp.divergence(g, gsp.gradient(g, x.astype(np.float32))),
        gsp.local_variation(g, x),
        gsp.variation(g, 1e-100 * x, p=4),
        gsp.p_laplacian(g, x.astype(np.float32), p=3, normalization="none"),
    ],
    "eigenpairs": lambda g, x: gsp.eigenpairs(g, **WALK).filter(x, filters.heat(900)),
    "lanczos": lambda g, x: gsp.lanczos(gsp.laplacian(g), x, 5).ritz(),
    "density": lambda g, x: gsp.spectral_density(g).pdf([0, 1], bandwidth=1e-3),
    "resistance": lambda g, x: [
        gsp.effective_resistance(g, [(0, 5)]),
        gsp.kron_reduction(g, [0, 5]),
    ],
    "responses": lambda g, x: [BANK[0]([2]), filters.frame_bounds(g, BANK)],
    "filters": lambda g, x: gsp.invert_bank(g, gsp.apply_bank(g, x, BANK, **WALK), BANK, **WALK),
    "signature": lambda g, x: filters.heat_kernel_signature(g, [1e4]),
    "denoise": lambda g, x: [gsp.denoise(g, x, p=1, mu=1), gsp.regularize(g, x, p=3, mu=1)],
    "inpaint": lambda g, x: gsp.inpaint(g, with_gaps(x), p=2, mu=1, loss="huber"),
    "labels": lambda g, x: gsp.propagate_labels(g, {0: "a", 5: "b"}),
    "messages": lambda g, x: [
        gsp.message_passing(g, x, p=4, mu=1, steps=2),
        gsp.aggregation_entropy(g, gsp.message_weights(g, x, p=4, mu=1)),
        gsp.frozen_laplacian(g, x, p=4),
        gsp.verify_proposition1(g, x, p=1.5, mu=1),
    ],
    "p_eigenpairs": lambda g, x: gsp.p_convolution(gsp.p_eigenpairs(g, 2, p=1.5), x, np.exp),
    "cuts": lambda g, x: [gsp.cheeger_cut(g), gsp.p_eigenvalue_bound(g, p=8)],
    "clusters": lambda g, x: [gsp.cluster(g, 3), gsp.embed(g, 2)],
    "restore": lambda g, x: gsp.restore(g, with_gaps(table(x))),
    "stationary": lambda g, x: [
        gsp.power_spectrum(g, table(x))([0, 1]),
        gsp.surrogates(g, x, 2),
        gsp.select_nodes(g, 2),
    ],
    "joint filter": lambda g, x: gsp.timevertex.apply_filter(
        g, table(x), lambda values, omega: np.exp(-900 * values * omega**2)
    ),
    "pgnn": lambda g, x: trained(partial(gsp.torch.PGNN, p=1.5, mu=1, steps=2), g, x),
    "lanczosnet": lambda g, x: trained(gsp.torch.LanczosNet, g, x),
    "adalanczosnet": lambda g, x: trained(gsp.torch.AdaLanczosNet, g, x),
}


def answer(name):
    """As bytes, and on a new graph, which has kept nothing from an earlier call."""
    with np.errstate(under="ignore"):
        weights = uneven.bridged(9, seed=3).adjacency.toarray()
    weights = np.pad(weights, (0, 2))
    weights[[0, 9], [9, 10]] = 1e-170, 1e-290
    graph = gsp.Graph(weights, symmetrize="max")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return pickle.dumps(CALLS[name](graph, np.cos(np.arange(11))))


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_the_answer_is_the_same_when_numpy_raises_every_error(name):
    expected = answer(name)
    with np.errstate(all="raise"):
        assert answer(name) == expected


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(UserWarning, match="components") as caught:
        gsp.embed(gsp.Graph(np.kron(np.eye(2), [[0, 1], [1, 0]])), 1)
    assert caught[0].filename == __file__
