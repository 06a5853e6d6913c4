import numpy as np
import pytest
import scipy.sparse as sp

import gsp
from gsp.datasets import NodeDataset, Split, as_split, split
from tests.support import path, public_dataset


def sizes(chosen):
    return chosen.train.sum(), chosen.validation.sum(), chosen.test.sum()


@pytest.mark.parametrize(("name", "train"), [("cora", 140), ("citeseer", 120), ("pubmed", 60)])
def test_the_public_splits(name, train):
    assert sizes(split(public_dataset(name), "public")) == (train, 500, 1000)


@pytest.mark.parametrize(
    ("name", "classes", "largest"),
    [
        ("cora", 7, 31.0),
        ("pubmed", 3, 40.3),
        ("texas", 3, 91.2),
        ("wisconsin", 2, 72.2),
        ("actor", 4, 39.8),
    ],
)
def test_the_pgnn_protocol_drops_small_classes(name, classes, largest):
    data = public_dataset(name)
    chosen = split(data, "pgnn")
    assert len(set(data.labels[chosen.train | chosen.validation | chosen.test])) == classes
    share = np.bincount(data.labels[chosen.test]).max() / chosen.test.sum()
    assert 100 * share == pytest.approx(largest, abs=0.051)
    np.testing.assert_array_equal(chosen.train, split(data, "pgnn", rng=1).train)


def test_fixed_splits_are_picked_by_index():
    texas = public_dataset("texas")
    assert sizes(split(texas, "fixed", index=9)) == (87, 59, 37)
    assert (split(texas, "fixed", index=9).train != split(texas, "fixed").train).any()
    with pytest.raises(ValueError, match="index must be below 10"):
        split(texas, "fixed", index=10)


def test_a_random_split_is_stratified_seeded_and_keeps_every_class():
    labels = np.repeat([0, 1, 2, -1], [50, 20, 1, 9])
    data = NodeDataset(path(80), None, labels)
    chosen = split(data, "random", train=0.1, validation=0.2)
    assert np.bincount(labels[chosen.train]).tolist() == [5, 2, 1]
    assert np.bincount(labels[chosen.validation]).tolist() == [10, 4]
    np.testing.assert_array_equal(chosen.train | chosen.validation | chosen.test, labels >= 0)
    first, again, other = (split(data, "random", rng=seed).train for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_an_integer_mask_is_a_mask():
    chosen = Split(np.uint8([1, 0, 0, 1]), [0, 1, 0, 0], [0, 0, 1, 0])
    assert np.arange(4)[chosen.train].tolist() == [0, 3]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Split([0, 2], [1], [3]), "not node ids"),
        (lambda: Split([1, 0], [0, 1], [0, 1]), "validation and test must not overlap"),
        (lambda: Split([1, 0], [0, 1], [0]), "length"),
        (lambda: NodeDataset(path(2), np.eye(3), None), "features must have one row per node"),
        (lambda: NodeDataset(path(2), sp.csr_array([[1], [np.nan]]), None), "nan at node 1"),
        (lambda: NodeDataset(path(2), sp.coo_array((10**12, 1)), None), "one row per node"),
        (lambda: NodeDataset(path(2), None, ["a", "b"]), "factorize"),
        (lambda: NodeDataset(path(2), None, [0.5, 1]), "class numbers"),
        (lambda: split(gsp.datasets.load("karate"), "public"), "karate has no public split"),
        (lambda: split(gsp.datasets.load("karate"), "other"), "protocol must be one of"),
        (lambda: split(gsp.datasets.load("karate"), "random", train=0.9), "at most 1"),
        (lambda: split(gsp.datasets.load("les_miserables"), "random"), "no labels"),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_integers_in_a_split_are_ids_as_they_are_in_a_file(tmp_path):
    graph = gsp.Graph(path(12).adjacency, nodes=range(12, 0, -1))
    data = NodeDataset(graph, None, np.arange(12) % 2)
    sets = {"train": [1, 2, 3, 4], "validation": [5, 6], "test": [7, 12]}
    lines = [f"{node},{name}" for name, nodes in sets.items() for node in nodes]
    (tmp_path / "sets.csv").write_text("\n".join(["node,set", *lines]))
    masks = tuple(np.isin(graph.nodes, nodes) for nodes in sets.values())
    for given in (sets, tuple(map(np.array, sets.values())), tmp_path / "sets.csv", masks):
        chosen = as_split(given, data)
        for name, nodes in sets.items():
            assert sorted(np.array(graph.nodes)[getattr(chosen, name)]) == nodes
    with pytest.raises(ValueError, match=r"train.*0"):
        as_split(([0, 1, 2], [3]), data)


def test_integers_are_rows_where_the_ids_are_names():
    data = NodeDataset(gsp.Graph(path(4).adjacency, nodes=list("dcba")), None, [0, 1, 0, 1])
    assert as_split(([0, 2], ["a"]), data).train.tolist() == [True, False, True, False]
