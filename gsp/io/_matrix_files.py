"""Files of matrices: Matrix Market, Harwell-Boeing, and the named arrays of NumPy and MATLAB."""

import io
import json
import math
import re
import struct
import zipfile
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import checked_coo
from gsp._util.errors import OptionError
from gsp._util.typing import Array, Node
from gsp.graphs import Graph, arcs, counted, name_nodes, number_edges
from gsp.io._contents import Contents, Request, both_ways, check_declared
from gsp.io._source import CHUNK, check_size, parsing
from gsp.io._spelling import WEIGHTS, find
from gsp.io._table import read_csv

BANNER = re.compile(r"%MatrixMarket\b(.*)", re.IGNORECASE)
HARWELL_BOEING = re.compile(r"\A.*+\n[ \d]++\n[RIPC][SUHZR][AE] +\d+ +\d+ +\d+")
_KIND = re.compile(
    r"matrix (coordinate|array) (real|double|integer|unsigned-integer|pattern|complex) "
    r"(general|symmetric|skew-symmetric|hermitian)\b"
)
_VALUE = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_DATA_LINE = re.compile(r"^[ \t]*+[^%#\s].*", re.MULTILINE)
_SQUARE_SIZES = re.compile(r"\s*(\d{1,18})\s+\1\s+(\d{1,18})\s*")

_MATRICES = ["adjacency", "adj", "a", "w", "problema", "gw"]
_PAIRS = ("edges", "edge_index")
_COORDS = ["coords", "coordinates", "xy", "xyz", "pos", "problemauxcoord", "gcoords"]
_VERSION = 1  # of the variables that gsp stores beside the matrix
_EXTRAS = ("gsp_format", "nodes", "coords")
_GROWTH = 4  # the peak memory of loading arrays, as a multiple of their size
_MAT_HEADER = 128  # bytes, the last of which give the version and the byte order
_MAT_COMPRESSED = 15  # the type of an element that zlib has packed


def read_mtx(text: str, request: Request) -> Contents:
    """Read a real Matrix Market file. One without its first line is a list of undirected pairs.

    SciPy's reader is not used, since it silently reads what it can of a line such as ``2 1 1,5``.
    """
    request.check_no_weight("mtx")
    banner = BANNER.search(text)
    sizes = _DATA_LINE.search(text, banner.end() if banner else 0)
    if not (sizes and (banner or _SQUARE_SIZES.fullmatch(sizes[0]))):
        raise OptionError(
            "There is no %%MatrixMarket line with a line of sizes under it.",
            "For an edge list, pass `format='edges'`.",
        )
    if banner:
        layout, field, symmetry = _kind(banner[1])
    else:
        entry = _DATA_LINE.search(text, sizes.end())
        field = "pattern" if entry and len(entry[0].split()) == 2 else "real"
        layout, symmetry = "coordinate", "general"
    n, count = _declared(sizes[0], layout, symmetry)
    types: list[type] = [int, int] * (layout == "coordinate") + [float] * (field != "pattern")
    fields = _fields(text[sizes.end() :], types)
    if len(fields[0]) != count:
        raise _invalid(f"it must hold {count:,} entries, but has {len(fields[0]):,}")

    if layout == "coordinate":
        rows, columns = fields[0] - 1, fields[1] - 1
        if count and not 0 <= np.min([rows, columns]) <= np.max([rows, columns]) < n:
            raise _invalid(f"its rows and columns must be numbered 1 to {n}")
    elif symmetry == "general":  # an array goes column by column
        columns, rows = np.divmod(np.arange(count), n)
    else:
        columns, rows = np.triu_indices(n, symmetry == "skew-symmetric")
    matrix = arcs(rows, columns, None if field == "pattern" else fields[-1], n)
    matrix = matrix if symmetry == "general" else _mirrored(matrix, symmetry)
    return Contents(matrix, pairs=not banner)


def _invalid(reason: str) -> ValueError:
    return ValueError(f"This is not a valid Matrix Market file: {reason}.")


def _kind(banner: str) -> tuple[str, str, str]:
    """The layout, the field and the symmetry."""
    kind = _KIND.match(" ".join(banner.lower().split()))
    if not kind or kind.group(1, 2) == ("array", "pattern"):
        raise _invalid("its first line must go on like 'matrix coordinate real symmetric'")
    if kind[2] == "complex":
        raise ValueError("The matrix is complex, but weights must be real.")
    return kind[1], kind[2], kind[3]


def _declared(sizes: str, layout: str, symmetry: str) -> tuple[int, int]:
    """The number of nodes, and of the entries that must follow."""
    numbers = sizes.split()
    wanted = 3 if layout == "coordinate" else 2
    if len(numbers) != wanted or not all(map(str.isdecimal, numbers)):
        raise _invalid(f"the line of sizes must hold {wanted} integers, but reads {sizes[:80]!r}")
    n, columns, *listed = map(int, numbers)
    if n != columns:
        raise ValueError(f"An adjacency matrix must be square, but this has shape {n, columns}.")
    stored = {"general": n * n, "skew-symmetric": n * (n - 1) // 2}.get(symmetry, n * (n + 1) // 2)
    count = listed[0] if listed else stored
    check_declared(n, count)
    return n, count


def _fields(text: str, types: list[type]) -> list[Array]:
    """Each column of numbers. Those of the type int are indices."""
    if not text or text.isspace():
        return [np.empty(0, kind) for kind in types]
    for sep in (" ", r"\s+"):  # the first is usual, and quicker
        with suppress(ValueError, TypeError):
            frame = read_csv(text.encode(), sep=sep, na_filter=False)
            pairs = zip((frame[k].to_numpy() for k in frame), types, strict=True)
            return [field.astype(kind, casting="safe", copy=False) for field, kind in pairs]
    valid = re.compile(r"\s+".join(r"\d+" if kind is int else _VALUE for kind in types))
    lines = filter(None, map(str.strip, text.split("\n")))
    line = next((line for line in lines if not valid.fullmatch(line)), "")
    raise _invalid(
        f"the line {line[:80]!r} must hold {counted(len(types), 'number')}, "
        "as plain numbers with whole indices"
    )


def _mirrored(triangle: sp.coo_array, symmetry: str) -> sp.coo_array:
    """Add the other triangle, which the file must not hold."""
    n = triangle.shape[0]
    rows, columns = triangle.coords
    if (rows < columns).any() and (rows > columns).any():
        listed = arcs(rows, columns, None, n).tocsr()
        twice = sp.triu(listed.multiply(listed.T), 1)
        if twice.nnz:
            i, j = twice.row[0] + 1, twice.col[0] + 1
            raise _invalid(
                f"a {symmetry} matrix lists one triangle, but this has both {i} {j} and {j} {i}. "
                f"If it lists them both throughout, change '{symmetry}' to 'general'"
            )
    matrix = both_ways(rows, columns, triangle.data, np.zeros(triangle.nnz, bool), n)
    if symmetry == "skew-symmetric":
        matrix.data[triangle.nnz :] *= -1
    return matrix


def write_mtx(graph: Graph) -> bytes:
    """The lower triangle, with the shortest digits that read back exactly."""
    from scipy.io import mmwrite

    if graph.nodes != range(graph.n_nodes):
        raise ValueError(
            f"Matrix Market cannot hold the ids {name_nodes(graph.nodes)}. Write .npz or .graphml, "
            "or drop the ids first with gsp.Graph(graph.adjacency)."
        )
    file = io.BytesIO()
    mmwrite(file, graph.adjacency.tocoo(), symmetry="symmetric")
    return file.getvalue()


def read_harwell_boeing(text: str, request: Request) -> Contents:
    """Read a real, unsymmetric, assembled matrix: the kind that SciPy writes."""
    from scipy.io import hb_read

    request.check_no_weight("hb")
    with parsing("Harwell-Boeing"):
        matrix = hb_read(io.StringIO(text), spmatrix=False)
    return _square_matrix(matrix)


def read_npz(data: bytes, request: Request) -> Contents:
    """Find the graph in a .npz or .npy file."""
    return _find_graph(read_arrays(data), request, "npz")


@parsing(".npz")
def read_arrays(data: bytes) -> dict[str, Any]:
    """The arrays of a .npz or .npy file by name, without any that are pickled."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return {"array": np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)}
    archive = np.load(io.BytesIO(data), allow_pickle=False)
    check_size(sum(member.file_size for member in archive.zip.infolist()), _GROWTH)
    if {"format", "data", "shape"} <= set(archive):
        ours = {name: archive[name] for name in _EXTRAS if {name, "gsp_format"} <= set(archive)}
        return {"matrix": sp.load_npz(io.BytesIO(data)), **ours}
    arrays = {}
    for name in archive:
        with suppress(ValueError):  # pickled, and so never opened
            arrays[name] = archive[name]
    for stem in [name.removesuffix("_indptr") for name in arrays if name.endswith("_indptr")]:
        *parts, shape = (arrays.pop(f"{stem}_{k}") for k in ("data", "indices", "indptr", "shape"))
        arrays[stem] = sp.csr_array(tuple(parts), shape=tuple(shape))
    return arrays


def read_mat(data: bytes, request: Request) -> Contents:
    """Find the graph in a MATLAB file."""
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import matfile_version

    with parsing(".mat"):
        version, _ = matfile_version(io.BytesIO(data))
    if version == 2:
        raise ValueError("MATLAB 7.3 files are not supported. Save it with -v7.")
    with parsing(".mat"):
        if version == 1:
            _check_unpacked_size(data)
        for _, shape, kind in whosmat(io.BytesIO(data)):
            if kind in ("cell", "struct", "object"):  # SciPy allocates these before it reads them
                check_declared(0, math.prod(shape))
        variables = loadmat(io.BytesIO(data), simplify_cells=True, spmatrix=False)
    return _find_graph(variables, request, "mat")


def _check_unpacked_size(data: bytes) -> None:
    """Unpack the compressed elements of a MATLAB file a chunk at a time, only to measure them."""
    tag = struct.Struct("<II" if data[_MAT_HEADER - 2 : _MAT_HEADER] == b"IM" else ">II")
    start = _MAT_HEADER
    size = 0
    while start + tag.size <= len(data):
        kind, length = tag.unpack_from(data, start)
        start += tag.size + length
        packed = data[start - length : start] if kind == _MAT_COMPRESSED else b""
        stream = zlib.decompressobj()
        while packed and not stream.eof:
            size += len(stream.decompress(packed, CHUNK))
            check_size(size, _GROWTH)
            packed = stream.unconsumed_tail


def _find_graph(variables: dict[str, Any], request: Request, format: str) -> Contents:
    arrays = _numeric(variables)
    if request.ends:
        tails, heads = (_pick(arrays, name) for name in request.ends)
        return _pairs(tails, heads, arrays, request)
    name = _graph_variable(arrays) if request.variable is None else request.variable
    matrix = _pick(arrays, name)
    may_be_pairs = isinstance(matrix, np.ndarray) and matrix.ndim == 2 and 2 in matrix.shape
    if may_be_pairs and (name in _PAIRS or not _is_square(matrix)):
        pair_in_each_row = name == "edges" if _is_square(matrix) else matrix.shape[1] == 2
        tails, heads = matrix.T if pair_in_each_row else matrix
        return _pairs(tails, heads, arrays, request)

    request.check_no_weight(format)
    entries = _square_matrix(matrix).entries
    n = matrix.shape[0]
    return Contents(entries, _stored_ids(variables, n), _coords(arrays, n))


def _coords(arrays: dict[str, Any], n: int) -> Array | None:
    """The array with a name like "coords", if it has a real position for each node."""
    found = find(list(arrays), _COORDS)
    coords = None if found is None else list(arrays.values())[found]
    if not isinstance(coords, np.ndarray) or coords.dtype.kind == "c":
        return None
    coords = np.atleast_2d(coords) if n == 1 else coords  # loadmat drops an axis of length 1
    fits = coords.shape[:1] == (n,) and coords.ndim <= 2 and np.isfinite(coords).all()
    return coords if fits else None


def _numeric(variables: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The arrays of numbers, with those inside a struct named like ``Problem.A``."""
    arrays: dict[str, Any] = {}
    for name, value in variables.items():
        if isinstance(value, dict):
            arrays |= _numeric(value, f"{prefix}{name}.")
        elif hasattr(value, "dtype") and value.dtype.kind in "biufc":
            arrays[prefix + name] = value
    return arrays


def _listing(arrays: dict[str, Any]) -> str:
    return name_nodes([f"{name} {array.shape}" for name, array in arrays.items()], 12)


def _pick(arrays: dict[str, Any], name: Any) -> Any:
    if name not in arrays:
        raise ValueError(f"There is no numeric array {name!r}. The file holds {_listing(arrays)}.")
    return arrays[name]


def _graph_variable(arrays: dict[str, Any]) -> str:
    """The only square matrix or list of pairs, or the one with a name like "adjacency"."""
    others = [name for name in arrays if find([name], _COORDS) is None]
    candidates = [name for name in others if _is_square(arrays[name])]
    candidates = candidates or [name for name in others if name in _PAIRS]
    best = 0 if len(candidates) == 1 else find(candidates, _MATRICES)
    if best is None:
        raise OptionError(
            f"Cannot tell which array is the graph among {_listing(arrays)}.",
            "Pass `variable=` with the name of a square matrix or an array of pairs, or `source=` "
            "and `target=` with the names of two vectors. For points, use Graph.from_points.",
        )
    return candidates[best]


def _is_square(array: Any) -> bool:
    return bool(array.ndim == 2 and array.shape[0] == array.shape[1])


def _square_matrix(matrix: Any) -> Contents:
    """The entries of a dense or sparse matrix that comes from a file."""
    if not _is_square(matrix):
        raise ValueError(f"An adjacency matrix must be square, but this has shape {matrix.shape}.")
    if matrix.dtype.kind == "c":
        raise ValueError("The matrix is complex, but weights must be real.")
    n = matrix.shape[0]
    if sp.issparse(matrix):
        check_declared(n, matrix.data.size)
        return Contents(checked_coo("The matrix", matrix))
    check_declared(n, int(np.count_nonzero(matrix)))
    rows, columns = np.nonzero(matrix)
    return Contents(arcs(rows, columns, matrix[rows, columns], n))


def _pairs(tails: Any, heads: Any, arrays: dict[str, Any], request: Request) -> Contents:
    """Edges from two vectors of ids. A third, with a name like "weight", holds their weights."""
    if not (isinstance(tails, np.ndarray) and isinstance(heads, np.ndarray)):
        raise ValueError("The ends of edges must be two vectors, not sparse matrices.")
    if tails.size != heads.size:
        raise ValueError(f"There are {tails.size:,} sources, but {heads.size:,} targets.")
    check_declared(0, tails.size)
    rows, ids = number_edges(np.column_stack([_integers(tails), _integers(heads)]), None)

    fitting = [
        name
        for name, array in arrays.items()
        if array.shape == (tails.size,) and array.dtype.kind != "c" and name not in request.ends
    ]
    if request.weight in ("auto", None):
        found = find(fitting, WEIGHTS) if request.weight else None
        weights = None if found is None else arrays[fitting[found]]
    elif request.weight in fitting:
        weights = arrays[str(request.weight)]
    else:
        raise ValueError(
            f"There is no vector {request.weight!r} of {tails.size:,} weights. "
            f"The file holds {_listing(arrays)}."
        )
    entries = arcs(rows[:, 0], rows[:, 1], weights, len(ids))
    return Contents(entries, ids, pairs=True, weighted=weights is not None)


def _integers(ends: Array) -> Array:
    """Ids as int64, or as Python's integers beyond it. Joining int64 and uint64 would round."""
    ends = ends.ravel()
    if ends.dtype.kind == "c" or not (np.isfinite(ends) & (ends == np.round(ends))).all():
        raise ValueError("The ends of edges must be integers. For points, use Graph.from_points.")
    if max(-int(ends.min(initial=0)), int(ends.max(initial=0))) < 2**63:
        return ends.astype(np.int64)
    return np.array([int(end) for end in ends], object)


def _stored_ids(variables: dict[str, Any], n: int) -> list[Node] | None:
    """The ids in a file that gsp wrote."""
    if "gsp_format" not in variables:
        return None
    if str(variables["gsp_format"]) != str(_VERSION):
        raise ValueError("The file was written by a later version of gsp. Upgrade it.")
    if "nodes" not in variables:
        return None
    with parsing("gsp"):
        ids = from_json(str(variables["nodes"]))
        if len(set(ids)) != n:
            raise ValueError(f"it must hold {n:,} distinct ids.")
    return ids


def _hashable(node: Any) -> Any:
    return tuple(map(_hashable, node)) if isinstance(node, list) else node


def as_json(ids: Any) -> str:
    """Ids as they are stored. JSON keeps 7 apart from "7", and needs no pickle."""
    return json.dumps(list(ids), default=str)


def from_json(text: str) -> list[Node]:
    """The ids that `as_json` stored."""
    return [_hashable(node) for node in json.loads(text)]


def _extras(graph: Graph) -> dict[str, Any]:
    """What gsp stores beside the matrix."""
    extras: dict[str, Any] = {"gsp_format": _VERSION}
    if graph.nodes != range(graph.n_nodes):
        extras["nodes"] = as_json(graph.nodes)
    if graph.coords is not None:
        extras["coords"] = graph.coords
    return extras


def write_npz(graph: Graph) -> bytes:
    """A file for ``scipy.sparse.load_npz``, with the ids and coords as further arrays."""
    file = io.BytesIO()
    sp.save_npz(file, graph.adjacency)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, value in _extras(graph).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
    return file.getvalue()


def write_mat(graph: Graph) -> bytes:
    """The sparse matrix ``adjacency``, beside the ids and coords."""
    from scipy.io import savemat

    file = io.BytesIO()
    savemat(file, {"adjacency": graph.adjacency, **_extras(graph)}, do_compression=True)
    return file.getvalue()
