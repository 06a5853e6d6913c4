"""Any input gives a result or a ValueError, at a cost in proportion to the file and the graph."""

import gzip
import io
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.io

from gsp.io import read_graph
from tests.io import fuzz

MTX = "%%MatrixMarket matrix coordinate real symmetric\n"


@contextmanager
def within(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


def test_the_files_that_are_damaged_start_out_valid(saved):
    for suffix, text in fuzz.VALID:
        by_node = text.startswith(("time", "# note"))
        path = saved(text, f"file.{suffix}")
        assert fuzz.read_signal(path, fuzz.ABC).size if by_node else read_graph(path).n_edges


@pytest.mark.parametrize(
    "seeds", [range(100), pytest.param(range(100, 1000), marks=pytest.mark.slow)]
)
def test_damaged_files(tmp_path, seeds):
    assert sum(fuzz.check(seed, tmp_path) for seed in seeds) > len(seeds) / 10


@pytest.mark.parametrize("n", [10**11, 10**400])
@pytest.mark.parametrize(
    "text",
    [
        "*Vertices {n}\n*Edges\n1 2",
        MTX + "{n} {n} 1\n2 1 1",
        MTX + "2 2 {n}\n2 1 1",
        MTX.replace("coordinate", "array") + "{n} {n}\n1",
        "p edge {n} 1\ne 1 2",
        ">>sparse6<<:~~~~~~~~",
    ],
)
def test_a_declared_size_that_cannot_fit_is_refused_at_once(saved, text, n):
    with pytest.raises(ValueError, match="declares") as caught:
        read_graph(saved(text.format(n=n)))
    assert isinstance(caught.value, MemoryError)


@pytest.mark.filterwarnings("ignore:Only 1 of")
@pytest.mark.parametrize("vertices", ["", '1 "a"\n'])
def test_vertices_that_are_only_declared_cost_no_objects(saved, vertices):
    n = 1_100_000
    with within(40 * n):
        graph = read_graph(saved(f"*Vertices {n}\n{vertices}*Edges\n1 2"))
    assert (graph.nodes, graph.n_edges) == (range(1, n + 1), 1)


def packed_zeros(name, size):
    file = io.BytesIO()
    zeros = np.zeros(size, np.uint8)
    if name.endswith(".npz"):
        np.savez_compressed(file, a=zeros)
    elif name.endswith(".mat"):
        scipy.io.savemat(file, {"s": {"a": zeros}}, do_compression=True)
    else:
        file.write(gzip.compress(zeros.tobytes(), 1))
    return file.getvalue()


@pytest.mark.parametrize("name", ["g.csv.gz", "g.graphmlz", "g.npz", "g.mat"])
def test_a_packed_file_that_cannot_fit_is_refused_without_holding_it(saved, monkeypatch, name):
    path = saved(packed_zeros(name, 2**24), name)
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**26 - 1)
    with within(2**22), pytest.raises(MemoryError, match="Reading the file"):
        read_graph(path)


def test_entities_of_xml_cannot_multiply(saved):
    entities = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(9))
    text = (
        f'<!DOCTYPE g [<!ENTITY e0 "ha ha ha ha">{entities}]><graphml><graph>&e9;</graph></graphml>'
    )
    with pytest.raises(ValueError, match="amplification"):
        read_graph(saved(text, "g.graphml"))


def test_short_rows_under_a_wide_one_are_not_filled_without_end(saved, monkeypatch):
    monkeypatch.setattr("gsp._util.limits.memory_budget", lambda: 2**22)
    with pytest.raises(MemoryError, match="Reading the file"):
        read_graph(saved("from,to" + "," * 1000 + "\na,b" * 1000))


@pytest.mark.parametrize(
    "text",
    [
        "graph [ " + "a [ " * 5000,
        "a b {'k': " + "[" * 5000 + "}",
        "a b {'k': " + "-" * 5000 + "1}",
        "<graphml>" + "<graph>" * 5000,
    ],
    ids=len,
)
def test_deep_nesting_is_a_value_error(saved, text):
    with pytest.raises(ValueError, match=r"^file\.csv: "):
        read_graph(saved(text))
