"""Message passing and training epochs."""

import copy
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import torch

import gsp
from benchmarks.harness import Case, Contest, against_quickest, agree
from benchmarks.workloads import graph_named, noise
from gsp._kernels import wide
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    LanczosNet,
    PLaplacianPropagation,
    SpectralConv,
    TensorGraph,
    functional,
    positional_encoding,
)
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


def _pgnn_for(data):
    return PGNN(data.n_features, 16, data.n_classes, p=1.5, mu=0.1, steps=4)


def against_geometric(name):
    from benchmarks.torch_peers import GeometricPGNN

    data = gsp.datasets.load(name)
    ours = _pgnn_for(data)
    return race(data, ours, GeometricPGNN(ours), agree(1e-4))


def against_gcn(name):
    """A GCN is another model, so only the shapes can agree."""
    from benchmarks.torch_peers import FixedMatrix, LeanGCN

    data = gsp.datasets.load(name)
    x = as_features(data.features, torch.ones(1))
    ours = epoch(_pgnn_for(data), x, TensorGraph(data.graph), data.labels)
    matrices = FixedMatrix(data.features), FixedMatrix(gsp.affinity(data.graph.with_self_loops()))
    peers = {
        wide: epoch(LeanGCN(data.n_features, 16, data.n_classes, wide), *matrices, data.labels)
        for wide in (False, True)
    }
    contest = against_quickest(ours, peers, lambda a, b: agree(0)(a.shape, b.shape))
    return replace(contest, winner=None)


def learned_settings():
    """The gradients for p and μ come on top of that for x."""
    graph = TensorGraph(graph_named("squirrel"))
    x = torch.tensor(noise(graph, 16, np.float32)).requires_grad_()
    direction = torch.cos(x.detach())

    def side(learn):
        layer = PLaplacianPropagation(p=1.5, mu=0.1, steps=4, learn=learn)
        inputs = [x, *layer.parameters()]
        return lambda: torch.autograd.grad(layer(x, graph), inputs, direction)[0]

    return Contest(side(("p", "mu")), side(()), agree(1e-4))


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


def learned_weights(name, p=1.5):
    """The gradient for the weights comes on top of that for x."""
    graph = TensorGraph(graph_named(name))
    x = torch.tensor(noise(graph, 16, np.float32)).requires_grad_()
    direction = torch.cos(x.detach())

    def side(*weights):
        options = {"p": p, "mu": 0.1, "steps": 4, "edge_weight": next(iter(weights), None)}
        out = functional.message_passing(graph, x, **options)
        return torch.autograd.grad(out, [x, *weights], direction)[0]

    return Contest(partial(side, graph.edge_weight.float().requires_grad_()), side, agree(1e-4))


def against_chebconv(name, channels=64, order=10):
    """ChebConv has a matrix for each term. Given multiples of one, it is the same layer."""
    from torch_geometric.nn import ChebConv

    edge_index = TensorGraph(graph := graph_named(name)).edge_index
    ours = SpectralConv(channels, channels, order=order, normalization="symmetric")
    torch.nn.init.normal_(ours.coefficients)
    peer = ChebConv(channels, channels, K=order + 1)
    for linear, c in zip(peer.lins, ours.coefficients, strict=True):
        linear.weight.data = (ours.weight * c).T.contiguous()
    x = torch.tensor(noise(graph, channels, np.float32)).requires_grad_()

    def side(layer, **options):
        out = layer(x, edge_index, **options)
        return [out.detach(), torch.autograd.grad(out, [x, *layer.parameters()], x.detach())[0]]

    return Contest(partial(side, ours), partial(side, peer, lambda_max=2.0), agree(1e-4))


def molecules(count):
    """Trees of 10 to 36 nodes with two more edges, as PyTorch Geometric's ``Data``."""
    from torch_geometric.data import Data

    rng, graphs = np.random.default_rng(0), []
    for n in rng.integers(10, 37, count):
        edges = [(i, rng.integers(max(0, i - 3), i)) for i in range(1, n)] + [(0, 5), (3, n - 1)]
        arcs = TensorGraph(gsp.Graph.from_edges(edges)).edge_index
        graphs.append(Data(torch.tensor(rng.normal(size=(n, 8)), dtype=torch.float32), arcs))
    return graphs


def encodings(as_list):
    """Repeated eigenvalues leave the vectors open, but not their Rayleigh quotients."""
    from torch_geometric.transforms import AddLaplacianEigenvectorPE

    graphs, transform = molecules(500), AddLaplacianEigenvectorPE(8, is_undirected=True)

    def frequencies(tables):
        cores = [gsp.Graph.from_edge_index(each.edge_index, n_nodes=len(each.x)) for each in graphs]
        pairs = zip(cores, map(np.asarray, tables), strict=True)
        return np.array([(v * (gsp.laplacian(core) @ v)).sum(axis=0) for core, v in pairs])

    def ours():
        if as_list:
            return positional_encoding(graphs, 8)
        return [positional_encoding(each, 8) for each in graphs]

    def peer():
        return [transform(each).laplacian_eigenvector_pe for each in graphs]

    return Contest(ours, peer, lambda a, b: agree(1e-4)(frequencies(a), frequencies(b)))


def small_graphs(model):
    """An epoch on 1,200 molecules in batches of 64. A GCN is another model: only shapes agree."""
    from torch_geometric.data import Batch
    from torch_geometric.nn import GCN

    data = molecules(1200)
    cores = [gsp.Graph.from_edge_index(each.edge_index, n_nodes=len(each.x)) for each in data]
    graphs, ours, peer = list(map(TensorGraph, cores)), model(8, 64, 1), GCN(8, 64, 2, 1, 0.5)

    def forward_ours(rows):
        return ours(torch.cat([each.x for each in data[rows]]), TensorGraph.batch(graphs[rows]))

    def forward_peer(rows):
        batch = Batch.from_data_list(data[rows])
        return peer(batch.x, batch.edge_index)

    def side(forward, optimizer):
        for first in range(0, len(data), 64):
            optimizer.zero_grad()
            out = forward(slice(first, first + 64))
            out.square().mean().backward()
            optimizer.step()
        return out.shape

    pairs = (forward_ours, ours), (forward_peer, peer)
    sides = [partial(side, f, torch.optim.Adam(each.parameters(), fused=True)) for f, each in pairs]
    return Contest(*sides, agree(0))


def on_a_gpu(name, compiled, device="cuda"):
    """The harness sees only the host's memory, so the GPU's is tested in tests/torch."""
    from benchmarks.torch_peers import gather_and_scatter

    graph = TensorGraph(graph_named(name)).to(device)
    x = torch.tensor(noise(graph, 16, np.float32), device=device).requires_grad_()

    def side(function, form):
        run = forward_and_backward(partial(function, form, p=1.5, mu=0.1, steps=4), x)
        return lambda: [each[:1000].cpu() for each in run()]  # which waits for the GPU

    peer = torch.compile(gather_and_scatter) if compiled else gather_and_scatter
    return Contest(
        side(functional.message_passing, graph), side(peer, graph.edge_index), agree(1e-3)
    )


STEPS, TORCH = "Four steps, Squirrel", "gather and scatter"
LARGE = "Four steps, 2 M entries"
# Both sides then keep to the instructions of a processor without AVX-512.
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "ATEN_CPU_CAPABILITY": "avx2"}
CASES = [
    Case(STEPS, TORCH, partial(against_torch, "squirrel")),
    Case(f"{STEPS}, AVX2", TORCH, partial(against_torch, "squirrel"), environment=AVX2),
    Case(LARGE, TORCH, partial(against_torch, "2 M entries")),
    Case(STEPS, "`torch.compile`", partial(against_torch, "squirrel", compiled=True)),
    Case(LARGE, "`torch.compile`", partial(against_torch, "2 M entries", compiled=True)),
    Case(f"{STEPS}, 1 channel", TORCH, partial(against_torch, "squirrel", 1)),
    Case(f"{STEPS}, 64 channels", TORCH, partial(against_torch, "squirrel", 64)),
    Case(f"{STEPS}, float64", TORCH, partial(against_torch, "squirrel", dtype=np.float64)),
    Case(f"{STEPS}, p = 1.3", "gsp at p = 1.5", general_p),
    Case(f"{STEPS}, learning p and μ", "gsp with both fixed", learned_settings),
    Case(f"{STEPS}, learned weights", "gsp with fixed ones", partial(learned_weights, "squirrel")),
    Case(
        f"{LARGE}, learned weights", "gsp with fixed ones", partial(learned_weights, "2 M entries")
    ),
    *(
        Case(
            f"{title}, learned weights, p = 2",
            "gsp with fixed ones",
            partial(learned_weights, name, 2),
        )
        for title, name in [(STEPS, "squirrel"), (LARGE, "2 M entries")]
    ),
    Case(f"{LARGE}, two threads", "gsp on one", two_threads),
    *(
        Case(f"pGNN epoch, {name}", peer, partial(build, name))
        for name in ("Cora", "Squirrel", "Computers")
        for peer, build in [("a lean GCN", against_gcn), ("pGNN on PyG", against_geometric)]
    ),
    Case("LanczosNet epoch, Cora", "V R̂ Vᵀ formed", lanczosnet_epoch),
    Case("LanczosNet epoch, Cora", "gsp without its wide kernels", wide_kernels, memory=False),
    *(
        Case(
            f"SpectralConv of order 10, {name}", "ChebConv", partial(against_chebconv, name.lower())
        )
        for name in ("Cora", "Squirrel")
    ),
    *(
        Case(f"{model.__name__} epoch, small graphs", "PyG's GCN", partial(small_graphs, model))
        for model in (LanczosNet, AdaLanczosNet)
    ),
    Case("Positional encodings, one molecule at a time", "PyG", partial(encodings, False)),
    Case("Positional encodings, a list of molecules", "PyG", partial(encodings, True)),
]
if torch.cuda.is_available():
    CASES += [
        Case(f"{title}, on the GPU", peer, partial(on_a_gpu, name, peer != TORCH), memory=False)
        for title, name in [(STEPS, "squirrel"), (LARGE, "2 M entries")]
        for peer in (TORCH, "`torch.compile`")
    ]
