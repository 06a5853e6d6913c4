"""What the tests of the differentiable solvers share."""

import numpy as np
import torch

from gsp.torch import TensorGraph


def leaf(values):
    return torch.tensor(np.asarray(values, float), requires_grad=True)


def weights_of(graph):
    """A leaf with the graph's weights, and the map that keeps any change to it symmetric."""
    tensors = TensorGraph(graph)
    mirror = tensors.edge_index[1].argsort(stable=True)
    return leaf(tensors.edge_weight), lambda w: (w + w[mirror]) / 2


def dense_weights(graph, weights):
    entries = tuple(TensorGraph(graph).edge_index)
    return weights.new_zeros(graph.n_nodes, graph.n_nodes).index_put(entries, weights)


def dense_laplacian(graph, weights, normalization):
    """The Laplacian by its definition, which autograd can follow."""
    w = dense_weights(graph, weights)
    degrees = w.sum(1)
    laplacian, safe = degrees.diag() - w, degrees.where(degrees > 0, 1)
    if normalization == "symmetric":
        return laplacian / safe.sqrt() / safe.sqrt()[:, None]
    return laplacian / safe[:, None] if normalization == "random_walk" else laplacian


def gradients(y, inputs):
    """The gradients of one fixed, generic linear function of y."""
    direction = torch.arange(y.numel(), dtype=y.dtype).square().cos().reshape(y.shape)
    return torch.autograd.grad(y, inputs, direction, materialize_grads=True)
