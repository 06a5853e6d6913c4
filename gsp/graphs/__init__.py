"""The immutable `Graph`, and ways to build one."""

from gsp._util.pickles import publish as _publish
from gsp.graphs._adjacency import Symmetrize as Symmetrize
from gsp.graphs._adjacency import arcs as arcs
from gsp.graphs._adjacency import checked_symmetric as checked_symmetric
from gsp.graphs._adjacency import number_edges as number_edges
from gsp.graphs._adjacency import square_entries as square_entries
from gsp.graphs._adjacency import summed as summed
from gsp.graphs._adjacency import undirected as undirected
from gsp.graphs._approximate_neighbours import approximate_distances as approximate_distances
from gsp.graphs._chunks import channelwise as channelwise
from gsp.graphs._chunks import shared_task as shared_task
from gsp.graphs._domain import Components as Components
from gsp.graphs._domain import Domain as Domain
from gsp.graphs._domain import check_domain as check_domain
from gsp.graphs._domain import checked_coords as checked_coords
from gsp.graphs._domain import components_of as components_of
from gsp.graphs._domain import domain_index as domain_index
from gsp.graphs._domain import frozen_rows as frozen_rows
from gsp.graphs._domain import per_domain as per_domain
from gsp.graphs._domain import signal_on as signal_on
from gsp.graphs._domain import with_components as with_components
from gsp.graphs._generators import block_model, grid, path, product, ring, sensor
from gsp.graphs._graph import Graph
from gsp.graphs._graph import as_signal as as_signal
from gsp.graphs._graph import check_graph as check_graph
from gsp.graphs._graph import component_labels as component_labels
from gsp.graphs._graph import entry_rows as entry_rows
from gsp.graphs._graph import neighbour_counts as neighbour_counts
from gsp.graphs._graph import node_index as node_index
from gsp.graphs._graph import per_graph as per_graph
from gsp.graphs._graph import stored_adjacency as stored_adjacency
from gsp.graphs._graph import unchecked_graph as unchecked_graph
from gsp.graphs._labels import has_label as has_label
from gsp.graphs._labels import labelled_rows as labelled_rows
from gsp.graphs._learning import learn_graph as learn_graph
from gsp.graphs._neighbours import as_matrix as as_matrix
from gsp.graphs._networkx import networkx_entries as networkx_entries
from gsp.graphs._networkx import node_attributes
from gsp.graphs._node_ids import NodeIndex as NodeIndex
from gsp.graphs._node_ids import counted as counted
from gsp.graphs._node_ids import distinct_ids as distinct_ids
from gsp.graphs._node_ids import is_missing as is_missing
from gsp.graphs._node_ids import is_table as is_table
from gsp.graphs._node_ids import labelled as labelled
from gsp.graphs._node_ids import name_nodes as name_nodes
from gsp.graphs._node_ids import plain_ids as plain_ids
from gsp.graphs._points import clipped_gaussian as clipped_gaussian
from gsp.graphs._recall import neighbour_recall

__all__ = [
    "Graph",
    "block_model",
    "grid",
    "neighbour_recall",
    "node_attributes",
    "path",
    "product",
    "ring",
    "sensor",
]
_publish(__name__, __all__)
