"""PyTorch Geometric's data keeps its weights, wherever it holds them."""

import pytest
import torch
from torch_geometric.data import Data

from gsp.datasets import as_graph_dataset, as_node_dataset

ARCS = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
WEIGHTS = torch.tensor([2.0, 2.0, 5.0, 5.0])


@pytest.mark.parametrize(
    ("attributes", "degrees"),
    [
        ({"edge_weight": WEIGHTS}, [2, 7, 5]),
        ({"edge_attr": WEIGHTS}, [2, 7, 5]),
        ({"edge_attr": WEIGHTS[:, None]}, [2, 7, 5]),
        ({"edge_attr": WEIGHTS.long()}, [2, 7, 5]),
        ({"edge_weight": WEIGHTS, "edge_attr": 3 * WEIGHTS}, [2, 7, 5]),
        ({"edge_attr": torch.ones(4, 3)}, [1, 2, 1]),
        ({"edge_attr": torch.tensor([0, 0, 1, 1])}, [1, 2, 1]),
    ],
)
def test_one_number_for_each_edge_is_its_weight_unless_it_is_a_type(attributes, degrees):
    data = Data(x=torch.eye(3), edge_index=ARCS, **attributes)
    assert as_node_dataset(data).graph.degrees.tolist() == degrees
    assert as_graph_dataset([data, data]).graphs[1].degrees.tolist() == degrees
