"""The models as they are written without gsp."""

import warnings

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn
from torch_geometric.nn import MessagePassing


def gather_and_scatter(edge_index, x, p, mu, steps):
    """Message passing on an unweighted graph, with as few entries × channels arrays as it can."""
    rows, columns = edge_index
    degrees = torch.bincount(rows, minlength=len(x)).clamp(min=1).to(x.dtype)[:, None]
    root, kappa, f = degrees.rsqrt(), 2 * mu / p, x
    for _ in range(steps):
        h = root * f
        neighbours = h[columns]
        m = ((neighbours - h[rows]).square().sum(1, keepdim=True) + 1e-8) ** (p / 2 - 1)
        cutoff = torch.zeros_like(degrees).index_add(0, rows, m) / degrees
        heard = torch.zeros_like(x).index_add(0, rows, m * neighbours)
        f = (root * heard + kappa * x) / (cutoff + kappa)
    return f


class GeometricPGNN(MessagePassing):
    def __init__(self, ours):
        super().__init__(aggr="add")
        self.encoder, self.decoder = (
            nn.Linear(*layer.weight.T.shape) for layer in (ours.encoder, ours.decoder)
        )
        self.load_state_dict(ours.state_dict())
        self.p, self.mu, self.steps = (
            ours.propagation.p,
            ours.propagation.mu,
            ours.propagation.steps,
        )

    def forward(self, x, edge_index):
        f = x = nn.functional.dropout(self.encoder(x).relu(), 0.5, self.training)
        degrees = torch.bincount(edge_index[0], minlength=len(x)).clamp(min=1).float()[:, None]
        root, kappa = degrees.rsqrt(), 2 * self.mu / self.p
        for _ in range(self.steps):
            heard, weight = self.propagate(edge_index, h=root * f)
            f = (root * heard + kappa * x) / (weight / degrees + kappa)
        return self.decoder(f)

    def message(self, h_i, h_j):
        m = ((h_j - h_i).square().sum(1, keepdim=True) + 1e-8) ** (self.p / 2 - 1)
        return m * h_j, m

    def aggregate(self, inputs, index, dim_size):
        return [self.aggr_module(part, index, dim_size=dim_size) for part in inputs]


class FixedMatrix:
    """A matrix in torch's CSR form, with 32-bit indices, beside its transpose for the gradient."""

    def __init__(self, matrix):
        self.csr, self.transposed = as_csr(matrix), as_csr(matrix.T)

    def __matmul__(self, x):
        return _FixedProduct.apply(self, x)


class _FixedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx, matrix, x):
        ctx.matrix = matrix
        return csr_product(matrix.csr, x)

    @staticmethod
    def backward(ctx, grad):
        return None, csr_product(ctx.matrix.transposed, grad)


def csr_product(csr, x):
    """Quicker than ``csr @ x``, which fills an array with zeros and then copies it."""
    out = x.new_empty(len(csr), x.shape[1])
    return out.addmm_(csr, x.contiguous(), beta=0)


def as_csr(matrix, dtype=np.float32):
    matrix = sp.csr_array(matrix, dtype=dtype)
    indices = [torch.tensor(each, dtype=torch.int32) for each in (matrix.indptr, matrix.indices)]
    with warnings.catch_warnings(action="ignore"):  # CSR is "in beta"
        return torch.sparse_csr_tensor(*indices, torch.tensor(matrix.data), matrix.shape)


class LeanGCN(nn.Module):
    """Two layers, for features and a normalised adjacency that are each a `FixedMatrix`.

    If `wide`, the second layer propagates the hidden channels. Those are more than the classes, but
    they fill a vector register, which can be quicker.
    """

    def __init__(self, in_channels, hidden_channels, out_channels, wide):
        super().__init__()
        self.wide = wide
        self.weight = nn.Parameter(
            nn.init.xavier_uniform_(torch.empty(in_channels, hidden_channels))
        )
        self.bias = nn.Parameter(torch.zeros(hidden_channels))
        self.second = nn.Linear(hidden_channels, out_channels)

    def forward(self, x, s):
        hidden = (s @ (x @ self.weight) + self.bias).relu_()
        if self.training:  # quicker than torch's own dropout
            hidden = hidden * torch.rand_like(hidden).ge_(0.5).mul_(2)
        if self.wide:
            return self.second(s @ hidden)
        return s @ (hidden @ self.second.weight.T) + self.second.bias


class FormedLanczosNet(nn.Module):
    """Algorithm 2 as written: V R̂ Vᵀ is formed, and the scales are concatenated. S is sparse."""

    def __init__(self, ours, s, values, vectors):
        super().__init__()
        self.layers, self.s, self.values, self.vectors = ours.layers, s, values, vectors

    def forward(self, y, _):
        for depth, layer in enumerate(self.layers):
            z = y = nn.functional.dropout(y.relu() if depth else y, 0.5, self.training)
            parts = []
            for scale in range(1, max(layer.short_scales) + 1):
                z = self.s @ z
                parts += [z] * (scale in layer.short_scales)
            gains = layer.filter(self.values[:, None] ** torch.tensor(layer.long_scales))
            parts += [((self.vectors * gain) @ self.vectors.T) @ y for gain in gains.T]
            y = torch.cat(parts, 1) @ layer.weight.flatten(0, 1) + layer.bias
        return y
