"""Graphs from points and from files.

`CASES` time them. ``python -m benchmarks.building`` prints the approximate search's recall.
"""

import time

import numpy as np
from scipy.spatial import cKDTree

import gsp
from benchmarks.harness import Case, Contest
from benchmarks.workloads import blobs

K = 10
RECALL = 0.95


def recall(graph, neighbours):
    """The share of each point's K nearest others that are its neighbours in the graph."""
    rows = np.repeat(np.arange(len(neighbours)), K)
    return np.mean(graph.adjacency[rows, neighbours[:, 1:].ravel()] > 0)


def _has_every_neighbour(graph, neighbours):
    if not recall(graph, neighbours) > 0.9999:  # faiss works in float32
        raise AssertionError("The graph lacks some of the peer's neighbours.")


def by_tree(points):
    return cKDTree(points).query(points, K + 1)[1]


def by_faiss(points):
    import faiss

    points = points.astype(np.float32)
    index = faiss.IndexFlatL2(points.shape[1])
    index.add(points)
    return index.search(points, K + 1)[1]


def searching(points, peer):
    """The peer only finds the neighbours. gsp also weighs them, and builds the graph."""
    return Contest(
        lambda: gsp.Graph.from_points(points, k=K), lambda: peer(points), _has_every_neighbour
    )


CASES = [
    Case(
        "Neighbours of 100,000 points, 3-D",
        "cKDTree",
        lambda: searching(np.random.default_rng(0).random((100_000, 3)), by_tree),
    ),
    Case(
        "Neighbours of 20,000 points, 12-D",
        "faiss, exact",
        lambda: searching(blobs(20_000), by_faiss),
        needs=("faiss",),
    ),
]


def print_recall():
    print("| Points | Dimensions | Recall | Time, over the exact search's |")
    print("|--:|--:|--:|--:|")
    for n, dimensions in [(100_000, 12), (100_000, 50)]:
        points = blobs(n, dimensions)
        seconds = {}
        for wanted in (1, RECALL):
            gsp.Graph.from_points(points[:10_000], k=K, recall=wanted)  # loads the kernels
            start = time.perf_counter()
            graph = gsp.Graph.from_points(points, k=K, recall=wanted)
            seconds[wanted] = time.perf_counter() - start
        share, ratio = recall(graph, by_faiss(points)), seconds[RECALL] / seconds[1]
        print(f"| {n:,} | {dimensions} | {100 * share:.1f} % | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    print_recall()
