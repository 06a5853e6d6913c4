"""Training in batches of nodes, as a model sees it."""

import numpy as np
import pytest
import torch
from torch import nn

import gsp
from gsp.datasets import NodeDataset, split
from gsp.torch import fit
from tests.support import assert_close


class Watching(nn.Linear):
    """Its one feature is the number of the node, and it keeps what it is trained on."""

    def __init__(self):
        super().__init__(1, 2)
        self.seen = []

    def forward(self, x, graph):
        if self.training:
            self.seen.append((x[:, 0].long().numpy(), graph.graph))
        return super().forward(x)


@pytest.mark.slow
def test_a_batch_gets_an_induced_subgraph_with_the_degrees_of_the_whole(rng):
    n = 9000
    edges = np.unique(np.sort(rng.integers(n, size=(4 * n, 2))), axis=0)
    graph = gsp.Graph.from_edges(edges, rng.uniform(1, 2, len(edges)), nodes=range(n))
    data = NodeDataset(graph, np.arange(n), np.arange(n) % 2)
    parts = split(data, "random", train=0.5)
    torch.manual_seed(0)
    with pytest.warns(UserWarning, match="Feature 0 only numbers the rows"):
        fit(model := Watching(), data, parts, batch_size=1500, epochs=1)

    centres = np.concatenate([rows[:1500] for rows, _ in model.seen])
    assert sorted(centres) == np.flatnonzero(parts.train).tolist()
    for rows, subgraph in model.seen:
        assert len(set(rows)) == len(rows) == 4 * 1500
        assert_close(subgraph.degrees, graph.degrees[rows])
        difference = (subgraph.adjacency - graph.adjacency[rows][:, rows]).tocoo()
        assert (difference.row == difference.col).all()  # the cut edges, as self-loops
