import math

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.nn import ChebConv, Sequential

import gsp
from gsp.torch import SpectralConv, TensorGraph
from tests.support import GRAPHS, assert_close, path
from tests.torch.implicit.support import dense_laplacian, gradients, leaf, weights_of

bases = pytest.mark.parametrize("basis", ["chebyshev", "bernstein"])


def trained(*args, **options):
    torch.manual_seed(0)
    layer = SpectralConv(*args, **options).double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    return layer


def by_definition(layer, x, u):
    """The layer's formula, for the dense matrix u = L / λ_max."""
    order, one = layer.order, torch.eye(len(u)).double()
    if layer.basis == "bernstein":
        terms = [
            math.comb(order, k) * u.matrix_power(k) @ (one - u).matrix_power(order - k)
            for k in range(order + 1)
        ]
    else:
        terms = [one, 2 * u - one]
        while len(terms) <= order:
            terms.append(2 * (2 * u - one) @ terms[-1] - terms[-2])
    mixed = x @ layer.weight
    return (
        sum(c * (p @ mixed) for c, p in zip(layer.coefficients, terms, strict=False)) + layer.bias
    )


@bases
@pytest.mark.parametrize(("order", "normalization"), [(0, "symmetric"), (5, "random_walk")])
def test_the_output_and_its_gradients_are_those_of_the_formula(
    graph, basis, order, normalization, rng
):
    layer = trained(3, 2, order=order, basis=basis, normalization=normalization)
    x, (w, symmetric) = leaf(rng.normal(size=(graph.n_nodes, 3))), weights_of(graph)
    y = layer(x, graph, symmetric(w))
    exact = by_definition(layer, x, dense_laplacian(graph, symmetric(w), normalization) / 2)
    assert_close(y.detach(), exact.detach(), 1e-11)
    inputs = [x, w, *layer.parameters()]
    torch.testing.assert_close(gradients(y, inputs), gradients(exact, inputs))


@bases
def test_on_a_graph_and_a_mesh_it_applies_its_responses(basis, rng):
    faces = [(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)]
    layer, x = trained(3, 2, order=4, basis=basis), rng.normal(size=(4, 3))
    mixed = x @ layer.weight.detach().numpy()
    for domain in (path(4), gsp.Operator.from_mesh(rng.normal(size=(4, 3)), faces)):
        pairs = zip(mixed.T, layer.response(domain), strict=True)
        expected = [gsp.apply_filter(domain, column, g, method="exact") for column, g in pairs]
        for form in (np.asarray, sp.csr_array):
            assert_close((layer(form(x), domain) - layer.bias).detach().T, expected, 1e-10)


@bases
def test_it_starts_as_a_low_pass_filter(basis):
    [response] = SpectralConv(1, 1, order=30, basis=basis).response()
    assert_close(response([0, 0.5, 2]), [1, 0.75, 0], 1e-6)


def test_it_is_a_chebconv_whose_matrices_share_their_columns():
    graph, x = TensorGraph(GRAPHS["weighted"]), torch.randn(12, 3).double()
    ours, theirs = trained(3, 2, order=3, normalization="symmetric"), ChebConv(3, 2, K=4).double()
    theirs.bias = ours.bias
    for linear, c in zip(theirs.lins, ours.coefficients, strict=True):
        linear.weight.data = (ours.weight * c).T
    layers = [(ours, "x, edge_index, edge_weight -> x")]
    arguments = x, graph.edge_index, graph.edge_weight
    found = Sequential("x, edge_index, edge_weight", layers)(*arguments)
    torch.testing.assert_close(found, theirs(*arguments, lambda_max=2.0))


def test_a_graph_has_the_same_output_in_any_batch():
    layer, x, graph = trained(3, 2, order=3), torch.randn(15, 3).double(), GRAPHS["weighted"]
    together = layer(x, TensorGraph.batch([graph, path(3)]))
    torch.testing.assert_close(together, torch.cat([layer(x[:12], graph), layer(x[12:], path(3))]))


def test_it_is_saved_and_loaded(tmp_path):
    layer, x = trained(3, 2, order=3, basis="bernstein"), torch.randn(3, 3).double()
    gsp.torch.save(layer, tmp_path / "layer.pt")
    assert torch.equal(gsp.torch.load(tmp_path / "layer.pt")(x, path(3)), layer(x, path(3)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": -1}, "order must be at least 0"),
        ({"order": 10**6}, "order must be at most 1"),
        ({"order": 2, "basis": "monomial"}, "basis must be"),
        ({"order": 2, "normalization": "none"}, "normalization must be"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        SpectralConv(3, 2, **options)
