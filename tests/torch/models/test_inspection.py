import copy

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch import nn

import gsp
from gsp.torch import PGNN, DeepPGNN, LanczosConv, PLaplacianPropagation, frequency_response

GRAPH = gsp.graphs.sensor(400)
X = torch.tensor(np.random.default_rng(0).normal(size=(400, 4)), dtype=torch.float32)


def assert_measures(measured, response, atol=0.025):
    np.testing.assert_allclose(measured.gain, abs(response(measured.frequencies)), atol=atol)
    assert np.median(measured.leakage) < 0.01


@pytest.mark.slow
def test_pygs_layers_have_their_closed_forms():
    pyg = pytest.importorskip("torch_geometric.nn")
    looped, gcn = GRAPH.with_self_loops(), pyg.GCNConv(4, 4)
    nn.init.eye_(gcn.lin.weight)
    assert_measures(frequency_response(gcn, X, looped), gsp.filters.gcn(), 0.04)
    assert_measures(frequency_response(pyg.APPNP(10, 0.1), X, looped), gsp.filters.appnp(), 0.06)

    class OfData(nn.Module):
        def forward(self, data):
            return gcn(data.x, data.edge_index, data.edge_weight.float())

    assert_measures(frequency_response(OfData(), X, looped), gsp.filters.gcn(), 0.04)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_pgnn_at_p_2_is_appnp(dtype):
    layer = PLaplacianPropagation(p=2, mu=1, steps=3)
    assert_measures(frequency_response(layer, X.to(dtype), GRAPH), gsp.filters.appnp(0.5, 3))


@pytest.mark.parametrize("x", [X, X[:, 0], X.numpy(), X.to_sparse(), sp.csr_array(X.numpy())])
def test_a_function_of_x_in_any_form(x):
    matrix = torch.tensor(gsp.laplacian(GRAPH).toarray(), dtype=torch.float32)
    measured = frequency_response(lambda x: x + matrix @ x, x, GRAPH, n_bands=8)
    assert_measures(measured, lambda values: 1 + values)


def test_the_model_is_left_as_it_was():
    model = DeepPGNN(4, 8, 2, n_layers=2)
    model.blocks[0].eval()
    state, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    modes = [module.training for module in model.modules()]
    first = frequency_response(model, X, GRAPH, n_bands=2)
    model.verify(X, GRAPH)
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert modes == [module.training for module in model.modules()]
    assert all(weight.grad is None for weight in model.parameters())
    assert torch.equal(random, torch.get_rng_state())
    np.testing.assert_array_equal(first.gain, frequency_response(model, X, GRAPH, n_bands=2).gain)


@pytest.mark.parametrize(("mu", "words"), [(0.1, "it smooths"), (100, "graph is hardly used")])
def test_the_report_tells_a_model_that_smooths_from_one_that_does_not(mu, words):
    check = PGNN(4, 8, 2, p=2, mu=mu, steps=4).verify(X, GRAPH)
    assert check.holds
    assert words in check.verdict
    assert_measures(check.response, gsp.filters.appnp(mu / (1 + mu), 4), 0.06)


@pytest.mark.parametrize(
    "build", [lambda: PGNN(4, 8, 2, p=1.5, mu=0.1, steps=2), lambda: DeepPGNN(4, 8, 2, n_layers=2)]
)
def test_the_controls_are_the_first_state_and_new_weights(build):
    labels = GRAPH.coords[:, 0] > 0.5
    model = build()
    checks = [model.verify(X, GRAPH, labels=labels)]
    states = model.states(X, GRAPH)
    torch.testing.assert_close(model.decoder(states[-1]), model.eval()(X, GRAPH))
    for check, step in [(checks[0], -1), (checks[0].before, 0)]:
        assert check.holds
        np.testing.assert_allclose(check.measured_cutoff, model.regimes(X, GRAPH, step=step).cutoff)
    assert "untrained, " in " ".join(str(checks[0]).split())

    nn.init.normal_(model.encoder.weight)
    checks.append(model.verify(X, GRAPH, labels=labels))
    assert not np.allclose(*(check.measured_cutoff for check in checks))
    np.testing.assert_allclose(*(check.untrained.measured_cutoff for check in checks))


def test_lanczosnets_filters_are_drawn_where_they_act():
    layer = LanczosConv(4, 4, long_scales=[10, 20], n_ritz=8)
    lowest = gsp.eigenpairs(GRAPH.with_self_loops(), 8).values
    ax = gsp.plot.response(layer.response(GRAPH))
    assert ax.get_xlim() == pytest.approx((0, lowest[-1]), abs=1e-4)
    assert gsp.plot.response(layer.response()).get_xlim()[1] < 0.5
