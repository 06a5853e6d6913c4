"""How evenly message passing weighs each node's neighbours: the entropy of their shares."""

import numpy as np

from gsp._util.checks import ignoring_underflow
from gsp._util.typing import Array
from gsp.graphs import Graph, check_graph
from gsp.propagation._message_passing import MessageWeights


@ignoring_underflow
def aggregation_entropy(graph: Graph, weights: MessageWeights) -> Array:
    r"""Return the entropy of each node's aggregation weights, in nats.

    .. math:: H_i = -\sum_j a_{ij} \log a_{ij}, \qquad
              a_{ij} \propto \alpha_i M_{ij} / \sqrt{d_i d_j}, \qquad \sum_j a_{ij} = 1

    It is 0 for a node that hears one neighbour alone, or none, and at most log N_i, for equal
    weights on its N_i neighbours.

    Parameters
    ----------
    graph : Graph
    weights : MessageWeights
        From `message_weights`, at a signal or at a hidden state of a trained pGNN.

    Returns
    -------
    (n,) ndarray

    Examples
    --------
    The middle of a path hears the neighbour that is like it, at p = 1, and both at p = 2:

    >>> path = gsp.Graph.from_edges([(0, 1), (1, 2)])
    >>> x = np.sqrt(path.degrees) * [0, 0, 1]
    >>> gsp.aggregation_entropy(path, gsp.message_weights(path, x, p=1, mu=1)).round(2)
    array([0., 0., 0.])
    >>> gsp.aggregation_entropy(path, gsp.message_weights(path, x, p=2, mu=1))
    array([0.    , 0.6931, 0.    ])
    """
    from scipy.special import entr

    if not isinstance(weights, MessageWeights):
        raise TypeError("weights must be the result of gsp.message_weights.")
    if len(weights.alpha) != check_graph(graph).n_nodes:
        raise ValueError(f"weights has {len(weights.alpha):,} nodes, but graph {graph.n_nodes:,}.")
    entries = weights.M.tocoo()
    received = entries.data / np.sqrt(graph.degrees[entries.col])  # row i's own factors cancel
    totals = np.bincount(entries.row, received)[entries.row]
    shares = np.divide(received, totals, out=np.zeros_like(received), where=totals > 0)
    return np.bincount(entries.row, entr(shares), graph.n_nodes).astype(np.float64)
