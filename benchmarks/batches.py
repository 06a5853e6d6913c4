"""The memory of training in mini-batches, on a million nodes. Run it as a module, on Linux."""

import resource
import time

import numpy as np
import torch

import gsp
from gsp.torch import PGNN, fit

N_NODES, N_EDGES, N_CLASSES = 10**6, 5 * 10**6, 4


def large_data():
    """Random edges, four in five of them within a class, and 16 features that hint at the class."""
    rng = np.random.default_rng(0)
    labels = np.arange(N_NODES) % N_CLASSES
    tails, heads = rng.integers(N_NODES, size=(2, N_EDGES), dtype=np.int32)
    heads += (rng.random(N_EDGES) < 0.73) * (labels[tails] - labels[heads])
    graph = gsp.Graph.from_edges(np.column_stack([tails, heads]), nodes=range(N_NODES))
    features = rng.standard_normal((N_NODES, 16), np.float32)
    features[np.arange(N_NODES), labels] += 1
    return gsp.datasets.NodeDataset(graph, features, labels)


if __name__ == "__main__":
    data = large_data()
    split = gsp.datasets.split(data, "random", train=0.1, validation=0.1)
    torch.manual_seed(0)
    model = PGNN(16, 16, N_CLASSES, p=1.5, mu=0.1, steps=4)
    start = time.process_time()
    result = fit(model, data, split, batch_size=4096, epochs=2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{data.graph}: {result}, {time.process_time() - start:.0f} s, {peak:.2f} GB at the peak")
