"""Graphs with features and labels, and ways to split them."""

from gsp._util.pickles import publish as _publish
from gsp.datasets._by_name import load, names
from gsp.datasets._collections import GraphDataset
from gsp.datasets._download import needs_download as needs_download
from gsp.datasets._homophily import homophily
from gsp.datasets._homophily import share_alike as share_alike
from gsp.datasets._labels import UNLABELLED as UNLABELLED
from gsp.datasets._labels import are_classes as are_classes
from gsp.datasets._labels import is_labelled as is_labelled
from gsp.datasets._molecules import load_qm8, read_smiles
from gsp.datasets._own_splits import as_split as as_split
from gsp.datasets._own_splits import read_split
from gsp.datasets._published import geom_gcn_arcs as geom_gcn_arcs
from gsp.datasets._pyg import as_graph_dataset as as_graph_dataset
from gsp.datasets._pyg import as_node_dataset as as_node_dataset
from gsp.datasets._pyg import edge_weights_of as edge_weights_of
from gsp.datasets._pyg import is_many_graphs as is_many_graphs
from gsp.datasets._splits import HOMOPHILIC as HOMOPHILIC
from gsp.datasets._splits import PROTOCOLS as PROTOCOLS
from gsp.datasets._splits import split
from gsp.datasets._splits import split_groups as split_groups
from gsp.datasets._synthetic import csbm, with_noisy_edges
from gsp.datasets._values import NodeDataset, Split
from gsp.datasets._values import aligned_split as aligned_split
from gsp.datasets._values import check_split as check_split

__all__ = [
    "GraphDataset",
    "NodeDataset",
    "Split",
    "csbm",
    "homophily",
    "load",
    "load_qm8",
    "names",
    "read_smiles",
    "read_split",
    "split",
    "with_noisy_edges",
]
_publish(__name__, __all__)
