"""How often `p_eigenpairs` finds the second pair, on seeded graphs of ten kinds.

``python -m benchmarks.second_pair [first seed] [count]`` prints a row for each kind. A pair counts
as found if no warning came, and its equations hold when they are checked with the public calculus.
"""

import sys
import time
import warnings
from collections import defaultdict

import networkx as nx
import numpy as np

import gsp

EXPONENTS = (1.1, 1.2, 1.3, 1.5, 1.8, 2.5, 3, 4)
NORMALIZATIONS = ("symmetric", "none", "random_walk")
TOLERANCE = 1e-8


def from_networkx(make):
    return lambda n, rng: gsp.Graph.from_networkx(make(n, seed=int(rng.integers(2**31))))


def weighted(n, rng):
    """A random graph whose weights span three decades."""
    edges = rng.integers(n, size=(3 * n, 2))
    return gsp.Graph.from_edges(edges, 10 ** rng.uniform(-3, 0, 3 * n), symmetrize="max")


KINDS = {
    "Grid": lambda n, rng: gsp.graphs.grid(rows := int(rng.integers(2, 11)), n // rows),
    "Sensors": lambda n, rng: gsp.graphs.sensor(n, rng=rng),
    "Points in 5-D": lambda n, rng: gsp.Graph.from_points(rng.normal(size=(n, 5)), k=6),
    "Blocks": lambda n, rng: gsp.graphs.block_model(
        [n // 3] * 3, p_in=18 / max(n, 20), p_out=1 / n, rng=rng
    ),
    "Tree": from_networkx(nx.random_labeled_tree),
    "Power law": from_networkx(lambda n, seed: nx.barabasi_albert_graph(n, 2, seed)),
    "Small world": from_networkx(lambda n, seed: nx.watts_strogatz_graph(n, 4, 0.1, seed)),
    "Regular": from_networkx(lambda n, seed: nx.random_regular_graph(4, n, seed)),
    "Random": from_networkx(lambda n, seed: nx.gnm_random_graph(n, 3 * n, seed)),
    "Weighted": weighted,
}


def draw(seed):
    """A kind, a connected graph of up to 20 to 600 nodes, an exponent and a normalization."""
    rng = np.random.default_rng(seed)
    kind = list(KINDS)[seed % len(KINDS)]
    graph = KINDS[kind](round(20 * 30 ** rng.random()), rng).largest_component()
    return kind, graph, float(rng.choice(EXPONENTS)), str(rng.choice(NORMALIZATIONS))


def phi(x, p):
    return np.sign(x) * abs(x) ** (p - 1)


def error_of(graph, spectrum):
    """The relative error of the second pair, in the nodes' balance or in the edges' law."""
    p, value = spectrum.p, spectrum.values[1]
    u, flows = spectrum.vectors[:, 1], spectrum.flows[:, 1]
    options = {"p": p, "normalization": spectrum.normalization}
    gradient = gsp.gradient(graph, u, **options)
    balance = -gsp.divergence(graph, flows, **options) / 2, value * phi(u, p)
    law = (phi(flows, p / (p - 1)), gradient) if p < 2 else (flows, phi(gradient, p))
    return max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in (balance, law))


def main(first_seed=0, count=200):
    results = defaultdict(list)
    for seed in range(first_seed, first_seed + count):
        kind, graph, p, normalization = draw(seed)
        start = time.process_time()
        with warnings.catch_warnings(record=True, action="always") as caught:
            spectrum = gsp.p_eigenpairs(graph, p=p, normalization=normalization)
        seconds = time.process_time() - start
        error = np.inf if caught else error_of(graph, spectrum)
        results[kind].append((error, seconds))
        if not error <= TOLERANCE:
            print(f"Missed seed {seed}: {graph}, p={p}, {normalization}", file=sys.stderr)

    print("| Kind | Found | Largest error | Mean seconds |\n|---|--:|--:|--:|")
    for kind, rows in results.items():
        errors, seconds = np.array(rows).T
        found = f"{np.sum(errors <= TOLERANCE)} of {len(rows)}"
        print(f"| {kind} | {found} | {errors.max():.0e} | {seconds.mean():.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
