"""The rule that tells a class from a missing label."""

import numpy as np
import pandas as pd
import pytest

from gsp.graphs import has_label


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array([0, -1, 2]), [1, 0, 1]),
        (np.array([0, 255, 2], np.uint8), [1, 1, 1]),
        (np.array([0, -1, np.nan]), [1, 0, 0]),
        (np.array([-1, -1]), [0, 0]),
        (np.array([True, False]), [1, 1]),
        (["a", None, "", " Unknown ", "-1", -1, np.nan, b"unknown"], [1, 0, 0, 0, 0, 0, 0, 0]),
        (np.array(["cat", "unknown", "NA"]), [1, 0, 1]),
        ([(0, 1), (2, 3), None], [1, 1, 0]),
        (pd.Series([3, None, -1], dtype="Int64", index=[2, 1, 0]), [1, 0, 0]),
        (pd.Series(["a", None, "unknown"], dtype="category"), [1, 0, 0]),
        (np.ma.array([0, 1, -1], mask=[0, 1, 0]), [1, 0, 0]),
        ([], []),
    ],
)
def test_missing_labels_in_a_vector(labels, expected):
    mask = has_label(labels)
    assert mask.dtype == bool
    assert mask.tolist() == expected


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-1, 1, np.nan]),
        [-1, 1, None],
        ["-1", "+1", "unknown"],
        np.ma.array([-1, 1, 0], mask=[0, 0, 1]),
    ],
)
def test_minus_one_is_a_class_beside_plus_one_alone(labels):
    assert has_label(labels).tolist() == [True, True, False]


def test_every_value_in_a_dict_is_a_class():
    assert has_label({5: -1, 2: "unknown", 0: 0, 1: None}).tolist() == [True, True, True, False]
