import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck

import gsp
from gsp.torch.functional import lanczos
from tests.support import assert_close, graphs, random_graph, seeds

RING = torch.tensor(gsp.affinity(gsp.Graph.from_networkx(nx.cycle_graph(6))).toarray())


def affinity(graph):
    return torch.tensor(gsp.affinity(graph).toarray())


def starts(*shape):
    return torch.tensor(np.random.default_rng(0).normal(size=shape))


@given(graphs, st.integers(1, 6), seeds)
@pytest.mark.slow
def test_it_equals_the_core_padded_with_zeros(graph, k, seed):
    x = np.random.default_rng(seed).normal(size=graph.n_nodes)
    core = gsp.lanczos(gsp.affinity(graph), x, k, rtol=1e-8)
    result, missing = lanczos(affinity(graph), torch.tensor(x), k), k - len(core.tridiagonal)
    np.testing.assert_allclose(result.basis, np.pad(core.basis, [(0, 0), (0, missing)]), atol=1e-7)
    np.testing.assert_allclose(
        result.tridiagonal, np.pad(core.tridiagonal, (0, missing)), atol=1e-7
    )


@pytest.mark.filterwarnings("ignore:Sparse")
def test_every_kind_of_batch_gives_each_graph_its_own_answer():
    a = torch.stack([RING, 1e-12 * affinity(random_graph(6, density=1)), RING])
    x = starts(3, 6) * torch.tensor([[1], [1], [0]])
    alone = [lanczos(*pair, 7) for pair in zip(a, x, strict=True)]
    assert [int(result.basis.any(0).sum()) for result in alone] == [4, 6, 0]
    union, batch = torch.block_diag(*a), torch.arange(3).repeat_interleave(6)
    for result in [
        lanczos(a, x, 7),
        lanczos(a.to_sparse(), x, 7),
        lanczos(union.to_sparse_csr(), x.flatten(), 7, batch=batch),
        lanczos(union.mv, x.flatten(), 7, batch=batch),
    ]:
        for q, t, expected in zip(
            result.basis.reshape(3, 6, 7), result.tridiagonal, alone, strict=True
        ):
            assert_close(q, expected.basis)
            assert_close(t, expected.tridiagonal)


@pytest.mark.slow
def test_gradients_on_generic_weights():
    def decompose(root, x):
        return tuple(vars(lanczos(root + root.mT, x, 4)).values())

    assert gradcheck(decompose, (starts(2, 5, 5).requires_grad_(), starts(2, 5).requires_grad_()))


@pytest.mark.slow
def test_gradients_through_a_breakdown():
    """Polynomials of the ring keep its four distinct eigenvalues, so each breaks down alike."""

    def decompose(c, x):
        return tuple(vars(lanczos(c[0] * RING + c[1] * RING @ RING, x, 8)).values())

    c = torch.tensor([1, 0.3], dtype=torch.float64, requires_grad=True)
    assert decompose(c, starts(6))[0].any(0).sum() == 4
    assert gradcheck(decompose, (c, starts(6).requires_grad_()))


@pytest.mark.parametrize("x", [torch.zeros(6), torch.ones(6), torch.eye(6)[0]])
def test_float32_breaks_down_cleanly_with_finite_gradients(x):
    a, x = (torch.eye(6) - RING).float().requires_grad_(), x.clone().requires_grad_()
    result = lanczos(a, x, 8)
    assert result.basis.dtype == torch.float32
    assert result.basis.any(0).sum() == len(
        gsp.lanczos(a.detach().numpy(), x.detach(), 8).tridiagonal
    )
    (result.basis.sum() + result.tridiagonal.sum()).backward()
    assert a.grad.isfinite().all()
    assert x.grad.isfinite().all()


@pytest.mark.parametrize(
    ("operator", "start", "options", "message"),
    [
        (RING.triu(), torch.ones(6), {}, "symmetric"),
        (RING, torch.ones(5), {}, "operator must have"),
        (RING, torch.ones(6).long(), {}, "floating-point"),
        (RING, torch.ones(6), {"batch": torch.zeros(5).long()}, "batch must number"),
        (RING.numpy(), torch.ones(6), {}, "tensor or a function"),
    ],
)
def test_bad_input_is_refused_with_its_cause(operator, start, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lanczos(operator, start, 3, **options)


def test_the_scale_of_each_start_and_the_type_of_batch_do_not_matter():
    both, batch = torch.block_diag(RING, RING), torch.arange(12) // 6
    expected = lanczos(both, starts(12), 3, batch=batch)
    scales = torch.tensor([1e-170, 1e170], dtype=torch.float64)[batch]
    found = lanczos(both, starts(12) * scales, 3, batch=batch.short())
    assert_close(found.basis, expected.basis)
