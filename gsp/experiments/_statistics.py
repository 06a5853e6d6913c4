"""Table 2 of the pGNN paper, from our loaders."""

from typing import Any

import numpy as np
import pandas as pd

from gsp import datasets
from gsp.datasets import geom_gcn_arcs, share_alike
from gsp.experiments._catalogue import HETEROPHILIC
from gsp.experiments._tables import Sheet, graph_title

CAPTION = "As measured, and in brackets as published where that differs."

_COLUMNS = ("classes", "features", "nodes", "edges", "homophily")
_PUBLISHED = {
    "cora": (7, 1433, 2708, 5278, 0.825),
    "citeseer": (6, 3703, 3327, 4552, 0.717),
    "pubmed": (3, 500, 19717, 44324, 0.792),
    "computers": (10, 767, 13381, 245778, 0.802),
    "photo": (8, 745, 7487, 119043, 0.849),
    "cs": (15, 6805, 18333, 81894, 0.832),
    "physics": (5, 8415, 34493, 247962, 0.915),
    "chameleon": (5, 2325, 2277, 31371, 0.247),
    "squirrel": (5, 2089, 5201, 198353, 0.216),
    "actor": (5, 932, 7600, 26659, 0.221),
    "wisconsin": (5, 251, 499, 1703, 0.150),
    "texas": (5, 1703, 183, 279, 0.097),
    "cornell_old": (5, 1703, 183, 277, 0.386),
}


def sheet(table: pd.DataFrame) -> Sheet:
    """The table for people."""
    return [["", *map(str.title, _COLUMNS), "Undirected", "Largest component"]] + [
        [
            graph_title(graph["dataset"]),
            *(_beside_published(graph, column) for column in _COLUMNS),
            f"{graph['undirected_homophily']:.3f}",
            f"{graph['core_nodes']:,}, {graph['core_edges']:,}",
        ]
        for graph in table.to_dict("records")
    ]


def _beside_published(graph: dict[str, Any], column: str) -> str:
    form = ".3f" if column == "homophily" else ","
    ours = format(graph[column], form)
    theirs = format(graph[f"published_{column}"], form)
    return ours if ours == theirs else f"{ours} ({theirs})"


def measured(name: str) -> dict[str, Any]:
    """The row of one graph."""
    data = datasets.load(name)
    core = data.graph.largest_component()
    homophily = undirected = datasets.homophily(data.graph, data.labels)
    if name in HETEROPHILIC:  # the paper follows the direction of these graphs' edges
        tails, heads = np.unique(geom_gcn_arcs(name), axis=0).T
        homophily = share_alike(tails, heads, data.labels, "node")
    published = zip(_COLUMNS, _PUBLISHED[name], strict=True)
    return {
        "dataset": name,
        "classes": data.n_classes,
        "features": data.n_features,
        "nodes": data.graph.n_nodes,
        "edges": data.graph.n_edges,
        "homophily": homophily,
        "undirected_homophily": undirected,
        "core_nodes": core.n_nodes,
        "core_edges": core.n_edges,
        **{f"published_{column}": value for column, value in published},
    }
