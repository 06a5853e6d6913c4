"""The `Operator` itself: what it accepts, what it refuses, and that it keeps."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gsp
from gsp import Operator
from tests.operators import KINDS, gram, terrain
from tests.support import assert_close

SPRING = np.array([[1.0, -1], [-1, 1]])


def test_a_table_its_masses_and_its_coords_are_aligned_by_id():
    table = pd.DataFrame([[-1, 2], [3, -1]], index=["a", "b"], columns=["b", "a"])
    operator = Operator(table, mass={"b": 5, "a": 4}, coords={"b": [1, 1], "a": [0, 0]})
    assert operator.nodes == ("a", "b")
    assert operator.matrix.toarray().tolist() == [[2, -1], [-1, 3]]
    assert (operator.mass.tolist(), operator.coords[:, 0].tolist()) == ([4, 5], [0, 1])
    assert operator.label(operator.impulse("b")).to_dict() == {"a": 0, "b": 1}


def test_row_i_is_node_i_as_in_a_graph():
    operator = Operator(np.diag([1, 2, 3]), mass=sp.diags_array([4.0, 5, 6]), nodes=[2, 0, 1])
    assert (operator.matrix.diagonal().tolist(), operator.mass.tolist()) == ([2, 3, 1], [5, 6, 4])
    arcs = np.array([[0, 1, 2], [0, 0, 3], [0, 0, 0]])
    shuffled = Operator.from_directed(arcs[[2, 0, 1]][:, [2, 0, 1]], nodes=[2, 0, 1])
    assert_close(shuffled.matrix.toarray(), Operator.from_directed(arcs).matrix.toarray())


def test_it_neither_changes_nor_shares_its_input():
    matrix, mass = sp.csr_array(SPRING), np.array([1.0, 2])
    operator = Operator(matrix, mass=mass)
    matrix.data[:], mass[:] = 7, 7
    operator.matrix.data = np.zeros(4)
    assert (operator.matrix.toarray().tolist(), operator.mass[1]) == (SPRING.tolist(), 2)
    for array in (operator.matrix.data, operator.mass):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        ([[1, 0.5], [0, 1]], {"nodes": ["ab", "c"]}, r"not symmetric: 'ab' -> 'c'"),
        (-SPRING, {}, "not positive semi-definite.*negative.*node 0.*-matrix"),
        ([[0, 1], [1, 0]], {}, "not positive semi-definite.*zero at node 0"),
        ([[1, 2], [2, 1]], {}, "not positive semi-definite.*eigenvalue of -1"),
        ([[1e-20, 2e-10], [2e-10, 1]], {}, "not positive semi-definite"),
        ([[1, np.nan], [np.nan, 1]], {}, r"finite, but the edge \(0, 1\) has weight nan"),
        (np.ones((2, 3)), {}, "matrix must be square"),
        (SPRING, {"mass": [1, 0]}, "mass must be positive, but is 0 at node 1"),
        (SPRING, {"mass": [-1, 1]}, "mass must be positive, but is -1 at node 0"),
        (SPRING, {"mass": [1, np.nan]}, "mass must be finite"),
        (SPRING, {"mass": [1, 2, 3]}, "mass must have one row per node"),
        (SPRING, {"mass": np.eye(2)}, "one number for each node"),
        (SPRING, {"mass": sp.csr_array(abs(SPRING))}, "mass must be diagonal"),
        (SPRING, {"mass": [1, 1e-320]}, "over its mass, is too large"),
        (gsp.graphs.path(2), {}, r"must be a matrix, got Graph.*gsp.laplacian"),
    ],
)
def test_bad_input_is_explained(matrix, options, message):
    with pytest.raises((ValueError, TypeError, OverflowError), match=message):
        Operator(matrix, **options)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["shift", "edge", "alternating"])
def test_a_large_matrix_that_is_barely_indefinite_is_refused(fault):
    n = 3600
    matrix = gsp.laplacian(gsp.graphs.grid(60), normalization="none")
    if fault == "shift":
        matrix = matrix - 1e-7 * sp.eye_array(n)
    elif fault == "edge":  # a weight of -1.1, where the grid round it makes up for -1
        ends = sp.csr_array(([1.0, -1], ([0, 0], [1830, 1831])), shape=(1, n))
        matrix = matrix - 2.1 * ends.T @ ends
    else:
        matrix = abs(matrix) - 1e-4 * sp.eye_array(n)
    with pytest.raises(ValueError, match="not positive semi-definite"):
        Operator(matrix)


@pytest.mark.parametrize("n", [40, pytest.param(1500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_is_not_taken_for_a_negative_eigenvalue(n, dtype):
    normalised = gsp.laplacian(gsp.graphs.sensor(n))
    for matrix in (gram(n), Operator.from_mesh(*terrain(n)).matrix, normalised):
        lowest = gsp.eigenpairs(Operator(matrix.astype(dtype)), 1).values[0]
        assert 0 <= lowest <= 10 * np.finfo(dtype).eps * matrix.diagonal().max()


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_is_whole_and_carries_a_version(kind):
    operator = KINDS[kind](20)
    copy = pickle.loads(pickle.dumps(operator))
    np.testing.assert_array_equal(copy.matrix.toarray(), operator.matrix.toarray())
    for part in ("mass", "nodes", "coords", "faces"):
        np.testing.assert_array_equal(getattr(copy, part), getattr(operator, part))
    assert (repr(copy), copy._repr_html_()) == (repr(operator), operator._repr_html_())
    assert b"gsp.calculus" not in pickle.dumps(operator)
    assert operator.__getstate__()["format"] == 1
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
        copy.__setstate__(operator.__getstate__() | {"format": 2})


X = [1.0, 2.0]
NEED_A_GRAPH = {
    "laplacian": gsp.laplacian,
    "affinity": gsp.affinity,
    "gradient": lambda g: gsp.gradient(g, X),
    "divergence": lambda g: gsp.divergence(g, X),
    "variation": lambda g: gsp.variation(g, X, p=2),
    "p_laplacian": lambda g: gsp.p_laplacian(g, X, p=3),
    "denoise": lambda g: gsp.denoise(g, X, p=1, mu=1),
    "inpaint": lambda g: gsp.inpaint(g, X, p=2),
    "propagate_labels": lambda g: gsp.propagate_labels(g, {0: "a"}),
    "message_passing": lambda g: gsp.message_passing(g, X, p=2, mu=1, steps=1),
    "p_eigenpairs": lambda g: gsp.p_eigenpairs(g, 1, p=3),
    "cheeger_cut": gsp.cheeger_cut,
    "cluster": lambda g: gsp.cluster(g, 2),
    "effective_resistance": lambda g: gsp.effective_resistance(g, [(0, 1)]),
    "kron_reduction": lambda g: gsp.kron_reduction(g, [0]),
    "restore": lambda g: gsp.restore(g, X),
    "select_nodes": lambda g: gsp.select_nodes(g, 1),
    "power_spectrum": lambda g: gsp.power_spectrum(g, X),
    "product": lambda g: gsp.graphs.product(g, g),
    "write_graph": lambda g: gsp.write_graph(g, "never written.csv"),
}


@pytest.mark.parametrize("name", NEED_A_GRAPH)
def test_a_function_that_needs_a_graph_says_so(name):
    with pytest.raises(TypeError, match=r"gsp.Graph, got an Operator\. This function needs edges"):
        NEED_A_GRAPH[name](Operator(SPRING))


def test_a_normalization_is_not_silently_ignored():
    with pytest.raises(ValueError, match="used as it is"):
        gsp.eigenpairs(Operator(SPRING), normalization="random_walk")
    with pytest.raises(ValueError, match="used as it is"):
        gsp.apply_filter(Operator(SPRING), X, np.cos, normalization="symmetric")
    with pytest.raises(ValueError, match="used as it is"):
        gsp.embed(Operator(SPRING), 1, normalization="none")
