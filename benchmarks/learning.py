"""Message passing and training epochs."""

import copy
from functools import partial
from unittest import mock

import numpy as np
import torch

import gsp
from benchmarks.harness import Case, Contest, agree
from benchmarks.workloads import graph_named, noise
from gsp._kernels import wide
from gsp.torch import PGNN, LanczosNet, TensorGraph, functional
from gsp.torch.operators import as_features, ritz_pairs


def forward_and_backward(propagate, x):
    def run():
        out = propagate(x)
        return [out.detach(), *torch.autograd.grad(out, x, direction)]

    direction = torch.cos(x.detach())
    return run


def steps_on(graph, channels=16, dtype=np.float32):
    """An input, and a maker of timed sides from a function of (graph, x, p, mu, steps)."""
    x = torch.tensor(noise(graph, channels, dtype)).reshape(-1, channels).requires_grad_()

    def side(function, form, p=1.5):
        return forward_and_backward(partial(function, form, p=p, mu=0.1, steps=4), x)

    return side


def against_torch(name, channels=16, dtype=np.float32, compiled=False):
    from benchmarks.torch_peers import gather_and_scatter

    graph = TensorGraph(graph_named(name))
    side = steps_on(graph, channels, dtype)
    peer = torch.compile(gather_and_scatter) if compiled else gather_and_scatter
    # With one channel some neighbours are within rounding of ε, so float32 gradients are noisy.
    rtol = 1e-9 if dtype == np.float64 else 2e-2 if channels == 1 else 1e-4
    return Contest(
        side(functional.message_passing, graph), side(peer, graph.edge_index), agree(rtol)
    )


def general_p():
    from benchmarks.torch_peers import gather_and_scatter

    graph = TensorGraph(graph_named("squirrel"))
    side = steps_on(graph)
    expected = side(gather_and_scatter, graph.edge_index, 1.3)()
    sides = (side(functional.message_passing, graph, p) for p in (1.3, 1.5))
    return Contest(*sides, lambda ours, _: agree(1e-4)(ours, expected))


def two_threads():
    def on(threads):
        torch.set_num_threads(threads)
        return run()

    graph = TensorGraph(graph_named("2 M entries"))
    run = steps_on(graph)(functional.message_passing, graph)
    return Contest(partial(on, 2), partial(on, 1), agree(0))


def epoch(model, x, graph, labels):
    """A step of Adam on a tenth of the labels. It returns the logits from before any training."""
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4, fused=True)
    labels = torch.tensor(labels)[::10]
    with torch.no_grad():
        logits = model.eval()(x, graph)
    model.train()

    def run():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x, graph)[::10], labels).backward()
        optimizer.step()
        return logits

    return run


def race(data, ours, peer, check):
    graph, sparse = TensorGraph(data.graph), as_features(data.features, torch.ones(1))
    dense = torch.from_numpy(data.features.toarray())
    return Contest(
        epoch(ours, sparse, graph, data.labels),
        epoch(peer, dense, graph.edge_index, data.labels),
        check,
    )


def pgnn_epoch(name, against_gcn=False):
    from benchmarks.torch_peers import GCN, GeometricPGNN

    data = gsp.datasets.load(name)
    sizes = data.n_features, 16, data.n_classes
    ours = PGNN(*sizes, p=1.5, mu=0.1, steps=4)
    if against_gcn:  # another model, so only the shapes can agree
        return race(data, ours, GCN(*sizes), lambda a, b: agree(0)(a.shape, b.shape))
    return race(data, ours, GeometricPGNN(ours), agree(1e-4))


def lanczosnet_epoch():
    from benchmarks.torch_peers import FormedLanczosNet

    data = gsp.datasets.load("cora")
    ours = LanczosNet(data.n_features, 64, data.n_classes)
    values, vectors = ritz_pairs(TensorGraph(data.graph), 20, "converged", torch.float32)
    s = as_features(gsp.affinity(data.graph.with_self_loops()), values)
    peer = FormedLanczosNet(copy.deepcopy(ours), s, values, vectors @ torch.eye(len(values)))
    return race(data, ours, peer, agree(1e-4))


def wide_kernels():
    """What `_kernels/wide.py` is worth, against the product that serves every other width."""
    data = gsp.datasets.load("cora")
    model = LanczosNet(data.n_features, 64, data.n_classes)
    task = as_features(data.features, torch.ones(1)), TensorGraph(data.graph), data.labels
    without = mock.patch.multiple(wide, _is_wide=lambda _: False)
    peer = without(epoch)(copy.deepcopy(model), *task)
    return Contest(epoch(model, *task), without(peer), agree(1e-4))


STEPS, TORCH = "Four steps, Squirrel", "gather and scatter"
CASES = [
    Case(STEPS, TORCH, partial(against_torch, "squirrel"), 30),
    Case("Four steps, 2 M entries", TORCH, partial(against_torch, "2 M entries"), 40, 10),
    Case(STEPS, "the same, compiled", partial(against_torch, "squirrel", compiled=True)),
    Case(
        "Four steps, 2 M entries",
        "the same, compiled",
        partial(against_torch, "2 M entries", compiled=True),
    ),
    Case(f"{STEPS}, p = 1.3", "gsp at p = 1.5", general_p, 1 / 1.5),
    *(
        Case(
            f"{STEPS}, {c} channel{'s' * (c > 1)}", TORCH, partial(against_torch, "squirrel", c), 10
        )
        for c in (1, 7, 64, 200)
    ),
    Case(f"{STEPS}, float64", TORCH, partial(against_torch, "squirrel", dtype=np.float64), 10),
    Case("Four steps, 2 M entries, two threads", "one thread", two_threads, 1.6),
    Case("pGNN epoch, Cora", "pGNN on PyG", partial(pgnn_epoch, "cora"), 5),
    *(
        Case(f"pGNN epoch, {name}", peer, partial(pgnn_epoch, name, gcn), target)
        for name in ("Squirrel", "Computers", "Physics")
        for peer, gcn, target in [("pGNN on PyG", False, 15), ("GCN on PyG", True, 1)]
    ),
    Case("LanczosNet epoch, Cora", "V R̂ Vᵀ formed", lanczosnet_epoch, 20),
    Case("LanczosNet epoch, Cora", "gsp without its wide kernels", wide_kernels, 1, memory=False),
]
