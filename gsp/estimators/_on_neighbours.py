"""`embed`, `cluster` and `class_scores`, on the graph that joins samples to their neighbours."""

from typing import Any, Self

import numpy as np
from sklearn.base import (
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from gsp._util.checks import check_count
from gsp._util.typing import Array
from gsp.clustering import class_scores, embed, search_clusters
from gsp.estimators._base import GraphEstimator
from gsp.graphs import Graph, components_of, has_label, is_table, node_index

_LEAST_GAIN = 1e-8  # of |1 - λ|, by which Nyström's extension divides
_LEAST_FALL = 0.1  # of the cut. A refinement that gains less only overfits the sample


class SpectralEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GraphEstimator):
    r"""Laplacian eigenmaps, by `gsp.embed`, with Nyström's extension to new samples.

    A new sample x gets the coordinates that satisfy the eigenvalue equation there:

    .. math:: v(x) = \frac{1}{1 - \lambda} \frac{\sum_j w(x, x_j) \, v_j}{\sum_j w(x, x_j)}

    Parameters
    ----------
    n_components : int
        The number of coordinates.
    n_neighbors : int
        How many neighbours each sample is joined to, with the weights of `Graph.from_points`.
    affinity : {"nearest_neighbors", "precomputed"}
        With ``"precomputed"``, X holds weights: (n, n) to fit, and (new, n) afterwards. A `Graph`
        may always stand for the first.

    Attributes
    ----------
    embedding_ : (n, n_components) ndarray
        The training samples' coordinates, each with a mean square of 1 when weighted by degree.

    Examples
    --------
    >>> line = np.arange(20.0)[:, None]
    >>> model = SpectralEmbedding(1, n_neighbors=2).fit(line)
    >>> abs(model.transform([[0.5], [9.5]])).round(1).ravel()
    array([1.4, 0. ])
    """

    def __init__(
        self, n_components: int = 2, n_neighbors: int = 10, *, affinity: str = "nearest_neighbors"
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.affinity = affinity

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the (n, features) samples. `y` is ignored."""
        graph = self._fit_graph(X)
        graph = self._linked(graph, np.arange(len(components_of(graph).sizes)) == 0)
        _check_samples(graph, "n_components", self.n_components, spare=1)
        vectors = embed(graph, self.n_components)
        self._gains = np.sum(vectors * (graph.adjacency @ vectors), axis=0)  # 1 - λ
        # Scaled so that later steps of a pipeline see the same sizes for any number of samples.
        self.embedding_ = vectors * np.sqrt(graph.degrees.sum())
        self._n_features_out = self.n_components
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the (n, n_components) coordinates of the training samples."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Array:
        """Return the (new, n_components) coordinates of new samples."""
        averaging, is_repeat = self._averaging(X)
        places: Array = averaging @ self.embedding_
        places[~is_repeat] /= np.where(abs(self._gains) > _LEAST_GAIN, self._gains, np.inf)
        return places


class SpectralClustering(ClusterMixin, GraphEstimator):
    """Clusters with a low normalised cut, by `gsp.cluster`.

    The refined clusters are kept only if they cut a tenth less than those of k-means: a smaller
    gain seldom carries over to new samples.

    A new sample joins the cluster to which it has the most weight. That is Nyström's extension of
    the clusters' indicators.

    Parameters
    ----------
    n_clusters : int
    n_neighbors, affinity
        As for `SpectralEmbedding`.
    p : float
        The exponent of the Laplacian, from 1 to 10.
    random_state : int, RandomState or None

    Attributes
    ----------
    labels_ : (n,) ndarray of int
        The cluster of each training sample.

    Examples
    --------
    >>> model = SpectralClustering(2, n_neighbors=2).fit([[0], [1], [2], [7], [8], [9]])
    >>> model.predict([[3], [6]])
    array([0, 1])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        n_neighbors: int = 10,
        p: float = 2,
        *,
        affinity: str = "nearest_neighbors",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.p = p
        self.affinity = affinity
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the (n, features) samples. `y` is ignored."""
        graph = self._fit_graph(X)
        _check_samples(graph, "n_clusters", self.n_clusters, spare=0)
        graph = self._linked(graph, np.arange(len(components_of(graph).sizes)) < self.n_clusters)
        seed = check_random_state(self.random_state).randint(2**31)
        self.labels_ = search_clusters(
            graph, self.n_clusters, self.p, "random_walk", np.random.default_rng(seed), _LEAST_FALL
        )
        return self

    def predict(self, X: Any) -> Array:
        """Return the cluster of each new sample, or -1 if it has no weight to any."""
        averaging, _ = self._averaging(X)
        votes = averaging @ np.eye(self.labels_.max() + 1)[self.labels_]
        return np.where(votes.any(axis=1), votes.argmax(axis=1), -1)


class LabelPropagation(ClassifierMixin, GraphEstimator):
    """Classification from a few labels, by `gsp.class_scores`.

    A new sample gets the weighted mean of its neighbours' scores.

    Parameters
    ----------
    n_neighbors, affinity
        As for `SpectralEmbedding`.
    p : float
        The exponent of the Laplacian, from 1 to 10.

    Attributes
    ----------
    classes_ : (classes,) ndarray
    label_distributions_ : (n, classes) ndarray
        The scores of the training samples. They sum to 1, but are not calibrated.
    transduction_ : (n,) ndarray
        The class of each training sample.

    Examples
    --------
    >>> points, labels = [[0], [1], [2], [7], [8], [9]], [0, -1, -1, -1, -1, 1]
    >>> LabelPropagation(n_neighbors=2).fit(points, labels).predict([[3], [6]])
    array([0, 1])
    """

    def __init__(
        self, n_neighbors: int = 10, p: float = 2, *, affinity: str = "nearest_neighbors"
    ) -> None:
        self.n_neighbors = n_neighbors
        self.p = p
        self.affinity = affinity

    def fit(self, X: Any, y: Any) -> Self:
        """Spread the classes y over the (n, features) samples, with -1 or NaN for no label."""
        graph = self._fit_graph(X)
        y = _as_vector(X, y)
        check_consistent_length(graph.degrees, y)
        rows = np.flatnonzero(has_label(y))
        if not len(rows):
            raise ValueError("y holds no label. Give the class of at least one sample.")
        given = np.array(y[rows].tolist()) if y.dtype == object else y[rows]
        assert_all_finite(given, input_name="y")
        check_classification_targets(given)
        self.classes_, columns = np.unique(given, return_inverse=True)

        components = components_of(graph)
        is_reached = np.bincount(components.labels[rows], minlength=len(components.sizes)) > 0
        labels = dict(zip(rows.tolist(), columns.tolist(), strict=True))
        scores = class_scores(self._linked(graph, is_reached), labels, p=self.p)
        self.label_distributions_ = self._or_uniform(scores.sort_index(axis=1).to_numpy())
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the (new, classes) scores of new samples."""
        averaging, _ = self._averaging(X)
        return self._or_uniform(averaging @ self.label_distributions_)

    def predict(self, X: Any) -> Array:
        """Return the class of each new sample."""
        winners = self.predict_proba(X).argmax(axis=1)
        classes: Array = self.classes_[winners]
        return classes

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on those samples that have a label."""
        predicted, y = self.predict(X), _as_vector(X, y)
        # Append the classes, so that -1 means what it meant in fit, even if y has only -1 and 1.
        known = has_label([*y.tolist(), *self.classes_.tolist()])[: len(y)]
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(y[known].tolist(), predicted[known], sample_weight=weights))

    def _or_uniform(self, scores: Array) -> Array:
        """Give equal scores to samples that a precomputed graph joins to no label."""
        return np.where(scores.sum(axis=1, keepdims=True) > 0, scores, 1 / len(self.classes_))


def _as_vector(X: Any, y: Any) -> Array:
    """The labels by row. Beside a `Graph`, a Series goes by node id, as everywhere in gsp."""
    if isinstance(X, Graph) and is_table(y):
        node_index(X).rows(y.index, "y")
        y = y.reindex(list(X.nodes))
    if np.ma.is_masked(y):
        y = np.array(y.tolist(), object)
    vector: Array = column_or_1d(y, warn=True)
    return vector


def _check_samples(graph: Graph, name: str, count: int, spare: int) -> None:
    if check_count(name, count, least=1) + spare > graph.n_nodes:
        raise ValueError(f"{name}={count} needs {count + spare} samples, got {graph.n_nodes}.")
