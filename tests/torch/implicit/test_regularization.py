from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gsp
from gsp.torch import TensorGraph, functional
from gsp.torch.implicit import _adjoint
from tests.support import assert_close, graphs, normalizations, path, random_graph, seeds
from tests.torch.implicit.support import dense_laplacian, gradients, leaf, weights_of

SMALL = random_graph(5, seed=3, density=0.8, decades=1, loops=True)
GAPS = torch.tensor([[0, 1], [1, 0], [0, 0], [1, 1], [0, 0]], dtype=torch.bool)


def with_gaps(graph, x, **options):
    return functional.inpaint(graph, x.masked_fill(GAPS, torch.nan), **options)


SOLVERS = {
    "denoise": functional.denoise,
    "regularize": functional.regularize,
    "smoothed": partial(functional.regularize, eps=0.05),
    "inpaint": lambda graph, x, mu, **options: with_gaps(graph, x, **options),
    "inpaint with mu": with_gaps,
    "coupled inpaint": partial(with_gaps, coupled=True),
}
CASES = [
    (name, p, ["none", "symmetric", "random_walk"][(i + j) % 3])
    for i, name in enumerate(SOLVERS)
    for j, p in enumerate([1, 1.4, 3])
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "p", "normalization"), CASES)
def test_gradcheck_at_the_default_tolerance(name, p, normalization, rng):
    w, symmetric = weights_of(SMALL)

    def solve(x, mu, w, p=p):
        options = {"edge_weight": symmetric(w), "normalization": normalization}
        return SOLVERS[name](SMALL, x, p=p, mu=mu, **options)

    inputs = [leaf(rng.normal(size=(5, 2))), leaf(1.3), w]
    assert torch.autograd.gradcheck(solve, inputs if p == 1 else [*inputs, leaf(p)], fast_mode=True)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.5])
def test_gradcheck_in_full_with_a_mu_for_each_node(p, normalization, rng):
    w, symmetric = weights_of(SMALL)

    def solve(x, mu, w):
        options = {"edge_weight": symmetric(w), "normalization": normalization}
        return functional.denoise(SMALL, x, p=p, mu=mu, **options)

    assert torch.autograd.gradcheck(
        solve, (leaf(rng.normal(size=5)), leaf(rng.uniform(1, 3, 5)), w)
    )


@pytest.mark.parametrize("name", ["denoise", "regularize", "inpaint"])
def test_at_p_1_the_derivative_for_p_is_the_one_from_above(name, rng):
    solve = partial(SOLVERS[name], SMALL, torch.tensor(rng.normal(size=(5, 2))), mu=1.3)
    p = leaf(1)
    y = solve(p=p)
    [slope] = torch.autograd.grad(y.square().sum(), p)
    change = solve(p=1 + 1e-6).square().sum() - y.detach().square().sum()
    assert slope == pytest.approx(float(change) / 1e-6, rel=1e-4, abs=1e-6)


def test_at_p_2_it_is_a_linear_solve(graph, normalization, rng):
    x, mu, (w, symmetric) = leaf(rng.normal(size=(graph.n_nodes, 2))), leaf(0.4), weights_of(graph)
    y = functional.denoise(
        graph, x, p=2, mu=mu, edge_weight=symmetric(w), normalization=normalization
    )
    shifted = dense_laplacian(graph, symmetric(w), normalization) + mu * torch.eye(len(x)).double()
    exact = torch.linalg.solve(shifted, mu * x)
    assert_close(y.detach(), exact.detach(), 1e-9)
    for ours, theirs in zip(gradients(y, [x, mu, w]), gradients(exact, [x, mu, w]), strict=True):
        assert_close(ours, theirs, 1e-5)


@pytest.mark.parametrize("p", [1, 1.5, 4])
@pytest.mark.parametrize("name", ["denoise", "regularize", "inpaint"])
def test_the_defaults_are_the_cores(name, p, rng):
    x = rng.normal(size=(5, 2))
    options = {"p": p} if name == "inpaint" else {"p": p, "mu": 0.7}
    x = np.where(GAPS, np.nan, x) if name == "inpaint" else x
    ours = getattr(functional, name)(SMALL, torch.tensor(x), **options)
    assert_close(ours, getattr(gsp, name)(SMALL, x, rtol=1e-10, **options).signal, 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.5, 2, 2.3])
def test_regularize_is_the_limit_of_message_passing_with_its_gradients(graph, p, rng):
    x, (w, symmetric) = leaf(rng.normal(size=(graph.n_nodes, 3))), weights_of(graph)
    options = {"p": p, "mu": 1.5, "eps": 0.3}
    limit = functional.regularize(graph, x, edge_weight=symmetric(w), **options)
    steps = functional.message_passing(graph, x, steps=100, edge_weight=symmetric(w), **options)
    assert_close(limit.detach(), steps.detach(), 1e-8)
    for ours, theirs in zip(gradients(limit, [x, w]), gradients(steps, [x, w]), strict=True):
        assert_close(ours, theirs, 1e-5)


@pytest.mark.slow
@settings(max_examples=25)
@given(graphs, st.sampled_from([1, 1.2, 1.5, 3, 6]), st.floats(0.01, 10), seeds)
def test_it_is_a_fixed_point_even_where_the_steps_cycle_or_creep(graph, p, mu, seed):
    x = np.random.default_rng(seed).normal(size=(graph.n_nodes, 3)).clip(0)
    f = functional.regularize(graph, torch.tensor(x), p=p, mu=mu, eps=1e-4, rtol=1e-9).numpy()
    pull = gsp.frozen_laplacian(graph, f, p=p, eps=1e-4) @ f
    np.testing.assert_allclose(f + pull * p / (2 * mu), x, atol=1e-6)


@pytest.mark.slow
@settings(max_examples=25)
@given(graphs, st.sampled_from([1, 1.1, 1.5, 2, 3]), normalizations, seeds)
def test_the_gradients_obey_the_symmetries_of_the_problem(graph, p, normalization, seed):
    """Scaling x by t and μ by t^(p-2) scales f. Scaling the weights is undone by μ, or by ν."""
    x = leaf(np.random.default_rng(seed).normal(size=graph.n_nodes))
    mu, (w, _) = leaf(0.8), weights_of(graph)
    f = functional.denoise(graph, x, p=p, mu=mu, edge_weight=w, normalization=normalization)
    for_x, for_mu, for_w = torch.autograd.grad(f, [x, mu, w], x.detach().cos())
    with torch.no_grad():
        assert abs(for_x @ x + (p - 2) * mu * for_mu - f @ x.cos()) < 1e-4
        undone = mu * for_mu if normalization == "none" else 0
        assert abs(for_w @ w + undone) < 1e-4


def test_a_plateau_moves_as_one():
    x, (w, _) = leaf([0.1, -0.1, 0, 3.1, 2.9, 3]), weights_of(path(6))
    functional.denoise(path(6), x, p=1, mu=1, edge_weight=w)[0].backward()
    assert_close(x.grad, [1 / 3, 1 / 3, 1 / 3, 0, 0, 0])
    assert_close(w.grad, [0, 0, 0, 0, 1 / 12, 1 / 12, 0, 0, 0, 0])  # the level is mean + w/(6μ)


def test_a_value_that_is_free_at_p_1_keeps_its_place_between_its_neighbours():
    x = leaf([3, np.nan, np.nan, 9])
    f = functional.inpaint(path(4), x, p=1)
    f[1].backward()
    share = (f[1].item() - 3) / 6
    assert_close(x.grad, [1 - share, 0, 0, share], 1e-6)


@pytest.mark.parametrize("channels", [1, 2])
def test_such_a_value_has_no_gradient_for_the_weights(channels):
    x = torch.tensor([[3, 1], [np.nan, np.nan], [9, 2]])[:, :channels]
    w = leaf([1, 1, 1, 1])
    with pytest.warns(UserWarning, match="free to move|may not be unique"):
        functional.inpaint(path(3), x, p=1, coupled=True, edge_weight=w)[1, 0].backward()
    w = leaf([1, 1, 2, 2])
    functional.inpaint(path(3), x, p=1, coupled=True, edge_weight=w)[1, 0].backward()
    assert abs(w.grad).max() < 1e-9


@pytest.mark.parametrize("p", [1, 1.5, 3, 10])
def test_an_unknown_branch_follows_the_node_that_it_hangs_on(p):
    graph = gsp.Graph.from_edges([(0, 1), (1, 2), (1, 3), (3, 4), (4, 5), (3, 5)], [2] + [1] * 5)
    x = leaf([0, np.nan, 1, np.nan, np.nan, np.nan])
    f = functional.inpaint(graph, x, p=p)
    f.sum().backward()
    share = 0 if p == 1 else 1 / (1 + 2 ** (1 / (p - 1)))
    assert_close(x.grad, [1 + 4 * (1 - share), 0, 1 + 4 * share, 0, 0, 0], 1e-5)


def test_a_stranded_value_is_nan_and_spoils_no_gradient():
    graph = gsp.Graph.from_edges([("a", "b"), ("c", "d")])
    x, mu, (w, _) = leaf([2, np.nan, np.nan, np.nan]), leaf(1), weights_of(graph)
    with pytest.warns(UserWarning, match="No known value reaches"):
        f = functional.inpaint(graph, x, p=1.5, mu=mu, edge_weight=w)
    assert f.isnan().tolist() == [False, False, True, True]
    f.square().nansum().backward()
    assert_close(x.grad, [8, 0, 0, 0], 1e-6)
    assert w.grad.isfinite().all()
    assert mu.grad == pytest.approx(0, abs=1e-9)


def test_a_node_with_no_mu_is_filled_in_and_its_mu_can_rise():
    x, mu = torch.tensor([0.0, 5, 2]).double(), leaf([1, 0, 1])
    f = functional.denoise(path(3), x, p=2, mu=mu)
    f[1].backward()
    assert f[1].item() == pytest.approx(1)
    assert mu.grad[1] == pytest.approx(4)  # f_1 = (1 + 5μ) / (1 + μ)


@pytest.mark.parametrize("p", [1, 1.5, 3])
@pytest.mark.parametrize("level", [0, 7])
def test_a_flat_signal_has_finite_gradients(p, level):
    inputs = x, mu, exponent = leaf(np.full((5, 2), level)), leaf(1), leaf(p)
    functional.denoise(SMALL, x, p=exponent, mu=mu, coupled=True).sum().backward()
    assert_close(x.grad, np.ones((5, 2)), 1e-5)
    assert all(each.grad.isfinite().all() for each in inputs)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_units_of_the_signal_do_not_matter(scale, rng):
    x = leaf(rng.normal(size=(5, 2)))
    plain = functional.regularize(SMALL, x, p=6, mu=2)
    scaled = functional.regularize(SMALL, scale * x, p=6, mu=2 * scale**4) / scale
    assert_close(scaled.detach(), plain.detach(), 1e-8)
    assert_close(gradients(scaled, [x])[0], gradients(plain, [x])[0], 1e-5)


@pytest.mark.parametrize("shape", [(0,), (1,), (3, 0), (3, 2)])
@pytest.mark.parametrize("p", [1, 1.5])
def test_without_edges_it_is_the_identity(shape, p):
    x = leaf(np.ones(shape))
    for solve in (functional.denoise, functional.inpaint, SOLVERS["smoothed"]):
        y = solve(gsp.Graph(np.zeros((shape[0],) * 2)), x, p=p, mu=1)
        assert_close(y.detach(), np.ones(shape))
        assert_close(torch.autograd.grad(y.sum(), x)[0], np.ones(shape))


def test_a_backward_solve_that_falls_short_warns(monkeypatch, rng):
    y = functional.denoise(SMALL, leaf(rng.normal(size=5)), p=1.5, mu=1)
    monkeypatch.setattr(_adjoint, "_MARGIN", 1e5)
    monkeypatch.setattr(_adjoint, "_MOST_ROUNDS", 1)
    with pytest.warns(gsp.ConvergenceWarning, match="gradient has a relative residual"):
        y[0].backward()


def test_a_forward_solve_that_falls_short_warns(monkeypatch, rng):
    monkeypatch.setattr("gsp.regularization._newton._MOST_STEPS", 2)
    with pytest.warns(gsp.ConvergenceWarning, match="did not settle"):
        functional.regularize(SMALL, leaf(rng.normal(size=5)), p=1.5, mu=1, eps=1e-4)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"p": torch.tensor(0.9)}, ValueError, "p must be at least 1"),
        ({"p": torch.ones(2)}, ValueError, "p must be one number"),
        ({"mu": torch.tensor(torch.nan)}, ValueError, "mu must be finite"),
        ({"mu": 0}, ValueError, "mu must be positive"),
        ({"mu": -torch.ones(5)}, ValueError, "mu is negative at nodes"),
        ({"mu": torch.ones(4)}, ValueError, "one for each node"),
        ({"mu": "auto"}, TypeError, "mu must be a number or a tensor"),
        ({"x": torch.full((5,), torch.nan)}, ValueError, "NaN|finite"),
        ({"x": torch.ones(4)}, ValueError, "a row for each of 5 nodes"),
        ({"rtol": 0}, ValueError, "rtol must be positive"),
    ],
)
def test_bad_input_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        functional.denoise(SMALL, **{"x": torch.ones(5), "p": 1.5, "mu": 1} | options)


# What all the solvers share

ALL = {
    "denoise": partial(functional.denoise, p=1.5, mu=1),
    "filter": partial(functional.apply_filter, response=gsp.filters.heat(1)),
}
each_kind = pytest.mark.parametrize("solve", ALL.values(), ids=ALL)


@each_kind
def test_a_second_derivative_raises_even_under_a_linear_loss(solve, rng):
    x = leaf(rng.normal(size=5))
    [first] = torch.autograd.grad(solve(SMALL, x)[0] + x.square().sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        first.sum().backward()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*torch.jit")
@each_kind
def test_forward_mode_raises(solve):
    with torch.autograd.forward_ad.dual_level():
        x = torch.autograd.forward_ad.make_dual(torch.arange(5.0), torch.ones(5))
        with pytest.raises(NotImplementedError):
            solve(SMALL, x)


@each_kind
def test_jacrev_vmap_and_a_vectorised_jacobian_give_what_a_loop_gives(solve, rng):
    xs, (w, _) = torch.tensor(rng.normal(size=(2, 5))), weights_of(SMALL)

    def function(x, w):
        return solve(SMALL, x, edge_weight=w)

    inputs, jacobian = (xs[0], w.detach()), torch.autograd.functional.jacobian
    expected = jacobian(function, inputs)
    torch.testing.assert_close(torch.func.jacrev(function, (0, 1))(*inputs), expected)
    torch.testing.assert_close(jacobian(function, inputs, vectorize=True), expected)
    of_x = partial(solve, SMALL)
    assert_close(torch.vmap(of_x)(xs), torch.stack([of_x(x) for x in xs]))
    assert_close(torch.vmap(torch.func.jacrev(of_x))(xs)[1], jacobian(of_x, xs[1]))


@each_kind
def test_an_edge_index_in_any_order_gives_the_same(solve, rng):
    x, (w, _) = torch.tensor(rng.normal(size=5)), weights_of(SMALL)
    order = torch.tensor(rng.permutation(len(w)))
    shuffled = solve(TensorGraph(SMALL).edge_index[:, order], x, edge_weight=w[order])
    assert_close(gradients(shuffled, [w])[0], gradients(solve(SMALL, x, edge_weight=w), [w])[0])


@each_kind
def test_a_free_weight_stays_symmetric_and_is_read_afresh(solve, rng):
    graph, x = TensorGraph(SMALL), torch.tensor(rng.normal(size=5))
    w = graph.edge_weight.requires_grad_()
    solve(graph, x)[0].backward()
    with torch.no_grad():
        w -= 0.1 * w.grad
    moved = gsp.Graph.from_edge_index(graph.edge_index, w.detach(), n_nodes=5)
    assert_close(solve(graph, x).detach(), solve(moved, x), 1e-9)


@each_kind
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_the_precision_is_kept_and_the_result_may_be_changed_in_place(solve, dtype):
    x = torch.arange(5, dtype=dtype).requires_grad_()
    y = solve(SMALL, x).mul_(2)
    y[0].backward()
    wide = leaf(np.arange(5))
    solve(SMALL, wide)[0].backward()
    assert y.dtype == x.grad.dtype == dtype
    assert_close(x.grad, 2 * wide.grad, 4 * torch.finfo(dtype).eps)
