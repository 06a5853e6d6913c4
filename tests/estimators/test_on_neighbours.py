import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import LabelSpreading
from sklearn.utils.estimator_checks import check_estimator

import gsp
from gsp.estimators import LabelPropagation, SpectralClustering, SpectralEmbedding
from tests.support import assert_close

POINTS, MOONS = make_moons(200, noise=0.1, random_state=0)
FEW = np.where(np.arange(200) < 6, MOONS, -1)
ESTIMATORS = [SpectralEmbedding(), SpectralClustering(2), LabelPropagation()]


def apply(model, x):
    return (model.transform if hasattr(model, "transform") else model.predict)(x)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.slow
def test_the_training_samples_get_what_the_functions_give():
    graph = gsp.Graph.from_points(POINTS, k=10)
    embedding, clustering, propagation = (clone(model).fit(POINTS, FEW) for model in ESTIMATORS)
    assert_close(embedding.embedding_, gsp.embed(graph, 2) * np.sqrt(graph.degrees.sum()), 1e-7)
    assert clustering.labels_.tolist() == gsp.cluster(graph, 2).tolist()
    assert propagation.transduction_.tolist() == gsp.propagate_labels(graph, FEW).tolist()


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("dimensions", [2, 30])
def test_a_training_sample_that_comes_back_gets_its_own_result(offset, dimensions, rng):
    points = np.pad(POINTS, [(0, 0), (0, dimensions - 2)]) + offset
    model = SpectralEmbedding().fit(points)
    assert_close(model.transform(points), model.embedding_)
    nudged = model.transform(points + 1e-3 * rng.normal(size=points.shape))
    assert 0 < abs(nudged - model.embedding_).mean() < 0.05


def test_nystroms_extension_solves_the_eigenvalue_equation():
    weights = rbf_kernel(POINTS, gamma=5)
    model = SpectralEmbedding(3, affinity="precomputed").fit(weights)
    assert_close(model.transform(weights), model.embedding_, 1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ESTIMATORS[1:], ids=str)
def test_new_samples_get_their_moon(estimator):
    new, truth = make_moons(200, noise=0.08, random_state=1)
    assert adjusted_rand_score(truth, clone(estimator).fit(POINTS, FEW).predict(new)) > 0.95
    on_weights = clone(estimator).set_params(affinity="precomputed")
    to_new = rbf_kernel(new, POINTS, gamma=50)
    for given in rbf_kernel(POINTS, gamma=50), gsp.Graph.from_points(POINTS, k=10):
        assert adjusted_rand_score(truth, on_weights.fit(given, FEW).predict(to_new)) > 0.95


def test_labels_beside_a_graph_go_by_id():
    graph = gsp.Graph.from_edges([("d", "b"), ("b", "a"), ("a", "c")])
    model = LabelPropagation().fit(graph, pd.Series({"c": "right", "d": "left"}))
    assert model.transduction_.tolist() == ["left", "left", "right", "right"]
    assert model.predict_proba(np.zeros((1, 4))).tolist() == [[0.5, 0.5]]


@pytest.mark.slow
def test_samples_in_separate_clumps_are_placed_by_their_distances():
    centres = [[0], [30], [100], [130], [300]]
    points, clumps = make_blobs([40, 39, 38, 37, 36], centers=centres, random_state=0)
    labels = np.full(len(points), -1)
    labels[[np.argmax(clumps == 0), np.argmax(clumps == 2)]] = 0, 2
    assert LabelPropagation().fit(points, labels).transduction_.tolist() == list(2 * (clumps > 1))
    found = SpectralClustering(3).fit_predict(points)
    assert adjusted_rand_score(np.minimum(clumps, 2), found) == 1
    places = SpectralEmbedding(1).fit_transform(points)
    assert KNeighborsClassifier().fit(places, clumps).score(places, clumps) == 1


@pytest.mark.slow
def test_one_label_a_class_beats_label_spreading_on_unseen_digits():
    x, new, y, truth = train_test_split(*load_digits(return_X_y=True), random_state=0)
    few = np.full(len(y), -1)
    few[np.unique(y, return_index=True)[1]] = range(10)
    theirs = LabelSpreading(kernel="knn", n_neighbors=10).fit(x, few).score(new, truth)
    assert LabelPropagation().fit(x, few).score(new, truth) > theirs


@pytest.mark.slow
def test_an_embedding_in_a_pipeline_carries_over_to_unseen_digits():
    x, new, y, truth = train_test_split(*load_digits(return_X_y=True), random_state=0)
    pipeline = make_pipeline(SpectralEmbedding(), KNeighborsClassifier())
    search = GridSearchCV(pipeline, {"spectralembedding__n_components": [1, 15]}, cv=2).fit(x, y)
    assert search.best_params_ == {"spectralembedding__n_components": 15}
    assert search.score(new, truth) > 0.95


def test_only_labelled_samples_are_scored():
    model = LabelPropagation().fit(POINTS, FEW)
    assert model.score(POINTS, FEW) == 1
    assert model.score(POINTS, np.where(FEW == 1, 1, -1)) == 1


def test_tables_come_out_with_their_index():
    table = pd.DataFrame(POINTS, index=range(200, 0, -1), columns=["x", "y"])
    places = SpectralEmbedding().set_output(transform="pandas").fit(table).transform(table[:5])
    assert places.index.equals(table.index[:5])
    assert list(places) == ["spectralembedding0", "spectralembedding1"]


def test_sparse_and_dense_samples_agree():
    dense, sparse = (SpectralEmbedding().fit(x) for x in (POINTS, sp.csr_matrix(POINTS)))
    assert_close(
        dense.transform(sp.csr_matrix(POINTS + 0.01)), sparse.transform(POINTS + 0.01), 1e-6
    )


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_a_pickle_has_a_version_and_names_only_public_classes(estimator):
    model = clone(estimator).fit(POINTS, FEW)
    stored = pickle.dumps(model)
    assert b"sklearn" not in stored
    assert b"gsp.estimators._" not in stored
    assert_close(apply(pickle.loads(stored), POINTS + 0.01), apply(model, POINTS + 0.01))
    with pytest.raises(ValueError, match=r"format 2.*Upgrade gsp"):
        clone(model).__setstate__(model.__getstate__() | {"format": 2})
