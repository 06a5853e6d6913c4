import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data, InMemoryDataset

import gsp
from gsp.torch import TensorGraph, positional_encoding
from tests.support import GRAPHS, assert_close, path, random_graph


def as_data(graph, **attributes):
    return Data(edge_index=TensorGraph(graph).edge_index, num_nodes=graph.n_nodes, **attributes)


@pytest.mark.parametrize("n", [12, 80])
def test_the_columns_are_the_lowest_eigenvectors_after_the_first(n):
    graph = random_graph(n, density=0.5, loops=True)
    _, vectors = np.linalg.eigh(gsp.laplacian(graph).toarray())
    found = positional_encoding(as_data(graph, edge_attr=TensorGraph(graph).edge_weight), 3)
    assert_close(abs(vectors[:, 1:4].T @ found.numpy()), np.eye(3), 1e-6)
    assert (found.amax(0) >= -found.amin(0)).all()


def test_a_molecule_has_one_encoding_alone_in_a_list_and_in_a_batch():
    """Even a ring, each of whose eigenvalues has a whole plane of vectors."""
    parts = gsp.Graph(GRAPHS["disconnected"].adjacency.sign())
    graphs = [gsp.graphs.ring(6), path(2), parts, gsp.Graph(np.zeros((1, 1))), path(70)]
    molecules, expected = list(map(as_data, graphs)), [positional_encoding(g, 4) for g in graphs]
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(molecules)
    for several in (molecules, dataset):
        torch.testing.assert_close(positional_encoding(several, 4), expected, rtol=0, atol=0)
    assert torch.equal(positional_encoding(Batch.from_data_list(molecules), 4), torch.cat(expected))


@pytest.mark.parametrize(
    ("arcs", "message"),
    [([[0, 1], [1, 2]], "both directions"), ([[0, 3], [3, 0]], "out of range")],
)
def test_a_bad_molecule_is_refused_with_the_cause(arcs, message):
    with pytest.raises(ValueError, match=message):
        positional_encoding(Data(edge_index=torch.tensor(arcs), num_nodes=3), 2)
