"""Cora, CiteSeer and PubMed, from the pickles of Yang, Cohen and Salakhutdinov (2016)."""

import io
import pickle
from collections import defaultdict
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp.datasets._download import fetch
from gsp.datasets._edges import simple_graph
from gsp.datasets._values import NodeDataset, Split

_VALIDATION_NODES = 500


class _PickledCsr:
    """Receives a pickled matrix's fields, so that none of SciPy's code runs on them unchecked."""

    data: Any
    indices: Any
    indptr: Any
    _shape: Any

    def matrix(self) -> sp.csr_array:
        matrix = sp.csr_array((self.data, self.indices, self.indptr), shape=self._shape)
        matrix.check_format(full_check=True)
        return matrix


_ALLOWED = {
    ("__builtin__", "list"): list,
    ("collections", "defaultdict"): defaultdict,
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("scipy.sparse.csr", "csr_matrix"): _PickledCsr,
}


class _DataUnpickler(pickle.Unpickler):
    """Builds arrays and containers only: any other name in a pickle could run code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"Refused to load {module}.{name}: it is not plain data.")
        return _ALLOWED[module, name]


def unpickle(contents: bytes) -> Any:
    """Read a Python 2 pickle of plain data."""
    return _DataUnpickler(io.BytesIO(contents), encoding="latin1").load()


def planetoid(name: str) -> NodeDataset:
    first_x, first_y, test_x, test_y, train_y, neighbours = (
        unpickle(fetch(name, f"ind.{name}.{part}"))
        for part in ("allx", "ally", "tx", "ty", "y", "graph")
    )
    test_rows = np.array(fetch(name, f"ind.{name}.test.index").split(), dtype=np.intp)
    n = len(neighbours)
    rows = np.concatenate([np.arange(len(first_y)), test_rows])

    # 15 nodes of CiteSeer are in neither part. As is usual, they get zero features and class 0.
    listed = sp.vstack([first_x.matrix(), test_x.matrix()], format="coo")
    features = sp.coo_array((listed.data, (rows[listed.row], listed.col)), (n, listed.shape[1]))
    labels = np.zeros(n, np.int64)
    labels[rows] = np.vstack([first_y, test_y]).argmax(axis=1)

    node = np.arange(n)
    train = node < len(train_y)
    validation = ~train & (node < len(train_y) + _VALIDATION_NODES)
    public = Split(train, validation, np.isin(node, test_rows))
    graph = simple_graph(np.array([(i, j) for i in neighbours for j in neighbours[i]]), n)
    return NodeDataset(graph, features, labels, name=name, splits=(public,))
