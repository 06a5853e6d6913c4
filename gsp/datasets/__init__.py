"""Graphs with features and labels, and ways to split them."""

from gsp.datasets._catalogue import load, names
from gsp.datasets._collections import GraphDataset
from gsp.datasets._homophily import homophily
from gsp.datasets._molecules import load_qm8, read_smiles
from gsp.datasets._noise import with_noisy_edges
from gsp.datasets._splits import split
from gsp.datasets._synthetic import csbm
from gsp.datasets._values import NodeDataset, Split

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
    "split",
    "with_noisy_edges",
]
