"""Checks of a device against the CPU, which `test_devices` runs on a GPU or on a substitute.

The substitutes change a process for good, so each gets its own:

    python -m tests.torch.device_checks interpreter | compiler | simulated
"""

import copy
import os
import re
import sys
import warnings
from functools import partial

import numpy as np
import pytest
import torch

import gsp
from gsp.datasets import GraphDataset, csbm, split
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    DeepPGNN,
    GraphRegressor,
    LanczosNet,
    SpectralConv,
    TensorGraph,
    fit,
    functional,
    positional_encoding,
)
from gsp.torch.operators import _gpu, _modes
from tests.support import assert_close, path, random_graph

STEPS = {"mu": 0.3, "steps": 2, "eps": 0.01}
SCALES = {"short_scales": (0, 2), "long_scales": (3,), "n_ritz": 2}
MODELS = [
    partial(PGNN, 3, 4, 2, p=1.5, mu=0.2, steps=2, learn=("p", "mu"), dropout=0),
    partial(DeepPGNN, 3, 4, 2),
    partial(LanczosNet, 3, 4, 2, **SCALES, dropout=0),
    partial(AdaLanczosNet, 3, 4, 2, **SCALES, dropout=0),
    partial(SpectralConv, 3, 2, order=3),
]


def uneven_graph(n):
    """A hub, self-loops, an isolated node and edges of any weight."""
    weights = random_graph(n, density=2 / n, loops=True).adjacency.toarray()
    weights[0, 1:] = weights[1:, 0] = 1
    weights[-1] = weights[:, -1] = 0
    return TensorGraph(gsp.Graph(weights))


def value_and_gradients(function, *inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    value = function(*inputs)
    direction = torch.arange(value.numel()).cos().reshape(value.shape).to(value)
    results = value, *torch.autograd.grad(value, inputs, direction, materialize_grads=True)
    return [each.detach().cpu() for each in results]


def plain(function):
    """Under vmap, an operator takes its plain form."""
    return lambda x, *others: torch.vmap(lambda x: function(x, *others))(x[None])[0]


def check_kernels(device):
    """The value and the gradients for x, p, μ and the weights, of which some are zero."""
    cases = [
        (100, 7, torch.float64, 1.5, functional.message_passing, STEPS),
        (100, 16, torch.float32, 1.0, functional.message_passing, STEPS),
        (100, 1, torch.float64, 2.0, functional.p_laplacian, {}),
        (100, 3, torch.float32, 1.5, functional.p_laplacian, {"normalization": "random_walk"}),
        (6, 600, torch.float64, 2.5, functional.message_passing, STEPS),
    ]
    for n, channels, dtype, p, operator, options in cases:
        graph = uneven_graph(n)

        def function(x, p, mu, weights, operator=operator, graph=graph, options=options):
            learned = options | {"mu": mu} if "mu" in options else options
            return operator(graph, x, p=p, edge_weight=weights, **learned)

        x = torch.tensor(np.random.default_rng(0).normal(size=(n, channels)), dtype=dtype)
        weights = graph.edge_weight.masked_fill(graph.edge_index.sum(0) % 7 == 3, 0)
        inputs = x, x.new_tensor(p), x.new_tensor(0.3), weights
        expected = value_and_gradients(plain(function), *inputs)
        run = partial(value_and_gradients, function, *(each.to(device) for each in inputs))
        found = run()
        for ours, theirs in zip(found, expected, strict=True):
            assert_close(ours, theirs, 1e-9 if dtype == torch.float64 else 1e-3)
        if n == 100 and channels == 7:
            assert all(map(torch.equal, run(), found))
    assert len(_gpu._has_passed) >= len(cases)
    assert all(_gpu._has_passed.values())

    # On the null vector, a difference that is only rounding must not be magnified.
    graph = uneven_graph(20)
    null = torch.tensor(graph.graph.degrees**0.5, device=device)
    assert not functional.p_laplacian(graph, null, p=1).any()


def check_a_faulty_kernel_is_not_used(device):
    from gsp.torch.operators import _triton

    x = torch.arange(6.0).reshape(3, 2)
    laplacian = partial(functional.p_laplacian, path(3), p=torch.tensor(1.5))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_gpu, "_has_passed", {})
        patch.setattr(_triton, "_launch", lambda *args, **_: [a.zero_() for a in args[3][-2:-1]])
        with pytest.warns(RuntimeWarning, match="failed its check.*differs"):
            first = laplacian(x.to(device))
        assert_close(first.cpu(), plain(laplacian)(x), 1e-5)
        assert torch.equal(laplacian(x.to(device)), first)  # with no second warning


def check_models(device, models=MODELS):
    graph, x = uneven_graph(9), torch.arange(27.0).cos().reshape(9, 3).double()
    for build in models:
        torch.manual_seed(0)
        model = build().double().eval()

        def output(x, *parameters, model=model):
            named = dict(zip(dict(model.named_parameters()), parameters, strict=True))
            moved = copy.deepcopy(model).to(x.device)
            return torch.func.functional_call(moved, named, (x, graph))

        inputs = [x, *model.parameters()]
        found = value_and_gradients(output, *(each.to(device) for each in inputs))
        torch.testing.assert_close(found, value_and_gradients(plain(output), *inputs))


def check_solvers(device):
    graph, x = uneven_graph(9), torch.arange(18.0).cos().reshape(9, 2).double()
    solvers = [
        lambda x, t, w: functional.denoise(graph, x, p=1.5, mu=t, edge_weight=w),
        lambda x, t, w: functional.regularize(graph, x, p=1 + t, mu=1, edge_weight=w),
        lambda x, t, w: functional.variation(graph, x, p=1 + t, edge_weight=w),
        *(
            lambda x, t, w, options=options: functional.apply_filter(
                graph, x, gsp.filters.heat(t), edge_weight=w, **options
            )
            for options in [{}, {"method": "chebyshev"}, {"order": 12}]
        ),
    ]
    inputs = x, x.new_tensor(0.5), graph.edge_weight
    for solve in solvers:
        found = value_and_gradients(solve, *(each.to(device) for each in inputs))
        torch.testing.assert_close(found, value_and_gradients(solve, *inputs))
    encoding = positional_encoding(graph.edge_index.to(device), 2)
    assert encoding.device.type == torch.device(device).type
    assert torch.equal(encoding.cpu(), positional_encoding(graph.edge_index, 2))


def check_fit(device):
    nodes = csbm(0.6, n_nodes=60, n_features=3, degree=4)
    paths = [path(n) for n in range(2, 12)]
    features = [np.cos(np.arange(3.0 * each.n_nodes)).reshape(-1, 3) for each in paths]
    graphs = GraphDataset(paths, features, np.linspace(0.1, 2, 10))
    torch.manual_seed(0)
    for model, data in [(MODELS[0](), nodes), (GraphRegressor(MODELS[3](), 1), graphs)]:
        run = partial(fit, dataset=data, split=split(data, "random", train=0.4), epochs=2)
        here, there = copy.deepcopy(model), copy.deepcopy(model).to(device)
        run(here), run(there)
        trained = {name: value.cpu() for name, value in there.state_dict().items()}
        torch.testing.assert_close(trained, dict(here.state_dict()), rtol=1e-3, atol=1e-4)


def check_compilation():
    """Each kernel compiles for an A100 and an H100, with no atomic instruction."""
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from gsp.torch.operators import _triton

    # Between them, these take each branch in each precision.
    cases = [
        (80, "fp32", 16, False, {"IS_STEP": True, "IS_SCALED": True}),
        (80, "fp64", 1, True, {"IS_STEP": False, "IS_SCALED": True}),
        (90, "fp64", 600, False, {"IS_STEP": True, "IS_SCALED": True}),
        (90, "fp32", 7, True, {"IS_STEP": False, "IS_SCALED": False}),
    ]
    for architecture, real, channels, are_long, kind in cases:
        for kernel in (_triton.forward_kernel, _triton.backward_kernel):
            absent = [] if kind["IS_STEP"] else ["y", "fidelity", "gamma", "s"]
            constants = kind | _triton.tile_for(channels, are_long)
            constants |= {name: None for name in absent if name in kernel.arg_names}
            types = {"rows": "*i64", "n_rows": "i32", "indptr": "*i32", "indices": "*i32"}
            types |= dict.fromkeys(constants, "constexpr")
            signature = {name: types.get(name, f"*{real}") for name in kernel.arg_names}
            # A launch finds out for itself that the pointers are aligned.
            pointers = [i for i, each in enumerate(signature.values()) if each[0] == "*"]
            aligned = {(i,): [["tt.divisibility", 16]] for i in pointers}
            source = ASTSource(kernel, signature, constants, aligned)
            built = triton.compile(source, target=GPUTarget("cuda", architecture, 32))
            assert built.asm["cubin"]
            assert f"sm_{architecture}" in built.asm["ptx"]
            assert not re.search(r"\b(atom|red)\.", built.asm["ptx"])


def in_the_interpreter():
    os.environ["TRITON_INTERPRET"] = "1"
    _modes._GPU = "cpu"  # whose tensors the interpreter takes, as do torch's sparse products
    check_kernels("cpu")
    check_a_faulty_kernel_is_not_used("cpu")
    check_models("cpu", MODELS[2:])


def on_a_simulated_device():
    from tests.torch.simulated_device import DEVICE

    check_models(DEVICE)
    check_solvers(DEVICE)
    check_fit(DEVICE)


if __name__ == "__main__":
    warnings.filterwarnings("error", module="gsp|tests|__main__")
    checks = {
        "interpreter": in_the_interpreter,
        "compiler": check_compilation,
        "simulated": on_a_simulated_device,
    }
    checks[sys.argv[1]]()
