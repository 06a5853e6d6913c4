"""One value of each public kind that the core returns, and a question for each to answer."""

import numpy as np

import gsp

X = np.array([0.3, -1.0, 0.8, 2.0, 0.1, -0.4])
FREQUENCIES = np.linspace(0, 2, 9)


def _graph():
    edges = [("a", "b"), ("b", "c"), ("a", "c"), ("c", "d"), ("d", "e"), ("e", "f"), ("d", "f")]
    named = gsp.Graph.from_edges(edges, [1, 2, 3, 0.5, 1, 2, 1])
    return gsp.Graph(named.adjacency, nodes=named.nodes, coords=np.arange(12.0).reshape(6, 2))


def values():
    graph, karate, filters = _graph(), gsp.datasets.load("karate"), gsp.filters
    molecules = [gsp.graphs.path(2), gsp.graphs.ring(3)]
    return {
        "Graph": graph,
        "Spectrum": gsp.eigenpairs(graph, 3, normalization="random_walk"),
        "Lanczos": gsp.lanczos(gsp.affinity(graph), X, 3),
        "Density": gsp.spectral_density(graph),
        "Solution": gsp.denoise(graph, X, p=1.5, mu=1),
        "MessageWeights": gsp.message_weights(graph, X, p=1.5, mu=0.1),
        "Regimes": gsp.filter_regimes(graph, X, p=1.5, mu=0.1),
        "Verification": gsp.verify_proposition1(graph, X, p=1.5, mu=0.1),
        "PSpectrum": gsp.p_eigenpairs(graph, 2, p=1.5),
        "Cut": gsp.cheeger_cut(graph),
        "NodeDataset": karate,
        "Split": gsp.datasets.split(karate, "random"),
        "GraphDataset": gsp.datasets.GraphDataset(
            molecules, [np.eye(2), np.ones((3, 2))], [[1.0], [2.0]]
        ),
        "responses": [
            filters.heat(2),
            filters.pagerank(0.5),
            filters.polynomial([1, 0, -2]),
            filters.lowpass(1),
            filters.highpass(1),
            filters.bandpass(0.5, 1),
            filters.gcn(),
            filters.sgc(3),
            filters.appnp(0.2, 4),
            *filters.mexican_hat(3, bound=2),
            *filters.meyer(3, bound=2),
            *filters.itersine(3, bound=2),
        ],
    }


# What needs more than the attributes: the methods must work on a value that was stored.
USES = {
    "Graph": lambda graph: gsp.laplacian(graph) @ graph.impulse("c"),
    "Spectrum": lambda spectrum: spectrum.filter(
        dict(zip("fedcba", X, strict=True)), gsp.filters.heat(1)
    ),
    "Lanczos": lambda lanczos: lanczos.ritz().values,
    "Density": lambda density: density.cdf(FREQUENCIES),
    "MessageWeights": lambda weights: gsp.aggregation_entropy(_graph(), weights),
    "PSpectrum": lambda spectrum: gsp.p_convolution(spectrum, X, gsp.filters.heat(1)),
    "responses": lambda responses: [response(FREQUENCIES) for response in responses],
}


def contents(value):
    """The public attributes of a value, all the way down, as what JSON holds."""
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "toarray"):
        return value.toarray().tolist()
    if hasattr(value, "itertuples"):
        return value.to_numpy().tolist()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, dict):
        return {str(key): contents(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [contents(item) for item in value]
    if callable(value):
        return repr(value)
    attributes = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    return {name: contents(item) for name, item in attributes.items() if not callable(item)}
