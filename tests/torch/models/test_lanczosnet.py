import io
import pickle
import warnings

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.linalg import matrix_power
from torch.func import functional_call

import gsp
from gsp.torch import AdaLanczosNet, LanczosConv, LanczosNet, TensorGraph
from tests.support import GRAPHS, assert_close, path, public_dataset, random_graph

SCALES = {"short_scales": (0, 1, 3), "long_scales": (2, 5), "n_ritz": 4}
MODELS = {
    "converged": lambda **options: LanczosNet(3, 4, 2, **SCALES | options),
    "one run": lambda **options: LanczosNet(3, 4, 2, ritz="lanczos", **SCALES | options),
    "adaptive": lambda **options: AdaLanczosNet(3, 4, 2, kernel_channels=5, **SCALES | options),
}
models = pytest.mark.parametrize("name", MODELS)

pytestmark = pytest.mark.filterwarnings("ignore:ritz='lanczos'")


def build(name, **options):
    torch.manual_seed(0)
    return MODELS[name](**options).double().eval().requires_grad_(False)


def features(graph, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=(graph.n_nodes, 3)))


def normalised(w):
    w = w + np.eye(len(w))
    return w / np.sqrt(np.outer(w.sum(1), w.sum(1)))


def components(w):
    return [sorted(nodes) for nodes in nx.connected_components(nx.from_numpy_array(w))]


def algorithm1(s, x, k):
    """Q and T, as the paper writes it, and padded with zeros."""
    q, t = np.zeros((len(x), k + 1)), np.zeros((k + 1, k + 1))
    q[:, 0] = x / np.linalg.norm(x)
    for j in range(k):
        z = s @ q[:, j]
        t[j, j] = q[:, j] @ z
        z = z - t[j, j] * q[:, j] - t[j, j - 1] * q[:, j - 1] * (j > 0)
        if (beta := np.linalg.norm(z)) < 1e-8:
            break
        t[j, j + 1] = t[j + 1, j] = beta
        q[:, j + 1] = z / beta
    return q[:, :k], t[:k, :k]


def mlp(module, x):
    return module(torch.tensor(x)).numpy()


def long_range(name, layer, s):
    """The n × n matrix of each long scale, for one component."""
    if name == "adaptive":
        q, t = algorithm1(s, np.ones(len(s)), 4)
        u = np.linalg.eigh(s).eigenvectors[:, -1]
        exact = np.array([matrix_power(s, 2), matrix_power(s, 5)]) - np.outer(u, u)
        if not list(layer.filter.parameters()):
            return exact
        g = mlp(layer.filter, np.ravel([matrix_power(t, 2), matrix_power(t, 5)])).reshape(2, 4, 4)
        return exact + 0.04 * q @ (g + g.mT) / 2 @ q.T
    if name == "converged":
        r, v = (part[..., -4:] for part in np.linalg.eigh(s))
    else:
        q, t = algorithm1(s, np.random.default_rng(0).standard_normal(len(s)), 4)
        r, b = np.linalg.eigh(t[: q.any(0).sum(), : q.any(0).sum()])
        v = q[:, : len(r)] @ b
    return [v @ np.diag(gain) @ v.T for gain in mlp(layer.filter, r[:, None] ** [2, 5]).T]


def transcription(name, model, x, graph, types=None):
    """Algorithm 2, with every matrix formed."""
    w, y = graph.adjacency.toarray(), x.numpy()
    typed = [normalised(w * (types == b)) for b in (0, 1) if types is not None]
    if name == "adaptive":
        f = model.kernel(x).numpy()
        squares = ((f[:, None] - f[None]) ** 2).sum(2)
        for nodes in components(w):
            block = np.ix_(nodes, nodes)
            if squares[block].any():
                w[block] *= np.exp(-squares[block] / (1 + squares[block][w[block] > 0].mean()))
    s = normalised(w)
    for depth, layer in enumerate(model.layers):
        y, long = np.maximum(y, 0) if depth else y, np.zeros((2, *s.shape))
        for nodes in components(w):
            long[:, *np.ix_(nodes, nodes)] = long_range(name, layer, s[np.ix_(nodes, nodes)])
        z = np.hstack([m @ y for m in [*(matrix_power(s, t) for t in (0, 1, 3)), *long, *typed]])
        y = z @ layer.weight.flatten(0, 1).numpy() + layer.bias.numpy()
    return y


@models
@pytest.mark.parametrize("key", ["weighted", "loops", "disconnected"])
@pytest.mark.parametrize("learn_filters", [True, False])
def test_each_model_equals_a_dense_transcription(name, key, learn_filters):
    graph, model = GRAPHS[key], build(name, learn_filters=learn_filters)
    x = features(graph)
    assert_close(model(x, graph), transcription(name, model, x, graph), 1e-9)
    assert_close(model(sp.csr_array(x), graph), model(x, graph))


@models
def test_edge_types_add_a_term_each(name):
    graph, model = GRAPHS["weighted"], build(name, n_edge_types=2)
    x, types = features(graph), np.add.outer(np.arange(12), np.arange(12)) % 2
    result = model(x, graph, edge_type=torch.tensor(types[graph.adjacency.nonzero()]))
    assert_close(result, transcription(name, model, x, graph, types), 1e-9)


@pytest.mark.slow
def test_a_large_component_gets_converged_pairs(rng):
    graph = gsp.Graph.from_edges(np.vstack([rng.integers(500, size=(2000, 2)), [[500, 501]]]))
    model, x = build("converged"), features(graph)
    assert_close(model(x, graph), transcription("converged", model, x, graph), 1e-7)


@models
@pytest.mark.slow
def test_gradients_for_inputs_and_parameters(name):
    graph, model = TensorGraph.batch([GRAPHS["loops"], GRAPHS["disconnected"]]), build(name)
    names, weights = zip(*model.named_parameters(), strict=True)

    def output(x, *weights):
        return functional_call(model, dict(zip(names, weights, strict=True)), (x, graph))

    inputs = [t.clone().requires_grad_() for t in (features(graph), *weights)]
    assert torch.autograd.gradcheck(output, inputs, fast_mode=True)
    fused = torch.autograd.grad(output(*inputs).square().sum(), inputs)
    plain = torch.func.grad(lambda inputs: output(*inputs).square().sum())(inputs)
    torch.testing.assert_close(list(fused), plain, rtol=1e-9, atol=1e-12)
    assert all(gradient.any() for gradient in fused)


@pytest.mark.parametrize("kind", [LanczosNet, AdaLanczosNet])
@pytest.mark.parametrize("key", ["loops", "disconnected"])
@pytest.mark.parametrize("hidden", [64, 128])
@pytest.mark.slow
def test_wide_and_narrow_layers_on_sparse_features_equal_plain_torch(kind, key, hidden, rng):
    torch.manual_seed(0)
    graph, model = GRAPHS[key], kind(6, hidden, 2, **SCALES).double().eval()
    x = sp.csr_array(rng.normal(size=(graph.n_nodes, 6)))
    x.data[::3] = 0  # stored zeros, as dropout leaves them
    dense, weights = torch.tensor(x.toarray()), dict(model.named_parameters())

    # The plain form goes first, so that the kernels meet what it has kept with the graph.
    plain = torch.func.grad(lambda w: functional_call(model, w, (dense, graph)).square().sum())
    expected = list(plain(weights).values())
    output = model(x, graph)
    fused = torch.autograd.grad(output.square().sum(), list(weights.values()))
    torch.testing.assert_close(list(fused), expected, rtol=1e-9, atol=1e-11)
    name = "converged" if kind is LanczosNet else "adaptive"
    with torch.no_grad():
        assert_close(
            output.detach(), transcription(name, model.requires_grad_(False), dense, graph), 1e-9
        )


@models
@pytest.mark.filterwarnings("ignore:Sparse")
def test_sparse_features_get_their_gradient(name):
    graph, model = GRAPHS["weighted"], build(name)
    dense = features(graph).relu()
    sparse = dense.to_sparse_csr()
    for x in (dense, sparse):
        model(x.requires_grad_(), graph).square().sum().backward()
    assert_close(sparse.grad.to_dense()[dense > 0], dense.grad[dense > 0], 1e-9)


@models
def test_changed_edge_types_are_noticed(name):
    graph, model = TensorGraph(GRAPHS["weighted"]), build(name, n_edge_types=2)
    x, types = features(graph), graph.edge_index.sum(0) % 2
    before = model(x, graph, edge_type=types)
    after = model(x, graph, edge_type=types.zero_())
    assert torch.equal(after, model(x, TensorGraph(graph.graph), edge_type=types))
    assert not torch.allclose(before, after)


@models
def test_training_can_follow_inference_mode(name):
    graph, model = path(7), build(name).requires_grad_()
    with torch.inference_mode():
        expected = model(features(graph), graph)
    output = model(features(graph), graph)
    output.sum().backward()
    assert_close(output.detach(), expected)
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_only_the_adaptive_model_differentiates_edge_weights():
    graph = TensorGraph(GRAPHS["weighted"])
    x, (i, j) = features(graph), graph.edge_index
    root = torch.linspace(1, 2, 12, dtype=torch.float64).requires_grad_()
    model = build("adaptive")
    assert torch.autograd.gradcheck(lambda r: model(x, graph, r[i] * r[j]), root, fast_mode=True)
    with pytest.raises(ValueError, match="Ritz pairs have none"):
        build("converged")(x, graph, root[i] * root[j])


@models
def test_a_graphs_output_does_not_depend_on_its_batch(name):
    graphs, model = [path(2), GRAPHS["star"], path(1), random_graph(15), path(3)], build(name)
    xs = [features(graph, seed) for seed, graph in enumerate(graphs)]
    together = model(torch.cat(xs), TensorGraph.batch(graphs))
    assert_close(together, torch.cat([model(*pair) for pair in zip(xs, graphs, strict=True)]), 1e-9)


def test_a_fixed_filter_gives_the_same_answer_alone_and_beside_a_star():
    """On one edge, L = 2(I - S) and λ_max = 2, so 2L/λ_max - I is I - 2S."""
    layer = LanczosConv(1, 1, short_scales=[0], long_scales=[1], learn_filters=False)
    layer.requires_grad_(False).weight.copy_(torch.tensor([1.0, -2.0]).reshape(2, 1, 1))
    x = torch.eye(8)[:, :1]
    assert_close(layer(x[:2], path(2)), [[0], [-1]], 1e-6)
    assert_close(layer(x, TensorGraph.batch([path(2), GRAPHS["star"]]))[:2], [[0], [-1]], 1e-6)


@pytest.mark.parametrize("n", [0, 1, 3])
def test_with_more_pairs_than_nodes_long_scales_are_exact(n):
    options = {"n_ritz": 8, "learn_filters": False}
    long = LanczosConv(3, 2, short_scales=(), long_scales=(0, 4), **options).double()
    short = LanczosConv(3, 2, short_scales=(0, 4), long_scales=(), **options).double()
    short.load_state_dict(long.state_dict())
    x = features(path(n))
    assert_close(long(x, path(n)).detach(), short(x, path(n)).detach())
    assert build("adaptive")(x, path(n)).shape == (n, 2)


@pytest.mark.parametrize("name", ["converged", "adaptive"])
def test_the_order_of_the_nodes_does_not_matter(name, rng):
    graph, model, order = random_graph(15), build(name), rng.permutation(15)
    x, shuffled = features(graph), gsp.Graph(graph.adjacency[order][:, order])
    assert_close(model(x[order], shuffled), model(x, graph)[order], 1e-9)


def test_symmetric_molecules_in_float32_keep_their_output_and_finite_gradients():
    ring, model = gsp.Graph.from_networkx(nx.cycle_graph(6)), build("adaptive").float()
    for x in (torch.ones(6, 3), features(ring).float()[[0, 1, 2, 3, 2, 1]]):
        batched = model(torch.cat([torch.ones(3, 3), x]), TensorGraph.batch([path(3), ring]))
        assert_close(batched[3:], model(x, ring), 1e-5)
        model(x.requires_grad_(), ring).sum().backward()
        assert x.grad.isfinite().all()


def test_ritz_pairs_are_found_once_per_graph():
    """With ritz="lanczos", each search for the pairs of these graphs gives one warning."""
    a, b = TensorGraph(path(5)), TensorGraph(path(7))
    model, edge_index = LanczosNet(3, 4, 2, ritz="lanczos", **SCALES), b.edge_index

    def searches(graph, n_nodes):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model(torch.ones(n_nodes, 3), graph)
        return len(caught)

    assert searches(TensorGraph.batch([a, b]), 12) == 1
    for graph in [a, b, TensorGraph.batch([b, a, a]), pickle.loads(pickle.dumps(b))]:
        assert searches(graph, graph.n_nodes) == 0
    assert [searches(edge_index, 7) for _ in range(2)] == [1, 0]


def test_the_pairs_that_a_batch_hands_back_hold_in_another_batch_and_in_a_pickle():
    a, b, model = TensorGraph(path(3)), TensorGraph(path(5)), build("converged")
    batch = TensorGraph.batch([a, b])
    model(features(batch), batch)
    for graph in [TensorGraph.batch([b, a, a]), pickle.loads(pickle.dumps(b))]:
        assert_close(
            model(features(graph), graph),
            transcription("converged", model, features(graph), graph.graph),
        )


def test_a_long_scale_of_zero_has_a_flat_response():
    layer = LanczosConv(1, 1, long_scales=[0, 3], learn_filters=False)
    assert_close(layer.response()[0]([0, 0.5, 1.5]), np.ones(3))


def test_the_learned_response_filters_as_the_layer_does():
    graph, layer = (
        GRAPHS["weighted"],
        LanczosConv(1, 1, short_scales=(), long_scales=(2, 7), n_ritz=5),
    )
    x = features(graph)[:, :1].numpy()
    spectrum = gsp.eigenpairs(graph.with_self_loops(), 5, normalization="symmetric")
    responses, weights = layer.double().response(), layer.weight.flatten().tolist()
    expected = sum(
        w * spectrum.filter(x, responses[t]) for w, t in zip(weights, (2, 7), strict=True)
    )
    assert_close(layer(x, graph).detach(), expected, 1e-9)
    before = responses[2]([0.1, 0.5])
    layer.reset_parameters()
    assert_close(responses[2]([0.1, 0.5]), before, 0)


def test_node_embeddings_can_replace_the_kernel():
    graph, model = GRAPHS["weighted"], build("adaptive", n_nodes=12)
    x = features(graph)
    assert_close(model(x, graph), transcription("adaptive", model, x, graph), 1e-9)
    model.requires_grad_()(x, graph).square().sum().backward()
    assert model.kernel.weight.grad.any()
    with pytest.raises(ValueError, match="n_nodes=12"):
        model(x[:3], path(3))


@models
def test_a_saved_model_reloads_to_the_same_predictions(name):
    graph, model, other = GRAPHS["weighted"], build(name), build(name)
    x = features(graph)
    other.reset_parameters()
    assert not any(
        torch.equal(a, b)
        for a, b in zip(model.parameters(), other.parameters(), strict=True)
        if a.any()
    )
    torch.save(model.state_dict(), file := io.BytesIO())
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert torch.equal(other(x, graph), model(x, graph))
    assert not torch.equal(other.train()(x, graph), model(x, graph))


def test_the_stored_names_and_shapes_are_fixed():
    def layout(model):
        return {key: tuple(value.shape) for key, value in model.state_dict().items()}

    def layer(size):
        shapes = {
            "weight": (5, 3, 2),
            "bias": (2,),
            "filter.0.weight": (128, size),
            "filter.0.bias": (128,),
        }
        shapes |= {"filter.2.weight": (size, 128), "filter.2.bias": (size,)}
        return {f"layers.0.{key}": shape for key, shape in shapes.items()}

    kernel = {
        "least_bandwidth": (),
        "exact_long_scales": (),
        "kernel.hidden.weight": (5, 3),
        "kernel.hidden.bias": (5,),
        "kernel.output.weight": (5, 5),
    }
    assert layout(build("converged", n_layers=1)) == layer(2)
    assert layout(build("adaptive", n_layers=1)) == layer(32) | kernel


@models
@pytest.mark.slow
def test_no_n_by_n_matrix_is_formed(name):
    n = 100_000  # such a matrix would take 80 GB
    graph = gsp.Graph.from_edges([(0, i) for i in range(1, 50)], nodes=range(n))
    if name == "one run":  # which works through the components one by one
        graph = path(n)
    assert build(name, learn_filters=False)(features(graph), graph).isfinite().all()


@pytest.mark.parametrize(
    ("options", "edge_type", "message"),
    [
        ({"n_edge_types": 2}, None, "must be given"),
        ({}, [0, 0], "must not be given"),
        ({"n_edge_types": 2}, [0], r"shape \(2,\)"),
        ({"n_edge_types": 2}, [2, 2], "from 0 to 1"),
        ({"n_edge_types": 2}, [0, 1], "both directions"),
        ({"short_scales": (), "long_scales": ()}, None, "at least one scale"),
        ({"short_scales": (1, 1)}, None, "repeat"),
        ({"long_scales": (-1,)}, None, "at least 0"),
        ({"n_ritz": 0}, None, "n_ritz must be at least 1"),
    ],
)
@pytest.mark.parametrize("name", ["converged", "adaptive"])
def test_bad_input_is_refused_with_its_cause(name, options, edge_type, message):
    with pytest.raises(ValueError, match=message):
        build(name, **options)(
            features(path(2)), path(2), edge_type=edge_type and torch.tensor(edge_type)
        )


@pytest.mark.slow
def test_the_kernel_learns_to_weaken_false_edges():
    from benchmarks.noisy_edges import SCALES, one_run

    figures = one_run(public_dataset("cora"), 0, SCALES["Short alone"], epochs=60)
    assert figures["Learned"][0] < 0.6
    assert figures["Untrained"][0] > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_the_lanczos_kernels_give_the_plain_forms_value_and_gradient_through_breakdowns(seed):
    """The components are a lone node, a star, a ring and a random graph, shuffled together."""
    parts = [nx.empty_graph(1), nx.star_graph(4), nx.cycle_graph(5), nx.gnm_random_graph(12, 20, 1)]
    order = np.random.default_rng(seed).permutation(23)
    graph = gsp.Graph(nx.to_numpy_array(nx.disjoint_union_all(parts))[order][:, order])
    torch.manual_seed(seed)
    model = AdaLanczosNet(3, 4, 2, n_ritz=6, n_nodes=23).double().eval()
    for layer in model.layers:  # so that the Lanczos part dominates
        layer.filter.scale = 100
    x, weights = torch.randn(23, 3, dtype=torch.float64), dict(model.named_parameters())
    if seed % 2:  # a flat kernel keeps the symmetries, and so the early breakdowns
        torch.nn.init.zeros_(model.kernel.weight)

    def loss(weights):
        return torch.func.functional_call(model, weights, (x, graph)).sin().sum()

    expected, value = torch.func.grad_and_value(loss)(weights)  # which takes the plain form
    torch.testing.assert_close(loss(weights), value)
    found = torch.autograd.grad(loss(weights), list(weights.values()))
    torch.testing.assert_close(found, tuple(expected.values()))
