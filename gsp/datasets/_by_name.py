"""Data sets by name, and the three that come with NetworkX and scikit-learn."""

from gsp._util.checks import check_choice
from gsp.datasets._download import needs_download
from gsp.datasets._published import READERS
from gsp.datasets._values import NodeDataset
from gsp.graphs import Graph


def karate(name: str) -> NodeDataset:
    import networkx as nx

    g = nx.karate_club_graph()
    labels = [int(club == "Officer") for _, club in g.nodes(data="club")]
    return NodeDataset(Graph.from_networkx(g, weight=None), None, labels, name=name)


def les_miserables(name: str) -> NodeDataset:
    import networkx as nx

    return NodeDataset(Graph.from_networkx(nx.les_miserables_graph()), None, None, name=name)


def digits(name: str) -> NodeDataset:
    from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    features = pixels / 16
    # Kept out of the coords: 64 pixels are no position for a plot.
    graph = Graph(Graph.from_points(features, k=10).adjacency)
    return NodeDataset(graph, features, labels, name=name)


_LOADERS = {"karate": karate, "les_miserables": les_miserables, "digits": digits, **READERS}


def names(*, offline: bool = False) -> tuple[str, ...]:
    """Return the names that `load` knows.

    Parameters
    ----------
    offline : bool
        List only those that load without a download: the built-in ones, and those on disk.

    Examples
    --------
    >>> gsp.datasets.names()[:4]
    ('karate', 'les_miserables', 'digits', 'cora')
    """
    return tuple(name for name in _LOADERS if not (offline and needs_download(name)))


def load(name: str) -> NodeDataset:
    """Load a data set by name.

    ``"karate"`` (unweighted), ``"les_miserables"`` and ``"digits"`` (a 10-nearest-neighbour graph
    of images) need no network. The rest are downloaded once, into the folder that ``GSP_DATA``
    names or else the user's cache, and checked against pinned checksums.

    The benchmarks for node classification are undirected and unweighted, without self-loops, and
    their features are sparse. ``"minnesota"`` (roads), ``"airfoil"`` and ``"bunny"`` (meshes) have
    coords. So do the weather stations of ``"molene"`` and ``"us_weather"``, whose features are
    temperatures in °C, with a column for each hour or day. ``"los_loop"`` has no coords: its nodes
    are traffic sensors, and its features their speeds in miles an hour, every five minutes.

    Parameters
    ----------
    name : str
        One of `names`, in any letter case.

    Returns
    -------
    NodeDataset

    Examples
    --------
    >>> gsp.datasets.load("karate")
    NodeDataset('karate', Graph(34 nodes, 78 edges), 0 features, 2 classes)
    """
    name = check_choice("The data set", str(name).lower().replace("-", "_"), _LOADERS)
    return _LOADERS[name](name)
