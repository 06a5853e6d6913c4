"""gsp's estimators against scikit-learn's.

`CASES` time them on 50,000 points, with ten neighbours on both sides: scikit-learn's defaults need
an n by n matrix. ``python -m benchmarks.estimators`` prints their accuracy, with all defaults.
"""

import warnings
from functools import partial

import numpy as np
from sklearn import cluster, datasets, manifold, semi_supervised
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from benchmarks.clustering import draw
from benchmarks.harness import Case, Contest
from gsp.estimators import LabelPropagation, SpectralClustering, SpectralEmbedding

N = 50_000
DRAWS = 10
TIE = 0.01  # a score that is lower by less counts as equal


def small_sets():
    yield "Digits", datasets.load_digits(return_X_y=True)
    for name in ("iris", "wine", "breast_cancer"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name.replace("_", " ").capitalize(), (scale(x), y)
    yield "Moons", datasets.make_moons(1000, noise=0.1, random_state=0)
    yield "Circles", datasets.make_circles(1000, noise=0.08, factor=0.5, random_state=0)


def large_set(dimensions):
    """Five overlapping blobs on a surface of three dimensions, turned into more and blurred."""
    rng = np.random.default_rng(0)
    x, y = datasets.make_blobs(
        N, centers=4 * np.array([*np.eye(3), *-np.eye(3)[:2]]), random_state=0
    )
    if dimensions > 3:
        turn = np.linalg.qr(rng.normal(size=(dimensions, 3))).Q
        x = x @ turn.T + 0.1 * rng.normal(size=(N, dimensions))
    return x, y


def with_few_labels(y, count, rng):
    few = np.full(len(y), -1)
    rows = draw(y, count, rng)
    few[rows] = y[rows]
    return few


def neighbour_accuracy(y, places):
    """How well the five nearest in an embedding tell a point's class."""
    return cross_val_score(KNeighborsClassifier(), places, y).mean()


def contest(ours, theirs, score):
    def check(mine, rival):
        if not score(mine) >= score(rival) - TIE:
            raise AssertionError(f"gsp scores {score(mine):.3f}, and its rival {score(rival):.3f}.")

    return Contest(ours, theirs, check)


def embedding(dimensions):
    x, y = large_set(dimensions)
    models = SpectralEmbedding(), manifold.SpectralEmbedding(n_neighbors=10, eigen_solver="lobpcg")
    return contest(*(partial(m.fit_transform, x) for m in models), partial(neighbour_accuracy, y))


def clusters(dimensions):
    x, y = large_set(dimensions)
    theirs = cluster.SpectralClustering(5, affinity="nearest_neighbors", eigen_solver="lobpcg")
    models = SpectralClustering(5), theirs
    return contest(*(partial(m.fit_predict, x) for m in models), partial(adjusted_rand_score, y))


def labels(dimensions):
    x, y = large_set(dimensions)
    few = with_few_labels(y, 10, np.random.default_rng(0))
    models = LabelPropagation(), semi_supervised.LabelSpreading("knn", n_neighbors=10)
    sides = (lambda model=model: model.fit(x, few).transduction_ for model in models)
    return contest(*sides, lambda found: np.mean(found == y))


CASES = [
    Case(f"{title}, 50,000 points in {dimensions}-D", "scikit-learn", partial(case, dimensions))
    for title, case in [
        ("SpectralEmbedding", embedding),
        ("SpectralClustering", clusters),
        ("LabelPropagation", labels),
    ]
    for dimensions in (3, 50)
]


def label_accuracy(model, x, y):
    """The accuracy on unseen points, from one label a class."""
    scores = []
    for seed in range(DRAWS):
        seen, unseen, classes, truth = train_test_split(x, y, stratify=y, random_state=seed)
        few = with_few_labels(classes, 1, np.random.default_rng(seed))
        scores.append(model.fit(seen, few).score(unseen, truth))
    return np.mean(scores)


def print_scores():
    print("| Data | Embedding | Clusters | One label a class |\n|---|--:|--:|--:|")
    for name, (x, y) in small_sets():
        k = len(set(y))
        embeddings = SpectralEmbedding(), manifold.SpectralEmbedding(random_state=0)
        clusterings = [SpectralClustering(k)] + [
            cluster.SpectralClustering(k, affinity=affinity, random_state=0)
            for affinity in ("rbf", "nearest_neighbors")
        ]
        classifiers = [LabelPropagation(), *map(semi_supervised.LabelSpreading, ("rbf", "knn"))]
        if name == "Digits":  # the default kernel is so narrow there that ARPACK takes minutes
            clusterings[1].set_params(eigen_solver="lobpcg")
        columns = (
            [neighbour_accuracy(y, model.fit_transform(x)) for model in embeddings],
            [adjusted_rand_score(y, model.fit_predict(x)) for model in clusterings],
            [label_accuracy(model, x, y) for model in classifiers],
        )
        cells = (" / ".join(f"{100 * score:.1f}" for score in column) for column in columns)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    print_scores()
