from functools import lru_cache

import numpy as np

import gsp
from tests import dense


@lru_cache(1)
def eigenbasis(graph, normalization):
    c, sigma, nu = dense.parts(graph, 2, normalization)
    np.fill_diagonal(c, 0)
    sigma = sigma / np.sqrt(nu)
    values, vectors = np.linalg.eigh(sigma[:, None] * (np.diag(c.sum(axis=1)) - c) * sigma)
    return np.maximum(values, 0), vectors, np.sqrt(nu)[:, None]


def relative_error(y, graph, x, response, normalization="random_walk"):
    """The worst channel's ‖y - g(L) x‖ / (max|g| ‖x‖), against dense algebra."""
    assert y.shape == np.shape(x)
    values, vectors, root = eigenbasis(graph, normalization)
    x, y = root * np.column_stack([x]), root * np.column_stack([y])
    exact = vectors @ (response(values)[:, None] * (vectors.T @ x))
    interval = np.linspace(0, gsp.spectral_bound(graph, normalization=normalization), 999)
    peak = abs(response(np.r_[values, interval])).max() or 1
    return (np.linalg.norm(y - exact, axis=0) / np.linalg.norm(x, axis=0)).max() / peak
