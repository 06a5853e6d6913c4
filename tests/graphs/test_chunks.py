"""Signals on Dask, and in xarrays."""

import numpy as np
import pytest

import gsp
from gsp.filters import heat, mexican_hat
from tests.support import assert_close

da = pytest.importorskip("dask.array")
xr = pytest.importorskip("xarray")

GRAPH = gsp.Graph(gsp.graphs.sensor(12, k=4).adjacency, nodes=list("abcdefghijkl"))
SPECTRUM = gsp.eigenpairs(GRAPH)
X = np.random.default_rng(0).normal(size=(12, 7))
CALLS = {
    "filter": lambda x: gsp.apply_filter(GRAPH, x, heat(1)),
    "by keywords": lambda x: gsp.apply_filter(response=heat(1), x=x, graph=GRAPH, rtol=1e-5),
    "bank": lambda x: gsp.apply_bank(GRAPH, x, (heat(t) for t in (1, 2))),
    "bank and back": lambda x: gsp.invert_bank(
        GRAPH, gsp.apply_bank(GRAPH, x, mexican_hat(3)), mexican_hat(3)
    ),
    "spectrum": lambda x: SPECTRUM.filter(x, heat(1)),
    "transform": lambda x: SPECTRUM[:5].transform(x),
    "transform and back": lambda x: SPECTRUM.inverse_transform(SPECTRUM.transform(x)),
}


def refuse(*_, **__):
    raise AssertionError("The signal was computed.")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("x", "chunks"), [(X, (12, 3)), (X.astype("f4"), (5, 3)), (X[:, 0], 5)])
def test_a_dask_array_gives_a_lazy_one_with_the_same_numbers(call, x, chunks):
    import dask

    with dask.config.set(scheduler=refuse):
        lazy = CALLS[call](da.from_array(x, chunks))
    expected = CALLS[call](x)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_close(lazy.compute(), expected, 1e-5)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("lazy", [False, True])
def test_an_xarray_keeps_its_labels(call, lazy):
    coords = {"station": list(GRAPH.nodes), "hour": range(10, 17)}
    x = xr.DataArray(X, coords).isel(station=np.random.default_rng(1).permutation(12))
    result = CALLS[call](x.chunk(hour=3) if lazy else x)
    assert result.hour.equals(x.hour)
    assert result.chunksizes.get("hour") == ((3, 3, 1) if lazy else None)
    for dimension in {"station", "node"} & set(result.dims):
        assert tuple(result.indexes[dimension]) == GRAPH.nodes
    assert_close(result.to_numpy(), CALLS[call](X), 1e-5)


def test_a_filtered_xarray_has_the_labels_chunks_and_attributes_of_the_signal():
    coords = {"station": list(GRAPH.nodes)[::-1], "height": ("station", range(12))}
    x = xr.DataArray(X, coords, ("station", "hour"), "t", {"units": "K"}).chunk(station=5, hour=2)
    result = gsp.apply_filter(GRAPH, x, heat(1))
    assert result.chunks == x.chunks
    assert result.copy(data=x.data[::-1]).identical(x[::-1])


def test_bad_arguments_are_refused_before_anything_is_computed():
    with pytest.raises(ValueError, match="one row per node"):
        gsp.apply_filter(GRAPH, da.from_array(X.T), heat(1))
    with pytest.raises(ValueError, match="rtol"):
        gsp.apply_filter(GRAPH, da.from_array(X), heat(1), rtol=-1)
    with pytest.raises(ValueError, match="must have the axes"):
        gsp.apply_filter(GRAPH, da.zeros((12, 2, 2)), heat(1))
    x = xr.DataArray(X, {"station": list(GRAPH.nodes), "hour": range(7)}).chunk()
    with pytest.raises(ValueError, match="Transpose it"):
        gsp.apply_filter(GRAPH, x.T, heat(1))
    with pytest.raises(ValueError, match="no value for node 'a'"):
        gsp.apply_filter(GRAPH, x[1:], heat(1))


def test_a_mask_is_never_lost():
    masked = np.ma.masked_greater(X, 1)
    lazy = da.from_array(masked, (12, 3), asarray=False)
    labelled = xr.DataArray(lazy, {"station": list(GRAPH.nodes)}, ("station", "hour"))
    for x in lazy, labelled:
        with pytest.raises(ValueError, match="must be finite, but is nan"):
            gsp.apply_filter(GRAPH, x, heat(1)).compute()
        assert_close(gsp.inpaint(GRAPH, x, p=2).signal, gsp.inpaint(GRAPH, masked, p=2).signal)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # of the killed worker's sockets
def test_a_worker_that_is_killed_changes_nothing(tmp_path):
    pytest.importorskip("zarr")
    from benchmarks.out_of_core import filter_a_store

    outcome = filter_a_store(tmp_path, side=30, n_chunks=24, width=4, memory_limit=None)
    assert outcome.chunks_before_the_kill < 24
    assert outcome.largest_error < 1e-12
