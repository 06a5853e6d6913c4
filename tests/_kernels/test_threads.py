import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import gsp
from gsp._kernels.threads import one_blas_thread, over_rows, using_threads
from tests.support import assert_close

N = 20_000
RNG = np.random.default_rng(0)
HUB = np.column_stack([np.zeros(3000, int), np.arange(1, 3001)])  # longer than a run of rows
GRAPH = gsp.Graph.from_edges(
    np.vstack([RNG.integers(N - 5, size=(100_000, 2)), HUB]), nodes=range(N)
)
X = RNG.normal(size=(N, 3))


@pytest.fixture(autouse=True)
def _three_threads():
    gsp.set_num_threads(3)
    yield
    gsp.set_num_threads(None)


def results(_=None):
    return np.hstack(
        [
            gsp.message_passing(GRAPH, X, p=1.3, mu=0.1, steps=2),
            gsp.p_laplacian(GRAPH, X, p=2),
            gsp.local_variation(GRAPH, X)[:, None],
        ]
    )


def test_each_row_goes_to_exactly_one_of_the_threads():
    ranges = []
    over_rows(lambda start, stop: ranges.append(range(start, stop)), GRAPH.adjacency.indptr, X)
    assert len(ranges) == 3
    assert sorted(row for rows in ranges for row in rows) == list(range(N))


def test_results_do_not_depend_on_the_number_of_threads():
    threaded = results()
    assert_close(threaded[:, 3:6], gsp.laplacian(GRAPH) @ X)
    gsp.set_num_threads(1)
    np.testing.assert_array_equal(results(), threaded)


def test_kernels_can_be_called_from_several_threads():
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(results, range(3)):
            np.testing.assert_array_equal(result, results())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_its_own_threads():
    expected = results()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(results).get(timeout=60), expected)


def test_the_default_respects_omp_num_threads(monkeypatch):
    gsp.set_num_threads(None)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert gsp.get_num_threads() == 1
    with pytest.raises(ValueError, match="at least 1"):
        gsp.set_num_threads(0)


def test_blas_gets_its_threads_back_when_the_last_of_two_overlapping_limits_ends():
    def counts():
        return sorted(each["num_threads"] for each in threadpool_info())

    with threadpool_limits(2, "blas"):
        before, first, second = counts(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() < before
        second.__exit__(None, None, None)
        assert counts() == before


@pytest.mark.slow
def test_eigenvectors_are_the_same_to_the_last_bit_on_any_number_of_threads():
    graph = gsp.graphs.grid(200, 211)
    with using_threads(1):
        alone = gsp.eigenpairs(graph, 10).vectors
    with using_threads(3):
        np.testing.assert_array_equal(gsp.eigenpairs(graph, 10).vectors, alone)
