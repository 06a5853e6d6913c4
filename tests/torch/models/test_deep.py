import numpy as np
import pytest
import torch
from torch.func import functional_call

import gsp
from gsp.datasets import NodeDataset
from gsp.torch import PGNN, DeepPGNN, PLaplacianPropagation, fit
from tests.support import assert_close, random_graph

GRAPH = random_graph(12, density=0.4)
X = torch.tensor(np.random.default_rng(0).normal(size=(12, 3)))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_the_network_is_its_formula():
    model = DeepPGNN(3, 4, 2, n_layers=3, p=1.3, mu=0.4, steps=2, dropout=0, learn=()).double()
    weights = {name: value.numpy().copy() for name, value in model.state_dict().items()}
    h = X.numpy() @ weights["encoder.weight"].T + weights["encoder.bias"]
    for depth in range(3):
        heard = gsp.message_passing(GRAPH, h, p=1.3, mu=0.4, steps=2, eps=0.1)
        mixed = h @ weights[f"blocks.{depth}.own.weight"].T
        mixed += heard @ weights[f"blocks.{depth}.neighbours.weight"].T
        h = h + np.maximum((mixed - mixed.mean(0)) / np.sqrt(mixed.var(0) + 1e-5), 0)
    expected = h @ weights["decoder.weight"].T + weights["decoder.bias"]
    assert_close(model(X, GRAPH).detach(), expected, 1e-9)


def test_every_parameter_has_the_right_gradient():
    model = DeepPGNN(3, 2, 2, n_layers=2, dropout=0).double().eval()
    names, values = zip(*model.named_parameters(), strict=True)

    def output(*values):
        return functional_call(model, dict(zip(names, values, strict=True)), (X, GRAPH))

    assert sum("log_scale" in name for name in names) == 4
    assert torch.autograd.gradcheck(output, [value.detach().requires_grad_() for value in values])


def test_a_batch_of_one_isolated_node_is_normalised_by_the_running_statistics():
    model, lone = DeepPGNN(3, 4, 2, dropout=0).double(), gsp.Graph(np.zeros((1, 1)))
    assert torch.equal(model.train()(X[:1], lone), model.eval()(X[:1], lone))


def test_features_that_overflow_are_blamed_and_not_p():
    data = NodeDataset(GRAPH, 1e20 * X.numpy(), np.arange(12) % 2)
    split = gsp.datasets.split(data, "random")
    assert np.isfinite(fit(DeepPGNN(3, 4, 2), data, split, epochs=3).test_score)
    with pytest.raises(FloatingPointError, match="Scale the features"):
        fit(DeepPGNN(3, 4, 2), data, split, epochs=3, standardize=False)


def test_a_generator_of_names_reaches_every_block():
    model = DeepPGNN(3, 4, 2, learn=iter(["p"]))
    assert [block.propagation.learn for block in model.blocks] == [("p",)] * 4


def test_resetting_brings_back_p_and_mu():
    model = DeepPGNN(3, 4, 2, n_layers=2, p=1.75, mu=0.25)
    for value in model.parameters():
        value.detach().add_(1)
    assert model.p != [1.75] * 2
    model.reset_parameters()
    assert (model.p, model.mu) == ([1.75] * 2, [0.25] * 2)


@pytest.mark.slow
def test_the_defaults_learn_a_rare_class_that_only_the_neighbours_show(rng):
    graph = gsp.graphs.grid(30, 30)
    x = rng.normal(size=(900, 4))
    contrast = x[:, 0] - gsp.affinity(graph) @ x[:, 1] * 2
    data = NodeDataset(graph, x, (contrast > np.quantile(contrast, 0.8)).astype(int))
    result = fit(DeepPGNN(4, 32, 2), data, gsp.datasets.split(data, "random"), epochs=150)
    assert result.test_score > 0.9


@pytest.mark.parametrize("p", [1.5, 2, 3])
def test_infinite_depth_is_the_limit_of_the_steps(p):
    settings = {"p": p, "mu": 3.0, "eps": 0.1}
    limit = PLaplacianPropagation(steps=None, **settings)(X, GRAPH)
    assert_close(limit, gsp.message_passing(GRAPH, X.numpy(), steps=500, **settings), 1e-6)


def test_infinite_depth_learns_p_and_mu_as_many_steps_do():
    def gradients(steps):
        layer = PLaplacianPropagation(p=1.5, mu=2, steps=steps, eps=0.1, learn=("p", "mu")).double()
        return torch.stack(torch.autograd.grad(layer(X, GRAPH).sin().sum(), [*layer.parameters()]))

    assert_close(gradients(None), gradients(300), 1e-5)


@pytest.mark.parametrize(("steps", "n_states"), [(3, 4), (None, 2)])
@pytest.mark.slow
def test_a_model_verifies_its_own_state(steps, n_states):
    model = PGNN(3, 4, 2, p=1.5, mu=0.1, steps=steps).double()
    labels = torch.arange(12) % 2
    states = model.states(X, GRAPH)
    assert len(states) == n_states
    for step in (0, -1):
        check = model.verify(X, GRAPH, step=step, labels=labels)
        expected = gsp.filter_regimes(GRAPH, states[step].numpy(), p=1.5, mu=0.1, eps=1e-4)
        assert check.holds
        assert check.homophily is not None
        assert_close(check.measured_cutoff, expected.cutoff, 1e-7)
    with pytest.raises(ValueError, match="step must be at most"):
        model.verify(X, GRAPH, step=n_states)
