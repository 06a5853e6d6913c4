"""What the estimators share: pickles with a version, and the graph of the training samples."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from gsp._util.checks import check_choice, check_count
from gsp._util.typing import Array
from gsp.graphs import (
    Graph,
    approximate_distances,
    as_matrix,
    clipped_gaussian,
    components_of,
    is_table,
)

_FORMAT = 1
_RECALL = 0.95  # of the search for neighbours, which is exact on small or low-dimensional data
_SAME_POINT = 1e-5  # in units of σ. scikit-learn's distances are not exactly 0 between copies


class StoredEstimator(BaseEstimator):
    """An estimator whose pickles carry a version."""

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _FORMAT, "attributes": dict(vars(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was pickled in format {state['format']}, but this "
                f"version of gsp reads up to {_FORMAT}. Upgrade gsp."
            )
        self.__dict__.update(state["attributes"])


class GraphEstimator(StoredEstimator):
    """An estimator that finds values on a graph of its samples, and averages them for new ones."""

    n_neighbors: int
    affinity: str
    _points: Any  # the training samples, or None if their weights were given

    def _fit_graph(self, X: Any) -> Graph:
        """The graph of the samples. Keep what is needed to join new samples to it."""
        check_choice("affinity", self.affinity, ("nearest_neighbors", "precomputed"))
        check_count("n_neighbors", self.n_neighbors, least=1)
        weights_are_given = self.affinity == "precomputed" or isinstance(X, Graph)
        if isinstance(X, Graph):
            X = X.adjacency
        elif self.affinity == "precomputed" and is_table(X) and set(X.index) == set(X.columns):
            X = X.loc[:, X.index]
        X = self._validated(X, reset=True, ensure_min_samples=2)
        self._points = None if weights_are_given else X.copy()
        if weights_are_given:
            return Graph(X, symmetrize="mean")
        self._k = min(self.n_neighbors, X.shape[0] - 1)
        weights = approximate_distances(X, self._k, "euclidean", _RECALL, np.random.default_rng(0))
        self._sigma = float(weights.data.mean()) or 1.0
        weights.data = clipped_gaussian(weights.data / self._sigma)
        self._prepare_search()
        return Graph(weights, symmetrize="max")

    def _validated(self, X: Any, **options: Any) -> Any:
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, **options)
        return sp.csr_array(X) if sp.issparse(X) else X

    def _prepare_search(self) -> None:
        # Far from the origin, rounding would spoil scikit-learn's distances.
        self._centre = None if sp.issparse(self._points) else np.median(self._points, axis=0)
        self._search = NearestNeighbors(n_neighbors=self._k).fit(self._centred(self._points))

    def _centred(self, X: Any) -> Any:
        if self._centre is None:
            return X
        return (X.toarray() if sp.issparse(X) else X) - self._centre

    def _linked(self, graph: Graph, is_anchored: Array) -> Graph:
        """Connect each component that is not `is_anchored` to the rest, by one short, weak edge.

        They are taken largest first, and each joins an anchored or an already linked component.
        """
        components = components_of(graph)
        if self._points is None or is_anchored.all():
            return graph
        order = components.order[
            np.argsort(~is_anchored[components.labels[components.order]], kind="stable")
        ]
        points = self._centred(self._points)[order]
        links = sp.lil_array((graph.n_nodes, graph.n_nodes))
        start = components.sizes[is_anchored].sum()
        for size in components.sizes[~is_anchored]:
            [outer] = pairwise_distances_argmin(points[[start]], points[:start])
            [inner] = start + pairwise_distances_argmin(
                points[[outer]], points[start : start + size]
            )
            links[order[inner], order[outer]] = clipped_gaussian(np.inf)
            start += size
        return Graph(graph.adjacency + links, symmetrize="max")

    def _averaging(self, X: Any) -> tuple[sp.csr_array, Array]:
        """The (new, training) weights of each new sample's neighbours, and which are repeats.

        Each row sums to 1, or to 0 without neighbours. A repeat of a training point has no other.
        """
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        if self._points is None:
            check_non_negative(X, type(self).__name__)
            weights, is_repeat = sp.csr_array(X), np.zeros(X.shape[0], bool)
        else:
            distances, neighbours = self._search.kneighbors(self._centred(X))
            values = clipped_gaussian(distances / self._sigma)
            is_repeat = distances[:, 0] <= _SAME_POINT * self._sigma
            values[is_repeat] = distances[is_repeat] <= _SAME_POINT * self._sigma
            weights = as_matrix(values, neighbours, self._points.shape[0])
        return normalize(weights, norm="l1"), is_repeat

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state["attributes"].pop("_search", None)  # its pickle depends on scikit-learn's version
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if getattr(self, "_points", None) is not None:
            self._prepare_search()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity == "precomputed"
        return tags
