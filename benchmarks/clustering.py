"""Clusters against METIS, and labels against graphlearning.

`CASES` time them. ``python -m benchmarks.clustering [cuts] [labels]`` prints their quality.
"""

import sys
from functools import partial

import numpy as np

import gsp
from benchmarks.harness import Case, Contest
from benchmarks.workloads import FAMILIES, plane, renewed

K = 10
DRAWS = 20
LABELS_A_CLASS = (1, 2, 5, 10, 20)
RESOLUTION = 10_000  # METIS takes integers, and this stands for the largest weight


def normalised_cut(graph, labels):
    edges = graph.adjacency.tocoo()
    crossing = labels[edges.row] != labels[edges.col]
    volumes = np.bincount(labels, graph.degrees)
    return np.sum(edges.data[crossing] / volumes[labels[edges.row[crossing]]])


def metis(graph, k, by_volume=True):
    """METIS's parts of equal volume, or of equal size, for a graph without self-loops."""
    import pymetis

    weights = graph.adjacency.copy()
    weights.data = np.ceil(RESOLUTION * weights.data / weights.data.max())
    volumes = np.ceil(weights.sum(axis=1) / 100).astype(int) if by_volume else None
    pattern = pymetis.CSRAdjacency(weights.indptr, weights.indices)
    parts = pymetis.part_graph(k, pattern, eweights=weights.data.astype(int), vweights=volumes)
    return np.array(parts.vertex_part)


def digits():
    """scikit-learn's 1,797 images, each joined to its ten nearest, and their classes."""
    from sklearn.datasets import load_digits

    images, classes = load_digits(return_X_y=True)
    return gsp.Graph.from_points(images, k=10), classes


def cora():
    """The largest component, and its classes."""
    data = gsp.datasets.load("cora")
    graph = data.graph.largest_component()
    return gsp.Graph(graph.adjacency), data.labels[list(graph.nodes)]


def draw(classes, count, rng):
    """The rows of so many nodes of each class."""
    members = (np.flatnonzero(classes == c) for c in np.unique(classes))
    return np.concatenate([rng.choice(rows, count, replace=False) for rows in members])


def ours(graph, classes, rows, method="poisson", shares=False):
    known = dict(zip(rows.tolist(), classes[rows].tolist(), strict=True))
    counts = dict(enumerate(np.bincount(classes))) if shares else None
    return gsp.propagate_labels(graph, known, method=method, shares=counts)


def graphlearning(graph, classes, rows, shares=False):
    import graphlearning as gl
    import scipy.sparse as sp

    priors = np.bincount(classes) / len(classes) if shares else None
    model = gl.ssl.poisson(sp.csr_matrix(graph.adjacency), class_priors=priors)
    return model.fit_predict(rows, classes[rows])


def accuracy(predicted, classes, rows):
    """The percentage that is right, of the nodes without a label."""
    return 100 * np.delete(predicted == classes, rows).mean()


def clusters():
    graph = plane(20_000)

    def check(mine, theirs):
        if not normalised_cut(graph, mine) <= normalised_cut(graph, theirs):
            raise AssertionError("METIS has the lower normalised cut.")

    return Contest(lambda: gsp.cluster(renewed(graph), K), partial(metis, graph, K), check)


def bisection():
    graph = gsp.Graph(plane(20_000).largest_component().adjacency)

    def conductance(labels):
        edges = graph.adjacency.tocoo()
        cut = edges.data[labels[edges.row] != labels[edges.col]].sum() / 2
        return cut / np.bincount(labels, graph.degrees).min()

    def check(mine, theirs):
        if not conductance(mine.mask.astype(int)) <= conductance(theirs):
            raise AssertionError("METIS has the lower conductance.")

    return Contest(lambda: gsp.cheeger_cut(renewed(graph)), partial(metis, graph, 2), check)


def labels(data):
    graph, classes = data()
    rows = draw(classes, 1, np.random.default_rng(0))

    def check(mine, theirs):
        if not accuracy(mine, theirs, rows) >= 99:
            raise AssertionError("The classes differ at more than 1 % of the nodes.")

    sides = (partial(side, graph, classes, rows) for side in (ours, graphlearning))
    return Contest(*sides, check)


CASES = [
    Case("A Cheeger cut, 2-D of 20,000", "METIS, which cuts more", bisection),
    Case("10 refined clusters, 2-D of 20,000", "METIS, which cuts more", clusters),
    *(
        Case(
            f"Poisson learning, {name}",
            "graphlearning",
            partial(labels, data),
            needs=("graphlearning",),
        )
        for name, data in [("Cora", cora), ("digits", digits)]
    ),
]


def print_cuts():
    print("| Graph | `refine=False` | `cluster` | METIS | Smallest cluster |")
    print("|---|--:|--:|--:|--:|")
    public = {
        name: lambda name=name: gsp.datasets.load(name).graph
        for name in ("airfoil", "minnesota", "cora")
    }
    for name, build in (FAMILIES | public).items():
        graph = build().largest_component()
        plain, refined = (gsp.cluster(graph, K, refine=refine) for refine in (False, True))
        peer = min(normalised_cut(graph, metis(graph, K, flag)) for flag in (True, False))
        cuts = normalised_cut(graph, plain), normalised_cut(graph, refined), peer
        cells = " | ".join(f"{cut:#.3g}" for cut in cuts)
        print(f"| {name} | {cells} | {np.bincount(refined).min():,} |", flush=True)


def print_accuracies():
    methods = {
        "Default": partial(ours, method="auto"),
        "Harmonic": partial(ours, method="harmonic"),
        "Poisson": ours,
        "graphlearning": graphlearning,
        "Default, with shares": partial(ours, method="auto", shares=True),
        "graphlearning, with shares": partial(graphlearning, shares=True),
    }
    print(f"| Labels a class | | {' | '.join(map(str, LABELS_A_CLASS))} |")
    print("|---|---|" + "--:|" * len(LABELS_A_CLASS))
    for name, data in [("Cora", cora), ("Digits", digits)]:
        graph, classes = data()
        rng = np.random.default_rng(2026)
        draws = [[draw(classes, count, rng) for _ in range(DRAWS)] for count in LABELS_A_CLASS]
        for title, method in methods.items():
            scores = [
                [accuracy(method(graph, classes, rows), classes, rows) for rows in of_one_count]
                for of_one_count in draws
            ]
            cells = " | ".join(f"{mean:.1f}" for mean in np.mean(scores, axis=1))
            print(f"| {name} | {title} | {cells} |", flush=True)


if __name__ == "__main__":
    tables = {"cuts": print_cuts, "labels": print_accuracies}
    for table in sys.argv[1:] or tables:
        tables[table]()
